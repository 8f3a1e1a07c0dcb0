"""The graph as one request sees it: every segment, less what is removed, lapsed or out of scope."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.tables import FIRST_HOP, HOP_BITS, LAST_HOP, Adjacency, FactTable, TermTable
from agentkit.knowledge.search.arrays import locate, ranks, spread
from agentkit.knowledge.store.log import Array
from agentkit.knowledge.store.terms import HAS_NAME, Term

ALL = 2**30
"""A cap that cuts nothing."""

_NOTHING = np.zeros(0, np.int64)


class Edges(NamedTuple):
    """Edges as columns. `owners` index the nodes that were asked for; `facts` number rows across segments."""

    owners: Array
    hops: Array
    targets: Array
    facts: Array

    def take(self, keep: Array | slice) -> "Edges":
        """Select some of the edges."""
        return Edges(self.owners[keep], self.hops[keep], self.targets[keep], self.facts[keep])


class Part:
    """One segment's tables, and which of its facts are hidden."""

    def __init__(
        self,
        facts: FactTable,
        adjacency: Adjacency,
        first: int,
        removed: Array,
        origins: Array | None,
        now: float,
    ) -> None:
        self.facts, self.adjacency, self.first, self._origins = facts, adjacency, first, origins
        lapsed = facts.expiries <= now
        self.valid_until = float(facts.expiries[~lapsed].min(initial=math.inf))
        self._dead = locate(facts.ids, removed)[1]
        if lapsed.any():
            self._dead = np.union1d(self._dead, facts.expiring_rows[lapsed])
        groups, dead = facts.groups, self._dead
        if origins is not None:
            groups, dead = groups[origins[groups[:, 1]]], dead[origins[facts.origins[dead]]]
        self.groups = groups.copy()
        if len(dead):
            keys = facts.relations[dead].astype(np.int64) << 32 | facts.origins[dead]
            lost = (groups[:, 0] << 32 | groups[:, 1]).searchsorted(keys)
            self.groups[:, 2] -= np.bincount(lost, minlength=len(groups))
        self.hidden = len(facts.ids) - int(self.groups[:, 2].sum())

    def visible(self, rows: Array) -> Array:
        """Say which of these rows the request may see."""
        keep = np.ones(len(rows), bool) if self._origins is None else self._origins[self.facts.origins[rows]]
        keep[locate(self._dead, rows)[0]] = False
        return keep

    def edges(self, low: Array, high: Array, cap: int) -> Edges:
        """Give the first `cap` visible edges of each row in the key ranges."""
        index = self.adjacency
        owners, rows = index.rows(low, high)
        if not len(rows):
            return Edges(_NOTHING, _NOTHING, _NOTHING, _NOTHING)
        starts = index.offsets[rows]
        sizes = index.offsets[rows + 1] - starts
        window = 2 * cap + 8 if self.hidden else cap
        while True:
            row, positions = spread(starts, np.minimum(sizes, min(window, ALL)))
            if not self.hidden:
                break
            keep = self.visible(index.facts[positions])
            row, positions = row[keep], positions[keep]
            if not ((sizes > min(window, ALL)) & (np.bincount(row, minlength=len(rows)) < cap)).any():
                keep = ranks(row) < cap
                row, positions = row[keep], positions[keep]
                break
            window *= 16  # Hidden facts crowded visible ones out of some row's window.
        targets, facts = index.targets[positions].astype(np.int64), index.facts[positions]
        return Edges(owners[row], (index.keys[rows] & LAST_HOP)[row], targets, facts + self.first)


class Graph:
    """An immutable view. All traversal goes through `edges`, which is where visibility is applied."""

    def __init__(
        self,
        tables: Sequence[tuple[TermTable, FactTable, Adjacency]],
        removed: Array,
        sources: Mapping[int, str],
        scope: frozenset[str] | None,
        now: float,
    ) -> None:
        self.sources, self.scope = sources, scope
        origins = None
        if scope is not None:
            highest = max([0, *sources, *(int(facts.groups[:, 1].max(initial=0)) for _, facts, _ in tables)])
            origins = np.zeros(highest + 1, bool)
            origins[[origin for origin, source in sources.items() if source in scope]] = True
        self._terms = [terms for terms, _, _ in tables]
        self.parts: list[Part] = []
        first = 0
        for _, facts, adjacency in tables:
            self.parts.append(Part(facts, adjacency, first, removed, origins, now))
            first += len(facts.ids)
        self.valid_until = min(part.valid_until for part in self.parts)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of visible statements of each relation that has any."""
        counts: Counter[int] = Counter()
        for part in self.parts:
            for relation, _, count in part.groups.tolist():
                counts[relation] += count
        return dict(sorted((+counts).items()))

    def terms(self, ids: Array) -> dict[int, Term]:
        """Give the kind and text of terms."""
        found = self._terms[0].read(ids)
        for table in self._terms[1:]:
            if len(found) < len(ids):
                found.update(table.read(ids))
        return found

    def edges(self, nodes: Array, hop: int | Array | None = None, cap: int = ALL) -> Edges:
        """Give the edges of `nodes` along `hop`, or along every stated relation.

        Each segment gives at most `cap` edges for one node and hop, the best connected first.
        """
        if not len(self._twins[0]):
            return self.raw_edges(nodes, hop, cap)
        entities, names = self._twins_by_entity
        starts = entities.searchsorted(nodes)
        twinned, at = spread(starts, entities.searchsorted(nodes, "right") - starts)
        owners = np.concatenate([np.arange(len(nodes)), twinned])
        both = np.concatenate([nodes, names[at]])
        found = self.raw_edges(both, hop[owners] if isinstance(hop, np.ndarray) else hop, cap)
        targets = np.where(found.hops >= FIRST_HOP, self.canonical(found.targets), found.targets)
        return Edges(owners[found.owners], found.hops, targets, found.facts)

    def raw_edges(self, nodes: Array, hop: int | Array | None, cap: int = ALL) -> Edges:
        """Give edges as they are stored, without treating a name and its only bearer as one."""
        keys = nodes << HOP_BITS
        low = keys | (FIRST_HOP if hop is None else hop)
        return self._gather(low, keys | LAST_HOP if hop is None else low, cap)

    def canonical(self, nodes: Array) -> Array:
        """Replace each plain name by the entity that bears it, where exactly one does."""
        names, entities = self._twins
        if len(names):
            found, at = locate(names, nodes)
            nodes = nodes.copy()
            nodes[found] = entities[at]
        return nodes

    def present(self, nodes: Array) -> Array:
        """Say which terms are an end of any visible statement."""
        keys = nodes << HOP_BITS
        return np.bincount(self._gather(keys, keys | LAST_HOP, 1).owners, minlength=len(nodes)) > 0

    def _gather(self, low: Array, high: Array, cap: int) -> Edges:
        found = [part.edges(low, high, cap) for part in self.parts]
        some = [edges for edges in found if len(edges.owners)] or found[:1]
        return some[0] if len(some) == 1 else Edges(*map(np.concatenate, zip(*some, strict=True)))

    @cached_property
    def _twins(self) -> tuple[Array, Array]:
        """The plain names that stand for an entity with an id, in order, and those entities."""
        if HAS_NAME not in self.counts:
            return _NOTHING, _NOTHING
        candidates = [part.adjacency.shared_names for part in self.parts]
        for part in self.parts[1:]:
            # A name may be a label in one segment and a plain name in another.
            keys = part.adjacency.keys
            labelling = keys & LAST_HOP == 2 * HAS_NAME + 1
            labels = keys[labelling] >> HOP_BITS
            used = self._gather(labels << HOP_BITS | 2 * HAS_NAME + 2, labels << HOP_BITS | LAST_HOP, 1)
            candidates += [labels[used.owners], keys[~labelling] >> HOP_BITS]
        names = np.unique(np.concatenate(candidates))
        bearers = self.raw_edges(names, 2 * HAS_NAME + 1)
        pairs = np.unique(bearers.owners << 32 | bearers.targets)
        pairs = pairs[np.bincount(pairs >> 32)[pairs >> 32] == 1]
        return names[pairs >> 32], pairs & LAST_HOP

    @cached_property
    def _twins_by_entity(self) -> tuple[Array, Array]:
        names, entities = self._twins
        order = entities.argsort()
        return entities[order], names[order]
