"""A beam search over chains of passages. A judge chooses each next passage, or to stop."""

from collections.abc import Callable, Sequence

import numpy as np

from agentkit.knowledge.chains import mentions
from agentkit.knowledge.chains.mentions import NO_LINKS, Links
from agentkit.knowledge.chains.pool import Pool
from agentkit.knowledge.chains.steps import Chain, features_of
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.store.log import Array
from agentkit.runtime.deadline import Deadline

Judge = Callable[[Pool, Sequence[Chain], Array], Array]
"""From the features of `features_of` to logits."""

DEPTH, _WIDTH = 4, 4
_IDENTIFIED = 5  # Added to the logit. Too few examples ask for an identifier to leave this to the judge.
_UNLIKELY = 0.1  # A chain with less probability is not followed.


def search(pool: Pool, judge: Judge, deadline: Deadline, longest: int) -> Array:
    """Give each passage of the pool, which grows, the probability that the question's chain holds it."""
    beam: dict[Chain, float] = {(): 1.0}
    followed: set[int] = set()
    links, chances = NO_LINKS, np.zeros(0)
    for depth in range(longest):
        deadline.check()
        chains = list(beam)
        if new := {row for chain in chains for row in chain} - followed:
            found = mentions.follow(pool, np.sort(pool.passages[list(new)]))
            links = Links(*map(np.concatenate, zip(links, found, strict=True))) if followed else found
            followed |= new
            deadline.check()
        logits = judge(pool, chains, features_of(pool, chains, links))
        for own, chain in zip(logits, chains, strict=True):
            own[list(chain) or -1] = -np.inf
        if not depth and pool.asked.identified:
            logits[0, :-1] += [
                _IDENTIFIED * pool.asked.identified.get(own, 0) for own in pool.passages.tolist()
            ]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
        steps = (odds * (np.array(list(beam.values())) / odds.sum(axis=1))[:, None])[:, :-1]
        earlier, chances = chances, steps.sum(axis=0)
        chances[: len(earlier)] += earlier
        if depth == longest - 1 or not (beam := _likeliest(chains, steps)):
            break
    return chances


def _likeliest(chains: Sequence[Chain], steps: Array) -> dict[Chain, float]:
    """Give the longer chains that are worth following. Those with the same passages are one."""
    beam: dict[Chain, float] = {}
    flat, count = steps.ravel(), steps.shape[1]
    top = best(flat, 3 * _WIDTH)
    for at, chance in zip(top.tolist(), flat[top].tolist(), strict=True):
        longer = tuple(sorted([*chains[at // count], at % count]))
        beam[longer] = beam.get(longer, 0) + chance
    ranked = sorted(beam.items(), key=lambda entry: -entry[1])[:_WIDTH]
    return {chain: chance for chain, chance in ranked if chance > _UNLIKELY}
