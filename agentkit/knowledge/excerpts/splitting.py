"""Text as sections of sentences. Joined again, the pieces are exactly the text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple
from unicodedata import category

from agentkit.knowledge.store.outline import TABLE_RULE

# A fence that is never closed runs to the end, as in Markdown.
CODE = re.compile(r"(`{3,}+|~{3,}+)(?s:.*?)(?:\1|\Z)")

_SENTENCE_END = re.compile(  # The first class lets the search skip ahead.
    r"""[.!?。！？।؟။។\n](?:(?<=[.!?])["'”’)\]]?(?:\s++(?![a-z])|(?:\\n)++)"""
    r"|(?<=[。！？।؟။។])[”」]?\s*|(?<=\n)(?:\s*+(?![a-z])|\s*\n|(?=[^\n|\t]{0,200}+[|\t])))"
)
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u3400-\u9fff"  # Thai to Chinese.
# In these scripts a space ends a clause, unless it sets off a number or a short name.
_CLAUSE_END = re.compile(f"[{UNSPACED}][^\\s{UNSPACED}]{{0,12}}+ ++(?=[{UNSPACED}]{{8}})")
_ROW = re.compile(r"^[ \t]*\|.*", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} [^\n]{0,120}[^\s.]\s*")
_SHORT_FORM = re.compile(
    r"(?:\b(?:[^\W\d]|[A-Z][a-z]|Mrs|Prof|Gen|Col|Rev|Inc|Ltd|Bros|Vol|Fig|vs|ca)|^\d+)\Z"
)
# A blank line, a line that ends a sentence or precedes an id, and the joints of a JSON list.
_SECTION_END = re.compile(r"""\n(?:\s*\n|(?=\[\w+\] )|(?<=[.!?。"”…]\n))|\}, ?(?=\{)|\.", ?(?="(?!\w+":))""")
_FIRST_LINE = re.compile(r"[^\n]{1,120}\n(?=\s*\S)")
_LABEL = re.compile(r"(?:\[\w+\] )?(?:[^\n:：]{1,100}(?:: |：))?")
_LONGEST = 700  # Characters. Under one Wikipedia sentence in a thousand is longer.
_WINDOW = 200  # What a longer run, such as a log or minified JSON, is cut into.
_JOINTS = ("\n\n", "\n", "},", ". ", "。", "; ", ", ", "，", " ", ",")  # A bare comma may be in a number.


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
    ends = [
        end.end()
        for end in _SENTENCE_END.finditer(text)
        if end[0][0] != "." or "\n" in end[0] or not _SHORT_FORM.search(text, end.start() - 4, end.start())
    ]
    if not text.isascii():
        ends = sorted([*ends, *(end.end() for end in _CLAUSE_END.finditer(text))])
    if "|" in text:
        ends = _outside(ends, _ROW.finditer(text))
    return [window for sentence in _cut(text, ends) for window in _windows(sentence)]


def listing(text: str) -> list[Section]:
    """Split the content of a code block into whole lines."""
    return [Section("", "", [window for line in text.splitlines(True) for window in _windows(line)])]


def unfenced(block: re.Match[str]) -> str:
    """Give what lies between the fences of a `CODE` block."""
    return re.sub(r"\A[\w+-]*[ \t\r]*\n", "", block[0][len(block[1]) :].removesuffix(block[1]))


def leads(texts: Sequence[str]) -> dict[int, tuple[int, ...]]:
    """Give, for each sentence under a heading or a table's header, the places of those."""
    found: dict[int, tuple[int, ...]] = {}
    heading: tuple[int, ...] = ()
    header: tuple[int, ...] = ()
    for n, text in enumerate(texts):
        if text[0] == "#" and _HEADING.fullmatch(text):
            heading, header = (n,), ()
        elif text[0] in "|+-=:" and TABLE_RULE.fullmatch(text):
            header = header or (n - 1,) * (n > 0 and "|" in texts[n - 1])
        elif heading or header:
            ruled = n + 1 < len(texts) and TABLE_RULE.fullmatch(texts[n + 1]) and "+" not in texts[n + 1]
            header = header if "|" in text and not ruled else ()
            found[n] = heading + header
    return found


def unheaded(section: Section) -> Section:
    """Drop the headings that open a section, if its label says them already."""
    label, title, own, _ = section
    names = title.casefold().split(": ")
    while len(own) > 1 and label and own[0][0] == "#" and own[0].strip("# \n").casefold() in names:
        own = own[1:]
    return section._replace(sentences=own)


def windows(sentence: str, size: int) -> list[str]:
    """Cut a sentence at its most natural joints, into parts of at most some characters. Code stays whole."""
    return _cut(sentence, _joints(sentence, size))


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
        places = _outside(places, CODE.finditer(text))
    return [text[start:end] for start, end in pairwise([0, *places, len(text)]) if start < end]


def _outside(places: Iterable[int], spans: Iterable[re.Match[str]]) -> list[int]:
    edges = [edge for span in spans for edge in (span.start() + 1, span.end())]
    return [at for at in places if bisect_right(edges, at) % 2 == 0]


def _windows(sentence: str) -> list[str]:
    return [sentence] if len(sentence) <= _LONGEST else windows(sentence, _WINDOW)


def _joints(text: str, size: int) -> Iterator[int]:
    start = 0
    while len(text) - start > size:
        found = (at + len(j) for j in _JOINTS if (at := text.rfind(j, start + size // 4, start + size)) >= 0)
        # With no joint, at least a letter keeps its vowel and tone marks.
        letters = (at for at in range(start + size, start, -1) if category(text[at])[0] != "M")
        yield (start := next(chain(found, letters), start + size))
