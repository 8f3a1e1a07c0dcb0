"""What retrieval derives from one view of the graph, and keeps for the next question."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from agentkit.knowledge.graph.schema import Profile
from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.live.segment import Segment
from agentkit.knowledge.reading.kinds import Embed
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_NAME, HAS_PASSAGE
from agentkit.runtime.once import Once


class Lexicon:
    """A profile of the graph and its vocabularies, which outlast small changes to the data."""

    def __init__(self, graph: Graph) -> None:
        self.key, self.profile = Profile.key(graph), Profile.of(graph)
        self.spelled = Vocabulary(self.profile)
        self.understood: Vocabulary | None = None
        self.understanding = Once()


class Scene:
    """The segments and the graph that a request sees."""

    def __init__(
        self, segments: Sequence[Segment], graph: Graph, lexicon: Callable[[Graph], Lexicon]
    ) -> None:
        self.segments, self.graph, self._lexicon = segments, graph, lexicon
        self.names = [segment.names for segment in segments]
        self.prepared, self.preparing = False, Once()
        self._masks: dict[int, Array] = {}

    @cached_property
    def lexicon(self) -> Lexicon:
        """The graph's profile and vocabularies."""
        return self._lexicon(self.graph)

    def understand(self, embed: Embed) -> Vocabulary:
        """Give the vocabulary that the encoder helps with."""
        lexicon = self.lexicon
        if lexicon.understood is None:
            lexicon.understood = Vocabulary(lexicon.profile, embed, self._centroids(lexicon.profile))
        return lexicon.understood

    def _centroids(self, profile: Profile) -> list[Array | None]:
        """Give the mean direction of the names that each hop arrives at."""
        centroids: list[Array | None] = []
        for ends in profile.ends:
            names = np.concatenate([ends, self.graph.raw_edges(ends, 2 * HAS_NAME).targets])
            vectors = [found for segment in self.segments if len(found := segment.name_vectors.of(names)[1])]
            total = np.concatenate(vectors).sum(axis=0) if vectors else None
            centroids.append(None if total is None else total / max(np.linalg.norm(total), 1e-9))
        return centroids

    def describe_end(self, hop: int) -> str:
        """Say what a hop arrives at: its commonest types, or the form of its values."""
        profile = self.lexicon.profile
        if types := [name for name in profile.types[hop] if name in self._types]:
            return (
                "<"
                + " ".join("|".join(sorted(types, key=lambda name: -profile.types[hop][name])[:3]).split())
                + ">"
            )
        return (
            "<date>" if profile.dates[hop] > 0.9 else "<number>" if profile.numbers[hop] > 0.9 else "<entity>"
        )

    @cached_property
    def _types(self) -> set[str]:
        """The profile's types that still exist; it may be a little older than the view."""
        ids = np.fromiter(self.lexicon.profile.type_names, np.int64)
        return {text for _, text in self.graph.terms(ids[self.graph.present(ids)]).values()}

    def visible_passages(self, terms: Array) -> Array | None:
        """Say which of an index's passages the request may see, or give None if it sees them all."""
        return self.visible(terms) if self._hides_passages else None

    def visible(self, terms: Array) -> Array:
        """Say which of an index's terms the request may see."""
        if (mask := self._masks.get(id(terms))) is None:
            mask = self._masks[id(terms)] = self.graph.present(terms)
        return mask

    @cached_property
    def _hides_passages(self) -> bool:
        groups = (segment.facts.groups for segment in self.segments)
        return bool(
            sum(own[own[:, 0] == HAS_PASSAGE, 2].sum() for own in groups)
            > self.graph.counts.get(HAS_PASSAGE, 0)
        )


class Scenes:
    """The scenes of one knowledge base. Each is kept while its view is current."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scenes: LRUCache[object, Scene] = LRUCache(256)
        self._lexicons: LRUCache[object, Lexicon] = LRUCache(256)

    def of(self, segments: Sequence[Segment], graph: Graph) -> Scene:
        """Give the scene for a view."""
        with self._lock:
            scene = self._scenes.get(graph.scope)
            if scene is None or scene.graph is not graph:
                if scene and scene.segments[0] is not segments[0]:
                    self._scenes.clear()  # Other scopes would keep the old generation in memory.
                scene = self._scenes[graph.scope] = Scene(segments, graph, self._lexicon)
            return scene

    def _lexicon(self, graph: Graph) -> Lexicon:
        key = Profile.key(graph)
        with self._lock:
            known = self._lexicons.get(graph.scope)
        if known is None or known.key != key:
            known = Lexicon(graph)
            with self._lock:
                self._lexicons[graph.scope] = known
        return known
