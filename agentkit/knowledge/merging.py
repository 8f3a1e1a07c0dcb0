"""Several sources' evidence for one question, as one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import TypeVar

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Passage

T = TypeVar("T")


def merged(found: Sequence[Evidence]) -> Evidence:
    """Let the sources take turns in the ranking. Confident answers that differ are not confident."""
    if len(found) < 2:
        return replace(found[0]) if found else Evidence()
    sure = {
        frozenset(a.text.casefold() for a in e.answers): e for e in found[::-1] if e.confident and e.answers
    }
    best = max(sure.values() or found, key=lambda e: e.answers[0].confidence if e.answers else -1)
    answers = best.answers
    if len(sure) > 1:  # None is likelier than not.
        rivals = {a.text.casefold(): a for a in _in_turn(e.answers for e in found if e.confident)}
        answers = [a._replace(confidence=a.confidence / (len(sure) + 1)) for a in rivals.values()]
    passages: dict[tuple[str, str], Passage] = {}
    for passage in _in_turn(_scaled(e.passages) for e in found):
        passages.setdefault((passage.source, passage.text), passage)
    tiers = {e.tier for e in found}
    return replace(
        best,
        tier=tiers.pop() if len(tiers) == 1 else "subgraph",
        answers=answers,
        confident=len(sure) == 1,
        facts=list(dict.fromkeys(_in_turn(e.facts for e in found))),
        passages=list(passages.values()),
        ids=[],
        degraded=any(e.degraded for e in found),
        summary="\n".join(dict.fromkeys(e.summary for e in found if e.summary)),
    )


def _scaled(passages: Sequence[Passage]) -> list[Passage]:
    """Score by rank, as each retriever has a scale of its own."""
    return [passage._replace(score=1 / rank) for rank, passage in enumerate(passages, 1)]


def _in_turn(rankings: Iterable[Sequence[T]]) -> list[T]:
    return [item for item in chain.from_iterable(zip_longest(*rankings)) if item is not None]
