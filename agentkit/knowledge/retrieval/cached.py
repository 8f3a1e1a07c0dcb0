"""Retrievals that were already made, under the version of everything that they depend on."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import fields
from operator import attrgetter
from typing import Any

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.live.snapshot import Snapshot
from agentkit.knowledge.retrieval.request import Request
from agentkit.runtime.memo import Memo

_FIELDS = attrgetter(*(own.name for own in fields(Evidence)))
_ENTRY, _RECORD = 1500, 400  # Bytes that an entry takes, and a fact, answer or passage besides its text.


def key_of(snapshot: Snapshot, view: Graph, request: Request) -> Hashable:
    """Give a request's key. New data, lessons or encoders each make a commit, and a lapse ends a view."""
    return snapshot.mark.version, view.valid_until, request.scope, request.text, request.k, request.tier


class Cached:
    """Evidence that no caller can reach: each gets a copy of all that could be changed."""

    __slots__ = ("_deep", "_values", "size", "whole")

    def __init__(self, evidence: Evidence, key: Hashable) -> None:
        facts = [*evidence.facts, *(fact for answer in evidence.answers for fact in answer.facts)]
        self.whole = not evidence.degraded
        self._values, self._deep = _FIELDS(evidence), any(fact.properties for fact in facts)
        texts = [evidence.summary, str(key), *(passage.text for passage in evidence.passages)]
        texts += [answer.text for answer in evidence.answers]
        texts += [fact.object for fact in facts if isinstance(fact.object, str)]
        texts += [str(fact.properties) for fact in facts if self._deep]
        self.size = _ENTRY + _RECORD * len(facts) + sum(map(len, texts)) + 100 * len(texts)

    def evidence(self) -> Evidence:
        """Give a copy."""
        values: list[Any] = [own.copy() if type(own) is list else own for own in self._values]
        copy = Evidence(*values)
        if self._deep:
            copy.facts = [fact._replace(properties=deepcopy(fact.properties)) for fact in copy.facts]
            copy.answers = [
                own._replace(facts=tuple(f._replace(properties=deepcopy(f.properties)) for f in own.facts))
                for own in copy.answers
            ]
        return copy


class Results(Memo[Cached]):
    """A knowledge base's cached retrievals, in so many bytes."""

    def __init__(self, size: int) -> None:
        super().__init__("retrievals", size, attrgetter("size"))

    def hit(self, key: Hashable) -> Cached | None:
        """Do `peek`, but leave a miss for `serve` to count."""
        return self.peek(key) if key in self._cache else None

    def serve(
        self, key: Hashable, find: Callable[[], Evidence], request: Request, is_old: Callable[[], bool]
    ) -> Evidence:
        """Give what is cached, or find it. It is kept unless it is degraded or a write came meanwhile."""
        if request.deadline.timeout is None:
            cached = self.get(key, lambda: Cached(find(), key), request.deadline, attrgetter("whole"))
            return cached.evidence()
        # Such requests take turns, so the one that could be waited for has ended, or is waiting itself.
        if not (found := self.peek(key)):
            evidence = find()
            if evidence.degraded or is_old():
                return evidence
            self.put(key, found := Cached(evidence, key))
        return found.evidence()
