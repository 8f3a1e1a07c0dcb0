"""The names of tables and columns, as relations, types and words."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import count

import inflection

ID_WORDS = frozenset(
    ["id", "ids", "key", "keys", "uuid", "guid", "pk", "fk", "ref", "no", "nr", "number", "code", "codes"]
)
"""Words that say a column identifies something."""

BARE_KEY = ":id"
"""The label of a node file's key when its header gives it no name. It is no fact about the node."""

_WORD = re.compile(r"[^\W_]+")
_CAMEL = re.compile(r"[a-z][A-Z]")
_FILING = re.compile(r"v?\d+|q\d|all|copy|data|dim|dump|export|final|latest|list|sheet\d*|table|tbl")


@lru_cache(maxsize=4096)
def words(label: str) -> tuple[str, ...]:
    """Give the words of `first_name`, `firstName` or `First Name`."""
    return tuple(_WORD.findall(inflection.underscore(label.replace("IDs", "Ids"))))


@lru_cache(maxsize=4096)
def singular(word: str) -> str:
    """Give an English noun's singular."""
    if word.endswith(("us", "a")) or len(word) < 3:
        return word  # The library's Latin rules would spoil campus and pasta.
    return (
        word[:-1]
        if word.endswith(("ives", "aves")) and word[-5:] != "eaves"
        else str(inflection.singularize(word))
    )


def type_of(table: str) -> str:
    """Say what one row of a table is: `Order_Items_2024` holds an `order item`."""
    *first, last = [word for word in words(table) if not _FILING.fullmatch(word)] or ["row"]
    return " ".join([*first, singular(last)])


def relation_of(header: str) -> str:
    """Give a column's relation. Case is dropped, except where it parts the words of `firstName`."""
    label = " ".join(header.split())
    return label if _CAMEL.search(label) else label.lower()


def distinct(labels: Iterable[str]) -> list[str]:
    """Number the labels that repeat, so that no column hides another."""
    found: dict[str, None] = {}
    for label in labels:
        choices = (f"{label} {number}" if number > 1 else label for number in count(1))
        found[next(choice for choice in choices if choice not in found)] = None
    return list(found)


def find(wanted: str, labels: Iterable[str]) -> str | None:
    """Give the label that a user means, in whatever case they typed it."""
    alike = [label for label in labels if words(label) == words(wanted) or label.lower() == wanted.lower()]
    return next((label for label in alike if label == relation_of(wanted)), next(iter(alike), None))
