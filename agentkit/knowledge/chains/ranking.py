"""From a question to ranked passages."""

from collections.abc import Sequence

import numpy as np

from agentkit.knowledge.chains import beam
from agentkit.knowledge.chains.asked import Asked
from agentkit.knowledge.chains.pool import Pool
from agentkit.knowledge.search import tokens
from agentkit.knowledge.search.arrays import best, distinct
from agentkit.knowledge.search.terms import BODY, PLACES
from agentkit.knowledge.store.log import Array
from agentkit.runtime.deadline import Deadline

_SEEDS, _NAMED = 25, 12  # Passages from each search, at least; and those that the question names.
_MENTIONS = 40  # Passages that are checked for one entity's name.

Ranking = dict[int, float]
"""Passages' scores, best first."""


def by_terms(asked: Asked, k: int) -> Ranking:
    """Rank by BM25, scaled so that the best has 1."""
    top = asked.by_terms(k)
    return dict(zip(top.tolist(), (asked.scores[top] / asked.scores[top[:1]]).tolist(), strict=True))


def by_chains(
    asked: Asked, vector: Array | None, k: int, judge: beam.Judge, deadline: Deadline, depth: int = beam.DEPTH
) -> Ranking:
    """Rank by the probability of being in the chain of passages that answers the question."""
    size = max(_SEEDS, k)
    seeds = [asked.by_terms(size), asked.by_name(_NAMED)]
    if asked.identified:
        holders = np.array(list(asked.identified))
        seeds.append(holders[best(asked.scores[holders], _NAMED)])
    if vector is not None:
        seeds.append(asked.by_meaning(vector, size))
    if not (len(passages := np.concatenate(seeds)) and len(asked.terms)):
        return {}
    pool = Pool(asked, passages)
    chances = beam.search(pool, judge, deadline, depth)
    top = best(chances, k)
    return dict(zip(pool.passages[top].tolist(), chances[top].tolist(), strict=True))


def with_mentions(ranking: Ranking, asked: Asked, names: Sequence[str], k: int) -> Ranking:
    """Lift the passages that mention some names, the more so the better they match the question."""
    corpus, (hashes, _, offsets) = asked.corpus, tokens.tokenise(names)
    lifted: Ranking = {}
    for name in np.split(hashes, offsets[1:-1]):
        if not len(name) or np.isin(name, asked.hashes).all():
            continue  # What the question spells out has been searched for.
        keys = distinct(name).astype(np.uint64)
        holders = corpus.postings(keys, 0).holders
        found = corpus.postings(keys[[holders.argmin()]], corpus.count)
        # A passage that has the name in its title is about it.
        fit = asked.scores[found.passages] / max(asked.scores.max(), 1e-6) + 0.2 * (
            found.marks & PLACES - 1 < BODY
        )
        if not len(top := np.sort(best(fit, _MENTIONS))):
            continue
        owners, text, _ = corpus.words(found.passages[top])
        length = min(len(name), tokens.LONGEST_NAME)
        top = top[
            distinct(owners[tokens.name_keys(text)[:, length - 1] == tokens.name_keys(name)[0, length - 1]])
        ]
        passages, fit = found.passages[top], fit[top]
        if asked.vector is not None:
            fit += asked.closeness(corpus.vectors(passages, len(asked.vector))) / asked.nearest
        for passage, own in zip(passages.tolist(), fit.tolist(), strict=True):
            lifted[passage] = max(lifted.get(passage, 0), own)
    peak = max([0.5, *lifted.values()])  # A mention that matches little of the question is lifted little.
    most = 0.9 if asked.identified else 1  # An identifier in the question is the surer sign.
    scores = ranking | {
        own: max(ranking.get(own, 0), most * (fit / peak) ** 4) for own, fit in lifted.items() if fit
    }
    return dict(sorted(scores.items(), key=lambda entry: -entry[1])[:k])
