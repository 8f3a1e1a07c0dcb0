"""How strongly a column's name, and then its values, say that it refers to another table."""

from collections.abc import Collection
from enum import IntEnum
from functools import lru_cache

from agentkit.knowledge.formats.tables import labels
from agentkit.knowledge.formats.tables.labels import ID_WORDS
from agentkit.knowledge.formats.tables.references import CODE, SERIAL, Description

# Roles that a row of the same table fills, and those that any person does.
_SENIORS = frozenset(labels.words("manager supervisor boss reports"))
_OWN_KIND = _SENIORS | {
    *labels.words("parent child predecessor successor previous next father mother spouse")
}
_ROLES = _SENIORS | {*labels.words("mentor owner author assignee reviewer lead head rep by")}
_PEOPLE = frozenset(labels.words("person employee staff user member worker personnel"))
_GENERIC = ID_WORDS | {"name", "title"}


class Claim(IntEnum):
    """The grounds for a link, weakest first."""

    VALUES = 1  # Nothing but the codes themselves.
    ROLE = 2  # `manager_id`, `parent`.
    SAME_NAME = 3  # `sku` here and there.
    TYPE = 4  # `customer_id` and a table of customers.
    ASKED = 5


def are_alike(table: Description, other: Description) -> bool:
    """Say whether two tables are parts of one whole, or two owners' copies. Those are never linked."""
    same = table.shapes == other.shapes or table.handles[:1] == other.handles[:1]
    return table is not other and table.type == other.type and same


def claim(table: Description, column: str, target: Description, handle: str) -> Claim | None:
    """Say on what grounds a column may hold the values of a target's column, if on any."""
    if column in table.wanted:
        wanted = table.wanted[column] or ""
        names = [f"{name}{part}" for name in (target.label, target.type) for part in ("", f" {handle}")]
        named = wanted and (labels.find(wanted, names) or wanted == target.place)
        return Claim.ASKED if named and (table is not target or column != handle) else None
    own, shape = table is target, table.shapes[column]
    if column == table.name or (own and column == handle):
        return None
    grounds = _by_name(column, shape == SERIAL, target.type, handle, own)
    if grounds is None and shape == CODE == target.shapes.get(handle):
        grounds = Claim.VALUES
    # A column that identifies its own rows refers elsewhere only if its name says so.
    return None if column in table.handles and (own or grounds != Claim.TYPE) else grounds


def holds(grounds: Claim, keys: Collection[str], found: int) -> bool:
    """Say whether enough of a column's distinct values were found in the target."""
    if grounds == Claim.ASKED:
        return True
    if grounds > Claim.VALUES:
        return 2 * found >= len(keys) > 0  # Exports often lack some of the rows that are referred to.
    # Half of all pairs of letters are some country's code, and a fifth of all triples some airport's.
    shortest = min(map(len, keys), default=0)
    telling = (
        len(keys) >= 3 and shortest >= 3 if any(map(str.isalpha, keys)) else len(keys) > 1 or shortest >= 4
    )
    return telling and found >= 0.9 * len(keys)


@lru_cache(maxsize=65_536)
def _by_name(column: str, serial: bool, kind: str, handle: str, own: bool) -> Claim | None:
    words, theirs, noun = labels.words(column), labels.words(handle), (labels.words(kind) or ("",))[-1]
    if len(words) == 1 and words[0].endswith("id") and words[0][:-2] in (noun, *_ROLES, *_OWN_KIND):
        words = (words[0][:-2], "id")
    stem = [word for word in words if word not in ID_WORDS and (word == noun or word not in theirs)]
    marked = bool(words) and (words[-1] in ID_WORDS or words[0] in ("id", "fk"))
    # An integer is a count or a measure (`orders`, `price_per_product`) unless its name leaves no doubt.
    plain = not serial or marked
    if stem and not own:
        last = stem[-1]
        if (labels.singular(last) == noun and plain) or words == labels.words(kind):
            return Claim.TYPE
        if marked and len(last) >= 3 and noun.startswith(last):
            return Claim.TYPE
    if theirs and words[-len(theirs) :] == theirs and not _GENERIC.issuperset(theirs):
        return Claim.SAME_NAME
    if own and stem and marked and stem[-1] == noun and len(stem) > 1:
        return Claim.ROLE
    stem = [word for word in stem if word not in ("to", "of", noun)]
    roles = (_OWN_KIND if own else frozenset()) | (_ROLES if noun in _PEOPLE else frozenset())
    doubtful = serial and not marked and (words == ("reports",) or words[-1:] in (("lead",), ("head",)))
    # Any doer may be a person (`reporter_id`), unless a table of that name claims the column.
    doer = marked and noun in _PEOPLE and bool(stem) and stem[-1].endswith(("er", "or", "ee", "ist"))
    return Claim.ROLE if stem and (stem[-1] in roles or doer) and not doubtful else None
