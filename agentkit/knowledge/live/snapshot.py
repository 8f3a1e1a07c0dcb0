"""The knowledge at one commit: a base segment, a few small ones, and tombstones."""

import json
import math
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.live.segment import Segment
from agentkit.knowledge.store import log
from agentkit.knowledge.store.database import Connection
from agentkit.knowledge.store.log import Array, Mark

# A recent segment is rebuilt with the next change unless it is this much larger, which keeps writes
# quick and segments few: about 64, 1,000 and 16,000 facts.
_GROWTH, _SMALLEST = 16, 64
_SCOPES = 256  # Views kept for different `sources`.


class Layer(NamedTuple):
    """A segment, and the commit up to which it reaches."""

    segment: Segment
    end: Mark


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Immutable, so readers need no lock."""

    generation: str | None
    layers: tuple[Layer, ...]
    mark: Mark
    removed: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    sources: dict[int, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)  # As JSON, parsed only when they change.
    _views: dict[frozenset[str] | None, Graph] = field(default_factory=dict)

    @property
    def encoder(self) -> dict[str, Any] | None:
        """What the store records of its encoder."""
        return _parsed(self.settings.get("encoder", "null"))

    @property
    def taught(self) -> dict[str, Any] | None:
        """What was learned from lessons."""
        return _parsed(self.settings.get("taught", "null"))

    @property
    def segments(self) -> list[Segment]:
        """The base segment, then the later ones."""
        return [layer.segment for layer in self.layers]

    def graph(self, scope: frozenset[str] | None = None) -> Graph:
        """Give what a request limited to the sources in `scope` sees now."""
        now = time.time()
        view = self._views.get(scope)
        if view is None or view.valid_until <= now:
            if len(self._views) >= _SCOPES:
                self._views.clear()
            view = self._views[scope] = self._view(scope, now)
        return view

    def stored(self) -> Graph:
        """Give every row that is in the store, lapsed or not."""
        return self._view(None, -math.inf)

    def _view(self, scope: frozenset[str] | None, now: float) -> Graph:
        tables = [(segment.terms, segment.facts, segment.adjacency) for segment in self.segments]
        return Graph(tables, self.removed, self.sources, scope, now)

    def advance(self, connection: Connection) -> "Snapshot":
        """Give the snapshot that the log since this one leads to."""
        mark, layers, removed = log.latest(connection), list(self.layers), self.removed
        if mark.facts > layers[-1].end.facts or mark.terms > layers[-1].end.terms:
            while len(layers) > 1 and len(layers[-1].segment.facts.ids) < max(
                _SMALLEST, (mark.facts - layers[-1].end.facts) * _GROWTH
            ):
                layers.pop()
            layers.append(Layer(Segment.build(log.added_since(connection, layers[-1].end)), mark))
        if mark.removals > self.mark.removals:
            removed = np.union1d(removed, log.removed_since(connection, self.mark)[:, 0])
        # Labels of removed origins stay until the next generation, which saves reading them all again.
        recent = connection.execute(
            "SELECT id, source FROM origins WHERE id > ? ORDER BY id", (next(reversed(self.sources), 0),)
        )
        sources = self.sources | new if (new := dict(recent)) else self.sources
        settings = dict(connection.execute("SELECT * FROM meta WHERE key IN ('encoder', 'taught')"))
        settings = self.settings if settings == self.settings else settings
        return Snapshot(self.generation, tuple(layers), mark, removed, sources, settings)


@lru_cache(maxsize=32)
def _parsed(text: str) -> dict[str, Any] | None:
    return json.loads(text)  # type: ignore[no-any-return]
