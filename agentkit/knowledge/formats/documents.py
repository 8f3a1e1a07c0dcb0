"""A text, Markdown, HTML, PDF or Word file as one Document."""

import os
import re
from collections.abc import Callable, Iterator

from agentkit.knowledge.formats import markup, pdf
from agentkit.knowledge.formats.input import Input
from agentkit.knowledge.records import Document

_MAX_TEXT = 200_000_000  # Bytes: the longest document that is stored, at four to a character.
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_TITLE_FIELD = re.compile(r"^title:(.+)", re.MULTILINE | re.IGNORECASE)
_OPENING_HEADING = re.compile(
    r"\s*+(?:#{1,6}[ \t]+(.+)|(?:[=*#]{3,}\n)?(.+)\n(?:=+|\*{4,}|#{4,})[ \t]*$)", re.MULTILINE
)


def read(given: Input) -> Iterator[Document]:
    """Give the file's text, under its own title, else its opening heading, else the file's name."""
    title, text = _EXTRACTORS.get(given.suffix, _plain)(given)
    if text.strip():
        yield Document(given.name, text, title.strip() or _opening_heading(text) or given.stem)
    elif given.details.get("in_folder"):
        given.notes.append(f"{given.name}: holds no text.")
    else:
        raise given.error("holds no text.")


def _opening_heading(text: str) -> str:
    found = _OPENING_HEADING.match(text)
    return (found[1] or found[2]).strip().removesuffix(" #") if found else ""


def _whole(given: Input) -> str:
    with given.open() as packed:
        if (size := packed.seek(0, os.SEEK_END)) > _MAX_TEXT:
            raise given.error(f"has {size:,} bytes; the limit for a document is {_MAX_TEXT:,}. Split it.")
    with given.text() as file:
        return file.read()


def _plain(given: Input) -> tuple[str, str]:
    text = _whole(given)
    if not (front := _FRONT_MATTER.match(text)):
        return "", text
    field = _TITLE_FIELD.search(front[1])
    return field[1].strip().strip("\"'") if field else _opening_heading(text[front.end() :]), text


def _html(given: Input) -> tuple[str, str]:
    return markup.extract(_whole(given), given)


def _word(given: Input) -> tuple[str, str]:
    import mammoth

    given.check_zip()
    try:
        with given.open() as file:
            converted = mammoth.convert_to_html(
                file,
                style_map="p[style-name='Title'] => h1:fresh",
                include_embedded_style_map=False,
                convert_image=lambda _: [],
            )
    except RecursionError:
        raise given.error("is nested too deeply.") from None
    except Exception as error:  # Mammoth has no error of its own: a damaged file raises whatever it meets.
        raise given.error(f"is damaged or not a Word document ({error}).") from error
    return markup.extract(converted.value, given)


_EXTRACTORS: dict[str, Callable[[Input], tuple[str, str]]] = {
    ".docx": _word,
    ".htm": _html,
    ".html": _html,
    ".pdf": pdf.extract,
}
