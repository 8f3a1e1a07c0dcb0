"""The terms and facts of one segment, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from agentkit.knowledge.search.arrays import locate, pack, ranks, runs, spread, unpack
from agentkit.knowledge.store.log import Array, Rows
from agentkit.knowledge.store.terms import HAS_NAME, LAST_BUILTIN

HOP_BITS = 32
"""A hop is a relation and a direction, `2 * relation + backwards`. A key is `node << HOP_BITS | hop`."""

FIRST_HOP = 2 * (LAST_BUILTIN + 1)
LAST_HOP = (1 << HOP_BITS) - 1
_SAMPLE = 32  # Facts kept for each relation and origin, to describe the schema.


@dataclass(frozen=True)
class TermTable:
    """Each term's kind and text, in order of id."""

    ids: Array
    kinds: Array
    kind_text: Array
    kind_offsets: Array
    text: Array
    offsets: Array

    @classmethod
    def build(cls, rows: Rows) -> Self:
        """Pack the terms of `rows`."""
        codes = {kind: code for code, kind in enumerate(dict.fromkeys(rows.kinds))}
        kinds = np.fromiter(map(codes.__getitem__, rows.kinds), np.min_scalar_type(len(codes)))
        return cls(rows.term_ids, kinds, *pack(list(codes)), *pack(rows.texts))

    @cached_property
    def _kind_names(self) -> list[str]:
        return unpack(self.kind_text, self.kind_offsets, np.arange(len(self.kind_offsets) - 1))

    def read(self, ids: Array) -> dict[int, tuple[str, str]]:
        """Give the kind and text of those terms that are in this table."""
        found, positions = locate(self.ids, ids)
        kinds = map(self._kind_names.__getitem__, self.kinds[positions].tolist())
        texts = unpack(self.text, self.offsets, positions)
        return dict(zip(ids[found].tolist(), zip(kinds, texts, strict=True), strict=True))


@dataclass(frozen=True)
class FactTable:
    """One row for each stated fact, in order of id."""

    ids: Array
    origins: Array
    subjects: Array
    relations: Array
    objects: Array
    property_rows: Array
    property_text: Array
    property_offsets: Array
    expiring_rows: Array
    expiries: Array
    groups: Array  # Columns: relation, origin, number of facts.
    samples: Array  # Rows spread evenly over each group.

    @classmethod
    def build(cls, rows: Rows) -> Self:
        """Pack the facts of `rows`."""
        ids = np.ascontiguousarray(rows.facts[:, 0])
        origins, subjects, relations, objects = (rows.facts[:, n].astype(np.int32) for n in range(1, 5))
        keys = relations.astype(np.int64) << 32 | origins
        order = keys.argsort(kind="stable")
        starts = runs(keys[order])
        sizes = np.diff(starts, append=len(ids))
        taken = np.minimum(sizes, _SAMPLE)
        group, _ = spread(starts, taken)
        return cls(
            ids,
            origins,
            subjects,
            relations,
            objects,
            ids.searchsorted(np.array([fact for fact, _ in rows.properties], np.int64)),
            *pack([text for _, text in rows.properties]),
            ids.searchsorted(np.array([fact for fact, _ in rows.expiries], np.int64)),
            np.array([moment for _, moment in rows.expiries], np.float64),
            np.column_stack([relations[order[starts]], origins[order[starts]], sizes]),
            order[starts[group] + ranks(group) * sizes[group] // taken[group]],
        )

    def properties(self, rows: Array) -> dict[int, str]:
        """Give the properties, as JSON, of those rows that have any."""
        found, positions = locate(self.property_rows, rows)
        texts = unpack(self.property_text, self.property_offsets, positions)
        return dict(zip(rows[found].tolist(), texts, strict=True))


@dataclass(frozen=True)
class Adjacency:
    """Edges in both directions as compressed sparse rows, one row for each node and hop that occurs.

    A row lists its best-connected targets first, so cutting it at a hub keeps the best ones.
    """

    keys: Array
    offsets: Array
    targets: Array
    facts: Array
    shared_names: Array  # Names that label an entity, and that facts also use as a plain name.

    @classmethod
    def build(cls, facts: FactTable) -> Self:
        """Index both ends of every fact."""
        nodes = np.concatenate([facts.subjects, facts.objects])
        targets = np.concatenate([facts.objects, facts.subjects])
        _, inverse, degrees = np.unique(targets, return_inverse=True, return_counts=True)
        weight = (-np.minimum(degrees, 30_000)).astype(np.int16)[inverse]
        del inverse
        keys = nodes.astype(np.int64) << HOP_BITS | np.concatenate(
            [2 * facts.relations, 2 * facts.relations + 1]
        )
        order = np.lexsort((weight, keys))
        keys = keys[order]
        starts = runs(keys)
        keys = keys[starts]
        labelling = keys & LAST_HOP == 2 * HAS_NAME + 1
        names = keys[labelling] >> HOP_BITS
        return cls(
            keys,
            np.append(starts, len(order)).astype(np.min_scalar_type(-len(order) - 2**16)),
            targets[order],
            (order % max(len(facts.ids), 1)).astype(np.int32),
            names[locate(keys[~labelling] >> HOP_BITS, names)[0]],
        )

    def rows(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Find the rows with keys from `low[i]` to `high[i]`: each one's `i`, and the row."""
        if low is high:
            return locate(self.keys, low)
        starts = self.keys.searchsorted(low)
        return spread(starts, self.keys.searchsorted(high, "right") - starts)
