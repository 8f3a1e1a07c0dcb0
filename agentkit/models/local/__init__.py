"""A transformers chat model on this machine. Only the worker process imports torch."""

from agentkit.models.local.model import LocalModel

__all__ = ["LocalModel"]
