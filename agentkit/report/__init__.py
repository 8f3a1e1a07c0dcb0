"""A result or evidence as HTML that needs no network and no script."""

from agentkit.report.sections import fragment, page

__all__ = ["fragment", "page"]
