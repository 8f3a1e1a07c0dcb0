"""Rows as entities. The rows are read twice: once to learn the columns, and once to state the facts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

from agentkit.knowledge.formats.tables import cells, labels, references, roles
from agentkit.knowledge.formats.tables.cells import NUMBER, TEXT
from agentkit.knowledge.formats.tables.columns import Column, items
from agentkit.knowledge.formats.tables.nesting import Flat, Nested
from agentkit.knowledge.formats.tables.sheet import Place
from agentkit.knowledge.records import Document, Entity, Literal, Value

_PROSE = 200  # Characters. A longer cell is a passage, and not a value.
_BODIES = frozenset(["text", "body", "content", "contents"])


def read(place: Place, rows: Callable[[], Iterable[Flat]]) -> Iterator[object]:
    """Give the entities, facts and documents of a table and of the tables nested in it."""
    tables: dict[str, Table] = {}
    for name, line, row in rows():
        if name not in tables:
            inner = replace(place, label=name, nested=True) if name else place
            tables[name] = Table(inner)
        tables[name].see(row, line)
    if not tables:
        place.note("has no rows of data.")
    for table in reversed(tables.values()):
        table.settle()
        table.report()
        table.describe()
    ids: dict[str, list[Entity]] = defaultdict(list)
    numbers = dict.fromkeys(tables, 0)
    for name, _, row in rows():
        numbers[name] += 1
        entity = tables[name].entity(row, numbers[name])
        if name:
            ids[name].append(Entity("", entity.id))
        yield from tables[name].state(entity, row, ids)


class Table:
    """What is known of one table's columns, and how its rows become facts."""

    def __init__(self, place: Place, kind: str = "") -> None:
        self.place = place
        self.type = place.options.type or kind or labels.type_of(place.label)
        self.columns: dict[str, Column] = {}
        self.rows = 0
        self.prefix = ""
        self.roles = roles.Roles(None, [], [])
        self._labels: dict[str, bool] = {}  # Every column, and whether it holds anything.
        self._links: dict[str, str | None] = {}
        self._prose: set[str] = set()
        self._corpus = False  # Whether each row is one document, which then keeps the row's key as its id.

    def see(self, row: dict[str, Any], line: int) -> None:
        """Take note of a row."""
        self.rows += 1
        for label, held in row.items():
            self._labels[label] = held is not None or self._labels.get(label, False)
            for cell in items(held):
                if type(cell) is Nested:
                    continue
                column = self.columns.get(label) or self.columns.setdefault(label, Column(label))
                column.many |= cell is not held
                column.see(cell, line)
                if _is_prose(cell):
                    self._prose.add(label)

    def settle(self, text: Collection[str] = (), key: str | None = None) -> None:
        """Decide each column's type and role. A graph's file declares its key, and some columns as text."""
        options = self.place.options
        columns = [self.columns[label] for label in self._labels if label in self.columns]
        for column in columns:
            column.decide(as_text=column.label in text)
        self._links = {self._column(label).label: target for label, target in options.links.items()}
        chosen, name = (self._column(label) if label else None for label in (options.key, options.name))
        if chosen and not (chosen.unique and chosen.count == self.rows and not chosen.many):
            raise self.place.error(
                f"{chosen.label!r} cannot be the key: it must have a different value in every row."
            )
        self.roles = roles.assign(columns, self.rows, self.type, self.columns[key] if key else chosen, name)
        for column in [*self.roles.names, *map(self._column, options.text)]:
            column.kind = TEXT
        parts = self.roles.names if len(self.roles.names) > 1 else []
        for column in [
            *parts,
            *self.roles.aliases,
            *(self.columns[label] for label, to in self._links.items() if not to),
        ]:
            column.literal = True  # A plain name would stand for whatever entity bears it.
        for column in columns:
            column.settle(columns, self.place)
        self._prose |= {c.label for c in columns if c.label in _BODIES and c.kind == TEXT}
        earlier = [table["type"] for table in self.place.given.details.get("tables", [])]
        own = labels.distinct([*earlier, self.type])[-1]
        self.prefix = self.place.given.namespace(own.replace(":", " "))
        self._corpus = bool(
            self.roles.key and not earlier and len(self._prose) == 1 and self._prose <= _BODIES
        )

    def entity(self, row: dict[str, Any], number: int, types: Iterable[str] = ()) -> Entity:
        """Give a row's entity. It has the first of its types in its name if nothing else names it."""
        key, names, others = self.roles
        types = list(types) or [self.type]
        parts = [self._texts(row, column) for column in names]
        name = " ".join(part[0] for part in parts if part)
        aliases = [text for part in parts for text in part[1:]]
        aliases += [text for column in others for text in self._texts(row, column)]
        identity = self._texts(row, key)[0] if key else name if self._keyed_by_name() else str(number)
        numbered = f"{types[0]} {identity}"
        if key and not identity.isdigit():
            aliases.append(identity)
            name = name or identity
        elif key and key.label != labels.BARE_KEY:
            # Beside a name, a bare number would be found in every question that counts something.
            aliases += [numbered, identity] if not name or identity[:-1].startswith("0") else [numbered]
        name = name or numbered
        aliases = [alias for alias in dict.fromkeys(aliases) if alias != name and not _is_prose(alias)]
        return Entity(name, f"{self.prefix}:{identity}", types, aliases)

    def state(self, entity: Entity, row: dict[str, Any], ids: dict[str, list[Entity]]) -> Iterator[object]:
        """Give a row's entity, facts and documents."""
        yield entity
        subject = Entity("", entity.id)
        for label, held in row.items():
            column = self.columns.get(label)
            if (column and self._is_name(column)) or label == labels.BARE_KEY:
                continue
            passages = []
            for cell in items(held):
                if type(cell) is Nested:
                    yield subject, label, ids[cell.table][cell.number - 1]
                    continue
                assert column
                if label in self._prose:
                    if _is_prose(cell) or column.wordy or label in _BODIES:
                        passages.append(str(cell))
                    # A `body` of a word or two, such as "sedan", is a value as well.
                    if _is_prose(cell) or (label in _BODIES and len(str(cell).split()) > 2):
                        continue
                yield subject, label, *_measured(column, column.convert(cell))
            if passages:
                yield Document(self._document(entity, label), "\n\n".join(passages), str(entity))

    def report(self, noun: str = "") -> None:
        """Say what was inferred."""
        key, names, aliases = self.roles
        columns = self.columns.values()
        groups = {
            "key": [key] if key else [],
            "name": names,
            "aliases": [column for column in aliases if column is not key],
            **{
                f"{kind}s": [c for c in columns if c.kind == kind and c is not key]
                for kind in (NUMBER, cells.DATE, cells.BOOLEAN)
            },
            "passages": [column for column in columns if column.label in self._prose],
        }
        listed = {
            role: sorted(column.label for column in held if column.label != labels.BARE_KEY)
            for role, held in groups.items()
        }
        listed["empty"] = sorted(
            label for label, used in self._labels.items() if not (used or label.startswith("column "))
        )
        parts = [
            f"{self.rows:,} {noun or 'row'}{'s' * (self.rows != 1)}{'' if noun else f' of type {self.type}'}",
            *(f"{role}: {_brief(held)}" for role, held in listed.items() if held),
        ]
        parts += [remark for c in columns if c not in names and (remark := c.remark(self.place.unit))]
        self.place.note(f"{'; '.join(parts)}.")

    def describe(self) -> None:
        """Store what `links` needs to know."""
        if self.rows == 1 and self._prose & _BODIES:
            return  # One document. Folders hold thousands, and each table is compared with every other.
        key, names, aliases = self.roles
        name = names[0] if len(names) == 1 and self._is_name(names[0]) else None
        handles = [c for c in (key, *aliases, name) if c and c.unique and not c.many]
        shapes = {c.label: shape for c in self.columns.values() if (shape := references.shape_of(c))}
        description = references.Description(
            self.place.label,
            str(self.place),
            self.type,
            self.prefix,
            name=name.label if name else None,
            handles=list(dict.fromkeys(column.label for column in handles)),
            shapes={label: shape for label, shape in shapes.items() if label not in self._prose},
            wanted=self._links,
        )
        self.place.given.details.setdefault("tables", []).append(asdict(description))

    def _column(self, wanted: str) -> Column:
        if (label := labels.find(wanted, self.columns)) is None:
            raise self.place.error(
                f"no column {wanted!r} has values. Those that do: {_brief(list(self.columns), 30)}. "
                'To set an option for one table of several, write table={"its name": {…}}.'
            )
        return self.columns[label]

    def _is_name(self, column: Column) -> bool:
        """Say whether a column is just the row's name, and so no fact about it."""
        code = (column.coded and "name" not in column.words) or not labels.ID_WORDS.isdisjoint(column.words)
        return self.roles.names == [column] and not code

    def _keyed_by_name(self) -> bool:
        names = self.roles.names
        return len(names) == 1 and names[0].unique and names[0].count == self.rows and not names[0].many

    def _document(self, entity: Entity, label: str) -> str:
        assert entity.id
        return entity.id.partition(":")[2] if self._corpus else f"{entity.id}/{label}"

    @staticmethod
    def _texts(row: dict[str, Any], column: Column) -> list[str]:
        held = items(row.get(column.label))
        return [str(column.convert(cell)) for cell in held if type(cell) is not Nested]


def _measured(column: Column, value: Value) -> tuple[Any, ...]:
    if column.kind == NUMBER and any(column.units) and not isinstance(value, Literal):
        return value, {"unit": min(column.units)}
    return (value,)


def _is_prose(cell: object) -> bool:
    # Text in scripts without spaces is prose too. A long URL or hash is not.
    return type(cell) is str and len(cell) > _PROSE and (" " in cell or not cell.isascii())


def _brief(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
