"""Reasoning goes back only to the model that wrote it: any other would refuse it, or should not see it."""

from collections.abc import Sequence
from dataclasses import replace

from agentkit.models.protocol import Message, Reply


def signed(reply: Reply, author: str) -> Reply:
    """Mark a reply's reasoning with its author."""
    if not reply.reasoning:
        return reply
    return replace(reply, reasoning=tuple({"author": author, "block": block} for block in reply.reasoning))


def own(messages: Sequence[Message], author: str) -> list[Message]:
    """Give the messages with only that author's reasoning, as it was before it was signed."""
    return [
        replace(m, reasoning=tuple(each["block"] for each in m.reasoning if each.get("author") == author))
        if m.reasoning
        else m
        for m in messages
    ]
