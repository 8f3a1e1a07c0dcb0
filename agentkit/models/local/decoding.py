"""Greedy decoding under a grammar, in as few passes through the model as can be.

A pass over eight tokens costs little more than a pass over one. So each pass also checks a guess at the
next tokens: the text that the grammar forces, or what followed the same tokens earlier (prompt lookup:
Saxena, 2023). A guess is kept only where the model agrees.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import torch

from agentkit.errors import ModelError
from agentkit.models.local.attention import Context

_GUESS = 6  # With 8 tokens a pass takes a third longer than with one, and with 16 nearly twice as long.
_MATCH = 4  # The most tokens that are compared to find where to copy from.
# Greedy decoding can repeat a list's item until the limit cuts the call. Once a stretch of up to _PERIOD
# tokens has been repeated over _PATIENCE tokens, going on costs more with each token, so that the loop
# ends where the model is least sure of it. These leave room for some twenty equal numbers in a list.
_PERIOD, _PATIENCE, _DISCOURAGEMENT = 12, 64, 0.1


def decode(context: Context, matcher: Any, vocabulary: Any, prompt: list[int], limit: int) -> Iterator[int]:
    """Give up to `limit` tokens. The reply is whole if `matcher` has stopped by then."""
    tokens, end = list(prompt), len(prompt) + limit
    while len(tokens) < end and not matcher.is_stopped():
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        # On a copy, since llguidance goes on to refuse a control token that it has looked ahead to.
        forced = vocabulary.tokenize_partial(matcher.deep_copy().compute_ff_bytes())[0]
        guess = (forced + _guess(tokens + forced))[: end - len(tokens) - 1]
        scores = context.logits(tokens, guess[: matcher.validate_tokens(guess)]).cpu()
        scores = scores.float().masked_fill(allowed[: len(scores)] == 0, -torch.inf)
        if loop := _loop(tokens[len(prompt) :]):
            scores[loop[0]] -= _DISCOURAGEMENT * loop[1]
        tokens.append(int(scores.argmax()))
        if not matcher.consume_token(tokens[-1]):
            break
        yield tokens[-1]
    if matcher.is_error():
        raise ModelError(
            f"Simplify the tools' parameters. They cannot be enforced: {matcher.get_error():.300}"
        )


def _loop(written: list[int]) -> tuple[int, int] | None:
    """Give the token that would go on with a long repetition, and how many tokens too long that is."""
    for period in range(1, _PERIOD + 1):
        pairs = zip(reversed(written), reversed(written[:-period]), strict=False)
        if (excess := len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))) - _PATIENCE) > 0:
            return written[-period], excess
    return None


def _guess(tokens: list[int]) -> list[int]:
    """Give what followed the latest of the longest earlier matches of the last tokens."""
    text = np.array(tokens)
    ends, matched = np.arange(_MATCH, len(text)), 0
    while (
        matched < _MATCH and len(ends) and len(longer := ends[text[ends - matched - 1] == text[-matched - 1]])
    ):
        ends, matched = longer, matched + 1
    return tokens[ends[-1] :][: min(_GUESS, 3 * matched)] if matched else []
