"""Retrieval as an anytime computation: schema, then subgraph, then full, for as long as time allows."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import TypeVar, get_args

import numpy as np
from cachetools import LRUCache

from agentkit.errors import DeadlineError, InputError, ModelError
from agentkit.knowledge.evidence import Evidence, Tier
from agentkit.knowledge.live.snapshot import Snapshot
from agentkit.knowledge.reading.guessing import guess
from agentkit.knowledge.reading.lessons import Taught
from agentkit.knowledge.reading.linking import link
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.reader import Reader, Reading
from agentkit.knowledge.reading.scene import Scene, Scenes
from agentkit.knowledge.retrieval.bridges import follow_passages, names_reached
from agentkit.knowledge.retrieval.deciding import decide
from agentkit.knowledge.retrieval.passages import search_passages
from agentkit.knowledge.retrieval.subgraph import fill
from agentkit.knowledge.retrieval.summary import summarise
from agentkit.knowledge.search.encoder import Encoder, embed
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_PASSAGE
from agentkit.runtime.deadline import Deadline
from agentkit.runtime.threads import DaemonPool
from agentkit.runtime.timers import Timings

T = TypeVar("T")

POOL = DaemonPool(8)
_MEMORY = 0.8  # The weight of the past in a tier's recent cost.
_WORD_VECTORS = 4096


class Retriever:
    """Answers questions from snapshots, and remembers what each tier has been costing."""

    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self._taught: Taught | None = None
        self._scenes = Scenes()
        self._cost: dict[Tier, float] = {"subgraph": 0.0, "full": 0.0}
        self._words: LRUCache[str, Array] = LRUCache(_WORD_VECTORS)
        self._lock = threading.Lock()

    def scene(self, snapshot: Snapshot, scope: frozenset[str] | None) -> Scene:
        """Give what a request limited to `scope` sees."""
        if (stored := snapshot.taught) is not (self._taught and self._taught.stored):
            self._taught = Taught(stored) if stored else None
        return self._scenes.of(snapshot.segments, snapshot.graph(scope))

    def retrieve(
        self, scene: Scene, text: str, k: int, highest: Tier, deadline: Deadline, timings: Timings
    ) -> Evidence:
        """Give the evidence of the highest tier that finishes in time."""
        if highest not in get_args(Tier):
            raise InputError(f"tier must be 'full', 'subgraph' or 'schema', not {highest!r}.")
        question = Question(text)
        tiers: list[Tier] = [] if highest == "schema" else ["subgraph"]
        if highest == "full" and self.encoder:
            tiers.append("full")
        held: Evidence | None = None
        # With no deadline nothing can cut the highest tier short, so the lower one is only its fallback.
        hurried = deadline.timeout is not None
        for tier in tiers if hurried else tiers[::-1]:
            if self._cost[tier] >= deadline.left:
                self._cost[tier] *= _MEMORY  # So that a tier is tried again when the pressure has passed.
                break
            start = perf_counter()
            try:
                with timings.stage(tier):
                    found = self._search(scene, question, k, tier, deadline, timings)
                # With less time left, a higher tier may cut what the lower one finished.
                held = held if held and found.truncated and not held.truncated else found
            except DeadlineError:
                break
            except ModelError as error:
                logging.getLogger("agentkit").warning("Retrieving without the encoder. %s", error)
                continue
            finally:
                # One slow run, such as the first, must not rule the tier out for long.
                spent = min(perf_counter() - start, 4 * self._cost[tier] + 0.002)
                self._cost[tier] += (1 - _MEMORY) * (spent - self._cost[tier])
            if not hurried:
                break
        held = held or Evidence("schema")
        if not held.facts and not held.passages:
            with timings.stage("schema"):
                held.summary = summarise(scene, question)
        held.timings, held.question = timings, text
        return held

    def _search(
        self, scene: Scene, question: Question, k: int, tier: Tier, deadline: Deadline, timings: Timings
    ) -> Evidence:
        evidence, graph, full = Evidence(tier), scene.graph, tier == "full"
        reader, verdict = None, None
        if scene.lexicon.profile.relations:
            reader = self.reader(scene, full, deadline, timings)
            readings, nearby = self.read(reader, scene, question, deadline, timings)
            with timings.stage("follow"):
                fill(evidence, reader, verdict := decide(reader, readings, deadline), nearby)
        if not k or HAS_PASSAGE not in graph.counts:
            return evidence
        # With no encoder, the subgraph tier is the highest, and does all that it can.
        thorough = full or not self.encoder
        crossing = thorough and not evidence.confident
        with timings.stage("passages"):
            deadline.check()
            vector = _timed(timings, deadline, partial(self._embed, [question.whole]))[0] if full else None
            names = names_reached(reader, verdict.executions) if reader and verdict and crossing else []
            evidence.passages = search_passages(scene, question, vector, k, names, thorough, deadline)
        if reader and crossing and evidence.passages:
            with timings.stage("bridge"):
                deadline.check()
                follow_passages(evidence, reader, scene, question)
        return evidence

    def reader(self, scene: Scene, full: bool, deadline: Deadline, timings: Timings) -> Reader:
        """Give a reader for a scene, with the encoder if `full`."""
        if not full:
            return Reader(scene.graph, scene.lexicon.spelled, None, self._taught)

        def encode(texts: Sequence[str]) -> Array:
            return _timed(timings, deadline, partial(self._embed_words, texts))

        understand = partial(scene.understand, self._embed_words)
        return Reader(
            scene.graph,
            scene.lexicon.understood or _timed(timings, deadline, understand),
            encode,
            self._taught,
        )

    @staticmethod
    def read(
        reader: Reader, scene: Scene, question: Question, deadline: Deadline, timings: Timings
    ) -> tuple[list[Reading], list[int]]:
        """Link a question's names, and give its readings and the fact rows around those names."""
        with timings.stage("link"):
            mentions = link(question, scene, reader.vocabulary)
            if reader.embed and not mentions:
                mentions = guess(question, scene, reader.vocabulary, reader.embed)
        with timings.stage("read"):
            return reader.read(question, mentions, deadline)

    def _embed(self, texts: Sequence[str]) -> Array:
        assert self.encoder
        return embed(self.encoder, texts, query=True)

    def _embed_words(self, words: Sequence[str]) -> Array:
        with self._lock:
            known = {word: self._words[word] for word in words if word in self._words}
        if new := [word for word in dict.fromkeys(words) if word not in known]:
            fresh = dict(zip(new, self._embed(new), strict=True))
            known |= fresh
            with self._lock:
                self._words.update(fresh)
        return np.array([known[word] for word in words])


def _timed(timings: Timings, deadline: Deadline, function: Callable[[], T]) -> T:
    """Call the encoder, which is foreign code and may hang."""
    with timings.stage("encode"):
        return POOL.within(deadline, function)
