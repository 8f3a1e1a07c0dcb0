"""Questions with their answers: checking them, reading them from a file, and comparing answers."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from agentkit.errors import InputError
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.graph.findings import text_of
from agentkit.knowledge.graph.plan import typed
from agentkit.knowledge.reading.question import check
from agentkit.knowledge.search.words import fold


class Example(NamedTuple):
    """A question and all of its answers. None means that the knowledge should not answer it."""

    question: str
    answers: list[str]


def as_examples(given: object) -> list[Example]:
    """Take the path of a file, or pairs, or mappings with `question` and `answers`."""
    if isinstance(given, str | Path):
        return _read(Path(given).expanduser())
    if not isinstance(given, Iterable):
        raise InputError(f"Expected pairs of a question and its list of answers, not {given!r:.80}.")
    items = given.items() if isinstance(given, Mapping) else given
    return [_example(item, f"Example {number}") for number, item in enumerate(items, 1)]


def _read(path: Path) -> list[Example]:
    """Read JSON Lines: `{"question": "…", "answers": ["…"]}`."""
    if not path.is_file():
        raise InputError(f"There is no file of examples at {path}.")
    given, found = Input(path.name, path), []
    try:
        with given.text() as file:
            lines = list(file)
    except (OSError, UnicodeDecodeError) as error:
        raise given.error(f"cannot be read ({error}).") from error
    for number, line in enumerate(lines, 1):
        try:
            found += [_example(json.loads(line), f"{path.name}, line {number}")] if line.strip() else []
        except json.JSONDecodeError as error:
            raise given.error(f"{error.msg}. Each line must be one JSON object.", number) from None
    return found


def spelling(answer: object) -> str:
    """Give the form in which two answers are compared: without case or accents, and numbers to 6 digits."""
    value = typed(answer)
    fraction = isinstance(value, float) and not value.is_integer()
    return f"{value:.6g}" if fraction else " ".join(fold(text_of(value)).split())


def _example(item: object, place: str) -> Example:
    match item:
        case {"question": question, "answers": answers} | (question, answers):
            listed = answers if isinstance(answers, list | tuple | set | frozenset) else [answers]
            try:
                if any(answer is None or isinstance(answer, list | dict) for answer in listed):
                    raise InputError("Each answer must be a name or a value.")
                return Example(check(question), list(map(text_of, listed)))
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
    raise InputError(f"{place}: expected a question and its list of answers, not {item!r:.80}.")
