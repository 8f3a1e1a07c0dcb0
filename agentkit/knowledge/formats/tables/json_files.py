"""Records from JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from agentkit.knowledge.formats.input import MAX_DEPTH, Input
from agentkit.knowledge.formats.tables import labels, nesting

_WRAPPERS = frozenset(["row", "item", "record", "result", "entry", "value"])


def load(given: Input) -> Any:
    """Parse a file that holds one value."""
    with given.text() as file:
        return _parse(file.read(), given, None)


def lines(given: Input) -> Iterator[tuple[int, Any]]:
    """Parse a file that holds a value on each line."""
    with given.text() as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield number, _parse(line, given, number)


def is_lines(given: Input) -> bool:
    """Say whether a `.json` file is JSON Lines: its first line is a whole object, and more follow."""
    with given.text() as file:
        filled = filter(str.strip, iter(lambda: file.readline(2**20), ""))
        first, second = next(filled, ""), next(filled, "")
    return first.startswith("{") and first.rstrip().endswith("}") and second.startswith("{")


def is_linked_data(data: Any) -> bool:
    """Say whether this is JSON-LD."""
    first = data[0] if isinstance(data, list) and data else data
    return isinstance(first, dict) and bool(first.keys() & {"@context", "@graph", "@id"})


def tables(data: Any, name: str) -> dict[str, list[Any]]:
    """Find the lists of records in a document, each under its table's name."""
    if not isinstance(data, dict):
        return {name: data if isinstance(data, list) else [data]}
    if nesting.is_entity(data):
        return {name: [data]}
    if len(data) > 1 and all(isinstance(value, dict) for value in data.values()):
        first, *others = data.values()
        if all(first.keys() & other.keys() for other in others):  # Records by key, and not sections.
            field = "key" if any("id" in value for value in data.values()) else "id"
            return {name: [{field: key} | value for key, value in data.items()]}
    found = {
        key: value
        for key, value in data.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    rest = {key: value for key, value in data.items() if key not in found}
    if len(found) == 1 and labels.type_of(*found) in _WRAPPERS:
        found = {name: found.popitem()[1]}
    return found | ({f"{name} file" if found else name: [rest]} if rest else {})


def _parse(text: str, given: Input, line: int | None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise given.error(
            f"is not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}.",
            line or error.lineno,
        ) from error
    except RecursionError:
        raise given.error(f"is nested more than {MAX_DEPTH} levels deep.", line) from None
    except ValueError as error:
        raise given.error(f"{error}.", line) from error


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r:.60} twice. Put the values in a list")
    return found
