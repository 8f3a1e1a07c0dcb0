"""Which columns identify a row, name it and give it other names."""

from collections.abc import Sequence
from typing import NamedTuple

from agentkit.knowledge.formats.tables import labels
from agentkit.knowledge.formats.tables.cells import TEXT
from agentkit.knowledge.formats.tables.columns import Column
from agentkit.knowledge.formats.tables.labels import ID_WORDS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each is a column's words, joined, less those of the table's type.
_NAMES = _set(
    "name fullname displayname commonname nom nombre nome naam namn имя название 名称 姓名 名字 名前"
)
_FIRST, _LAST = (
    _set("firstname namefirst givenname forename first"),
    _set("lastname namelast familyname surname last"),
)
_TITLES = _set("title label headline subject titel titre título 标题")
_KEYS = ("id", "uuid", "guid", "key", "pk", "code", "sku", "number", "no", "nr", "ref")
_OTHER_NAMES = _set("alias aliases aka nickname synonyms shortname officialname othernames originaltitle")
_CODES = _set(
    "sku isbn issn ean upc gtin vin doi iso iata icao "
    "symbol ticker abbreviation abbr acronym email username login slug"
)
_DESCRIPTIONS = _set("desc description")
_ENOUGH = 20  # Rows. With fewer, a column of codes may be unique by chance.


class Roles(NamedTuple):
    """A key, the columns that together are the name, and those that give aliases."""

    key: Column | None
    names: list[Column]
    aliases: list[Column]


def assign(columns: Sequence[Column], rows: int, kind: str, key: Column | None, name: Column | None) -> Roles:
    """Infer the roles that are not given, for a table of `rows` things of one `kind`."""
    own = set(labels.words(kind))
    short = [column for column in columns if not column.wordy or _rest(column, own) in _NAMES | _TITLES]
    single = [column for column in short if not column.many]
    keys = [c for c in single if c.count == rows and c.unique and (c.whole or c.kind == TEXT)]
    names = [name] if name else _names(short, own)
    key = key or _key(keys, own, bool(names), columns[0] if columns else None)
    if key:
        own |= set(key.words) - ID_WORDS  # In staff.csv, employee_id makes employee_name the row's name.
    codes = [column for column in single if column not in names and _is_code(column, own)]
    names = names or _names(short, own)
    if not names and keys and key is not keys[0] is columns[0] and keys[0].kind == TEXT:
        names = [] if keys[0].label in ("source", "from") else keys[:1]  # Those name an edge's end.
    if not names and key and (key.kind != TEXT or key.label == labels.BARE_KEY):
        names = [
            column
            for column in codes
            if column is not key and _rest(column, own) in ("code", "symbol", "username", "login")
        ][:1]
    named = bool(names) and not names[0].coded
    aliases = [
        column
        for column in short
        if column not in names
        and (
            column in codes
            or _rest(column, own) in _OTHER_NAMES
            or (not named and column.nearly_unique and _rest(column, own) in _DESCRIPTIONS)
        )
    ]
    return Roles(key, names, aliases)


def _rest(column: Column, own: set[str]) -> str:
    """Give a column's words, joined, without those that only repeat what the table holds."""
    text = "".join(word for word in column.words if word not in own)
    glued = (text.removeprefix(word) for word in sorted(own) if text.startswith(word))  # As in `userid`.
    return next(glued, text) if len(column.words) == 1 else text


def _names(columns: list[Column], own: set[str]) -> list[Column]:
    def first(wanted: frozenset[str]) -> list[Column]:
        return [column for column in columns if _rest(column, own) in wanted][:1]

    parts = first(_FIRST) + first(_LAST)
    whole = first(_NAMES)
    namesake = [c for c in columns if c.words and c.kind == TEXT and not _rest(c, own)][:1]
    return whole or (parts if len(parts) == 2 else []) or first(_TITLES) or namesake or parts


def _key(candidates: list[Column], own: set[str], named: bool, first: Column | None) -> Column | None:
    for wanted in _KEYS:
        for column in candidates:
            if _rest(column, own) == wanted:
                return column
    # An id under another name, unless it is another table's and unique by chance.
    ids = [column for column in candidates if column.words[-1:] == ("id",)]
    if first in ids or (named and ids):
        return ids[0]
    return next((column for column in candidates if _is_code(column, own) and not named), None)


def _is_code(column: Column, own: set[str]) -> bool:
    if not column.nearly_unique or not (column.kind == TEXT or column.whole):
        return False
    rest = {word.rstrip("0123456789") for word in column.words if word not in own} - {""}
    if rest and rest <= _CODES | {"code", "alpha"}:
        return True
    identifies = bool(rest & ID_WORDS)
    return (
        column.coded
        and column.unique
        and column.count >= _ENOUGH
        and not identifies
        and column.length <= 16 * column.count
    )
