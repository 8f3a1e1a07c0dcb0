"""Retrieval as an anytime computation: the highest of three tiers that the time left allows."""

import logging
from contextlib import suppress
from functools import partial
from time import perf_counter

from agentkit.errors import DeadlineError, ModelError
from agentkit.knowledge.evidence import Evidence, Tier
from agentkit.knowledge.live.snapshot import Snapshot
from agentkit.knowledge.reading.lessons import Taught
from agentkit.knowledge.reading.scene import Scene, Scenes
from agentkit.knowledge.retrieval.encoding import Encoding
from agentkit.knowledge.retrieval.preparing import is_ready, prepare
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.retrieval.searching import Search
from agentkit.knowledge.retrieval.summary import summarise
from agentkit.knowledge.search.encoder import Encoder
from agentkit.runtime.admission import Level
from agentkit.runtime.deadline import Deadline

_MEMORY = 0.8  # The weight of the past in a tier's recent cost.
_RESERVE = 0.012  # Seconds kept for the fallback, at least: two of Python's thread slices, and its own work.


class Retriever:
    """Answers questions from snapshots with one encoder."""

    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self._encoding = Encoding(encoder) if encoder else None
        self._taught: Taught | None = None
        self._scenes = Scenes()
        self._costs = {"subgraph": 0.0, "full": 0.0}

    def scene(self, snapshot: Snapshot, scope: frozenset[str] | None) -> Scene:
        """Give what a request limited to `scope` sees."""
        if (stored := snapshot.taught) is not (self._taught and self._taught.stored):
            self._taught = Taught(stored) if stored else None
        return self._scenes.of(snapshot.segments, snapshot.graph(scope))

    def search(self, scene: Scene, request: Request) -> Search:
        """Give the work of a request."""
        return Search(scene, request, self._encoding, self._taught)

    def retrieve(self, scene: Scene, request: Request) -> Evidence:
        """Give the evidence of the highest tier that finishes in time."""
        search, held = self.search(scene, request), None
        highest: Tier = "subgraph" if request.tier == "full" and not self.encoder else request.tier
        with suppress(DeadlineError):
            if not is_ready(scene):
                request.wait("prepare", scene.preparing.of(partial(prepare, scene)))
            if highest != "schema" and request.level < Level.SHED:
                held = self._climb(search, highest == "full" and request.level < Level.QUICK)
        evidence, hurried = held or (Evidence("schema"), False)
        ready = is_ready(scene)
        evidence.degraded = hurried or evidence.tier != highest or request.level > Level.WHOLE or not ready
        if not evidence.facts and not evidence.passages:
            with request.timings.stage("schema"):
                evidence.summary = summarise(scene, search.question, ready)
        return evidence

    def _climb(self, search: Search, full: bool) -> tuple[Evidence, bool] | None:
        deadline = search.request.deadline
        if not full:
            return self._try(search, "subgraph", deadline)
        reserve = max(_RESERVE, 4 * self._costs["subgraph"])
        lexicon = search.scene.lexicon
        warm = self._costs["full"] and (lexicon.understood or not lexicon.profile.relations)
        # With time to spare, the lower tier is only the fallback.
        if deadline.timeout is None or (warm and deadline.left > 3 * reserve):
            found = self._try(search, "full", Deadline(deadline.timeout and deadline.left - reserve))
            return found or self._try(search, "subgraph", deadline)
        held = self._try(search, "subgraph", deadline)
        found = held and self._try(search, "full", deadline)
        # With less time left, the higher tier may cut what the lower one finished.
        return held if not found or (held and found[1] and not held[0].truncated) else found

    def _try(self, search: Search, tier: Tier, deadline: Deadline) -> tuple[Evidence, bool] | None:
        """Run a tier, if its recent cost fits the time left."""
        request, cost = search.request, self._costs[tier]
        whole, found = request.deadline, None
        if request.turn:
            request.turn.take(whole)
        if cost >= deadline.left:
            self._costs[tier] *= _MEMORY  # So that it is tried again when the pressure has passed.
            return None
        start, request.deadline = perf_counter(), deadline
        try:
            with request.timings.stage(tier), suppress(DeadlineError):
                found = search.run(tier)
        except ModelError as error:
            logging.getLogger("agentkit").warning("Retrieving without the encoder. %s", error)
        finally:
            request.deadline = whole
        # One slow run, such as the first, must not rule the tier out for long.
        self._costs[tier] += (1 - _MEMORY) * (min(perf_counter() - start, 4 * cost + 0.002) - cost)
        return found
