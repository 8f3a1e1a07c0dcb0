"""Facts that a language model reads out of passages, checked against them and cited."""

from agentkit.knowledge.extraction.running import extract

__all__ = ["extract"]
