"""Columns that hold another table's keys.

A linked cell becomes a fact whose object is the target's entity, and an alias of that entity whose object
is the cell's own value. Both belong to the referring table. So a request that sees only that table still
shows and finds the key as typed, and the link can be undone without the file.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from agentkit.knowledge import values
from agentkit.knowledge.formats.tables.references import Description
from agentkit.knowledge.links import rows
from agentkit.knowledge.links.claims import Claim, are_alike, claim, holds
from agentkit.knowledge.links.rows import Stored
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.statements import ALIASED, NAMED, Statement
from agentkit.knowledge.store.terms import Term
from agentkit.knowledge.store.writer import Origin, Writer

_PROBE = 20  # Cells that are looked up before a column is read for its values alone.


class _Table(NamedTuple):
    origin: Origin
    about: Description


class _Candidate(NamedTuple):
    grounds: Claim
    nearness: tuple[bool, bool, int]
    target: _Table
    handle: str


def update(write: Writer, changed: Sequence[Origin]) -> dict[str, str]:
    """Decide again each column that these origins bear on."""
    tables = _tables(write.origins(having="tables"))
    moved = _tables(changed)
    prefixes = {table.about.prefix for table in moved}
    linker = _Linker(write, tables)
    varied = len({table.about.type for table in tables}) > 1
    notes = {}
    for table in tables:
        about = table.about
        rivals = [other for other in moved if other.about.type == about.type]
        others = (target for target in tables if target.about.type != about.type)
        contested = bool(rivals) and varied and any(_is_taken(target, table, rivals) for target in others)
        targets = [other for _, other in moved if about.wanted or not are_alike(about, other)]
        if not (targets or contested or about.links or about.prefix in prefixes):
            continue
        for column in about.shapes:
            if (
                about.prefix in prefixes
                or contested
                or about.links.get(column, [""])[0] in prefixes
                or any(claim(about, column, other, handle) for other in targets for handle in other.handles)
            ) and (said := linker.decide(table, column, announce=about.prefix in prefixes)):
                notes[f"{about.prefix}:{column}"] = f"{about.place}: {column} {said}."
    return notes


def _tables(origins: Sequence[Origin]) -> list[_Table]:
    return [
        _Table(origin, Description(**about))
        for origin in origins
        for about in origin.details.get("tables", ())
    ]


def _is_taken(target: _Table, table: _Table, rivals: list[_Table]) -> bool:
    """Say whether a target lies nearer to another table of this one's type, and so has another owner."""
    own = rows.nearness(table.origin, target.origin)
    return any(rival is not target and rows.nearness(rival.origin, target.origin) > own for rival in rivals)


class _Linker:
    def __init__(self, write: Writer, tables: list[_Table]) -> None:
        self._write, self._tables = write, tables
        self._by_type: dict[str, list[_Table]] = {}
        for table in tables:
            self._by_type.setdefault(table.about.type, []).append(table)
        self._indexes: dict[tuple[str, str], dict[str, Term]] = {}

    def decide(self, table: _Table, column: str, announce: bool) -> str | None:
        """Link a column to its best target or to none, and give what there is to report."""
        about, before = table.about, table.about.links.get(column)
        candidates = self._candidates(table, column)
        cells = self._cells(table, column) if candidates or before else []
        keys = {value[1] for _, value in cells}
        ranked = []
        for candidate in candidates:
            found = len(keys & self._index(candidate.target, candidate.handle).keys())
            if holds(candidate.grounds, keys, found):
                ranked.append(((candidate.grounds, candidate.nearness, found), candidate))
        score, best = max(ranked, key=lambda pair: pair[0], default=(None, None))
        tied = sorted({(c.target.about.place, c.target.about.prefix) for own, c in ranked if own == score})
        link = [best.target.about.prefix, best.handle] if best and len(tied) == 1 else None
        if link or before:
            self._rewrite(
                table, column, cells, link, self._index(best.target, best.handle) if best and link else {}
            )
        if best and score and link:
            target, lost = best.target.about, len(keys) - score[2]
            lacking = f"; {lost:,} of its {len(keys):,} keys are not there" if lost else ""
            said = f"links to {target.type} by {best.handle} ({target.place}{lacking})"
            return said if link != before or announce else None
        if tied:
            places = " and ".join(place for place, _ in tied[:3])
            return f'fits {places} alike, and is not linked. Choose with table={{"links": …}}'
        if wanted := about.wanted.get(column):
            return f"is not linked yet: there is no table {wanted!r} with a key"
        return "is no longer linked" if before else None

    def _candidates(self, table: _Table, column: str) -> list[_Candidate]:
        found = [
            _Candidate(
                grounds,
                (target.origin is table.origin, *rows.nearness(table.origin, target.origin)),
                target,
                handle,
            )
            for target in self._tables
            if column in table.about.wanted or not are_alike(table.about, target.about)
            for handle in target.about.handles
            if (grounds := claim(table.about, column, target.about, handle))
        ]
        if any(candidate.grounds == Claim.VALUES for candidate in found) and not self._may_be_keys(
            table, column
        ):
            found = [candidate for candidate in found if candidate.grounds > Claim.VALUES]
        # Of several tables of one type only the nearest counts, even if a farther one has more of the keys.
        nearest = {c.target.about.type: c.nearness for c in sorted(found, key=lambda c: c.nearness)}
        return [
            candidate
            for candidate in found
            if candidate.nearness == nearest[candidate.target.about.type]
            and (
                candidate.grounds == Claim.ASKED
                or not _is_taken(candidate.target, table, self._by_type[table.about.type])
            )
        ]

    def _may_be_keys(self, table: _Table, column: str) -> bool:
        """Say whether some of a column's values are any entity's name or alias, as all text keys are."""
        if column in table.about.links:
            return True
        first = rows.column(self._write, table.origin, table.about.prefix, (terms.RELATION, column), _PROBE)
        return bool(
            self._write.find(
                (kind, row.object[1]) for row in list(first) for kind in (terms.ALIAS, values.NAME)
            )
        )

    def _index(self, table: _Table, handle: str) -> dict[str, Term]:
        """Map each value of a column to its row."""
        if (key := (table.about.prefix, handle)) not in self._indexes:
            self._indexes[key] = {value[1]: row.subject for row, value in self._cells(table, handle)}
        return self._indexes[key]

    def _cells(self, table: _Table, column: str) -> list[tuple[Stored, Term]]:
        """Give a column's facts, each with the value that its cell had."""
        relation = NAMED if column == table.about.name else (terms.RELATION, column)
        typed = {row.subject: row.object for row in self._marks(table, column)}
        found = rows.column(self._write, table.origin, table.about.prefix, relation)
        return [(row, value) for row in found if (value := typed.get(row.object, row.object))[0] != terms.ID]

    def _marks(self, table: _Table, column: str) -> list[Stored]:
        """Give the aliases that keep a linked column's values."""
        if not (link := table.about.links.get(column)):
            return []
        tag = _tag(table.about, column)
        return [
            row for row in rows.column(self._write, table.origin, link[0], ALIASED) if row.properties == tag
        ]

    def _rewrite(
        self,
        table: _Table,
        column: str,
        cells: list[tuple[Stored, Term]],
        link: list[str] | None,
        index: dict[str, Term],
    ) -> None:
        origin, about = table
        old: list[Stored] = []
        new: list[Statement] = []
        marks = set()
        for row, value in cells:
            target = index.get(value[1], value)
            if target != value:
                marks.add((target, value))
            if target != row.object:
                old.append(row)
                new.append((row.subject, row.relation, target, row.properties))
        if old:
            old += self._marks(table, column)
            new += [(target, ALIASED, value, _tag(about, column)) for target, value in marks]
            rows.replace(self._write, origin, old, new)
        about.links.pop(column, None)
        about.links.update({column: link} if link else {})
        origin.details["tables"] = [asdict(own.about) for own in self._tables if own.origin is origin]
        self._write.describe(origin, origin.details)


def _tag(about: Description, column: str) -> str:
    return values.encode_properties({"key": f"{about.prefix}:{column}"})
