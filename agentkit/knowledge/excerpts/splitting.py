"""Text as sections of sentences. Joined again, the pieces are exactly the text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

# A fence that is never closed runs to the end, as in Markdown.
CODE = re.compile(r"(`{3,}+|~{3,}+)(?s:.*?)(?:\1|\Z)")

_SENTENCE_END = re.compile(  # The first class lets the search skip ahead.
    r"""[.!?。！？।؟\n](?:(?<=[.!?])["'”’)\]]?(?:\s++(?![a-z])|(?:\\n)++)"""
    r"|(?<=[。！？।؟])[”」]?\s*|(?<=\n)\s*+(?![a-z]))"
)
_SHORT_FORM = re.compile(
    r"(?:\b(?:[^\W\d]|[A-Z][a-z]|Mrs|Prof|Gen|Col|Rev|Inc|Ltd|Bros|Vol|Fig|vs|ca)|^\d+)\Z"
)
# A blank line, a line that ends a sentence or precedes an id, and the joints of a JSON list.
_SECTION_END = re.compile(r"""\n(?:\s*\n|(?=\[\w+\] )|(?<=[.!?。"”…]\n))|\}, ?(?=\{)|\.", ?(?="(?!\w+":))""")
_FIRST_LINE = re.compile(r"[^\n]{1,120}\n(?=\s*\S)")
_LABEL = re.compile(r"(?:\[\w+\] )?(?:[^\n:：]{1,100}(?:: |：))?")
_LONGEST = 700  # Characters. Under one Wikipedia sentence in a thousand is longer.
_WINDOW = 200  # What a longer run, such as a log or minified JSON, is cut into.
_JOINTS = ("\n\n", "\n", "},", ". ", "。", "; ", ", ", "，", ",", " ")


class Section(NamedTuple):
    """Sentences on one subject. The `label` goes before whichever of them are kept."""

    label: str
    title: str
    sentences: list[str]
    score: float = 0.0  # What search made of it, as a share of the best score.


def sections(text: str) -> list[Section]:
    """Split plain text into paragraphs, each labelled with its heading or table header if it has one."""
    found, heading = [], ""
    for paragraph in _cut(text, (end.end() for end in _SECTION_END.finditer(text))):
        paragraph, heading = heading + paragraph, ""
        lines = "\n" in paragraph.rstrip()
        if paragraph.startswith("#") and not lines:
            heading = paragraph
            continue
        start = (_FIRST_LINE if lines else _LABEL).match(paragraph)
        label = start[0] if start and not CODE.search(start[0]) and start.end() < len(paragraph) else ""
        found.append(Section(label, label.split("] ")[-1], sentences(paragraph[len(label) :])))
    return [*found, Section("", "", [heading])] if heading else found


def sentences(text: str) -> list[str]:
    """Split text into sentences, lines and whole code blocks, each with the space that follows it."""
    ends = (
        end.end()
        for end in _SENTENCE_END.finditer(text)
        if end[0][0] != "." or "\n" in end[0] or not _SHORT_FORM.search(text, end.start() - 4, end.start())
    )
    return [window for sentence in _cut(text, ends) for window in _windows(sentence)]


def blocks(text: str) -> list[str]:
    """Split a huge text quickly, into about ten windows at a time."""
    return _cut(text, _joints(text, 10 * _WINDOW))


def asking(question: str) -> list[str]:
    """Give the parts of a question that ask. A long one holds a document too, between them."""
    if len(question) <= 2 * _LONGEST:
        return [question]
    prose = CODE.sub("\n\n", question).strip()
    first, last = sentences(prose[:_LONGEST].partition("\n")[0])[:1], sentences(prose[-_LONGEST:])
    marked = [at for at, sentence in enumerate(last) if sentence.rstrip().endswith(("?", "？"))]
    parts = last[marked[-1] :] if marked else first if "?" in "".join(first) else [*first, *last[-1:]]
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def _cut(text: str, places: Iterable[int]) -> list[str]:
    if "```" in text or "~~~" in text:
        edges = [edge for block in CODE.finditer(text) for edge in (block.start() + 1, block.end())]
        places = (at for at in places if bisect_right(edges, at) % 2 == 0)
    return [text[start:end] for start, end in pairwise([0, *places, len(text)]) if start < end]


def _windows(sentence: str) -> list[str]:
    return [sentence] if len(sentence) <= _LONGEST else _cut(sentence, _joints(sentence, _WINDOW))


def _joints(text: str, size: int) -> Iterator[int]:
    start = 0
    while len(text) - start > size:
        found = (at + len(j) for j in _JOINTS if (at := text.rfind(j, start + size // 4, start + size)) >= 0)
        yield (start := next(found, start + size))
