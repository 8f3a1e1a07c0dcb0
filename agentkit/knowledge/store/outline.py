"""The structure of a text: its headings, defined terms, paragraphs, table rows, code blocks and pages."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_LINE = re.compile(r"[^\n\f]*[\n\f]|[^\n\f]+")
_FRONT_MATTER = re.compile(r"---[ \t\r]*\n[\w-]+:[^\f]{0,5000}?\n(?:---|\.\.\.)[ \t\r]*\n")
_HASHES = re.compile(r"(#{1,6})[ \t]+(?!\|)(.+)")
_RULE = re.compile(r"""([-=~^"'`#*+:._])\1++""")
_FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}+")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s")
_DEFINITION = re.compile(r" *: +(?=\S)")
_NAMED_CELLS = re.compile(r"[^:;]{1,80}: .*?; [^:;]{1,80}: ")  # How the HTML reader writes a row.
# The line under a table's header, in Markdown or as reStructuredText and database shells draw it.
TABLE_RULE = re.compile(r"(?=[^|+]*+[|+])(?=[^-=]*+[-=])[-=|+: \t]{3,}+\s*+")
_TERM = 100  # The level of a defined term, plus its indent: it lies below any heading.
_LONGEST_HEADING = 300  # Characters. A longer line is a paragraph with the wrong style.

Kind = Literal["heading", "prose", "row", "code"]


class Block(NamedTuple):
    """A stretch of text that runs to the start of the next block."""

    start: int
    kind: Kind
    spaced: bool  # Whether a blank line comes before it.
    headings: tuple[str, ...]
    page: int
    columns: str = ""  # The header of the table that it lies in the body of.


def outline(text: str) -> Iterator[Block]:
    """Give the blocks of Markdown, reStructuredText or plain text. The first starts at 0."""
    lines = [*_LINE.findall(text), "", ""]
    front = _FRONT_MATTER.match(text)
    skip = front[0].count("\n") - 1 if front else 0
    sections: dict[int, str] = {}  # By level.
    styles: list[str] = []
    last: Kind | None = None
    fence, columns, at, page, spaced, turned = "", "", 0, 1, True, True
    for number, line in enumerate(lines):
        kind: Kind | None = None
        defining = _DEFINITION.match(line)
        bare = line[defining.end() if defining else 0 :].strip()
        depth = _TERM + (defining.end() if defining else len(line) - len(line.lstrip()))
        if bare and not fence and depth <= max(sections, default=0):  # A definition ends with its indent.
            sections, spaced = _above(sections, depth), True
        if not bare:
            pass
        elif front and not number:
            kind = "code"
        elif number <= skip and number:
            pass
        elif fence:
            kind = "code" if turned else None
            fence = "" if bare.startswith(fence) and not bare.strip(fence[0]) else fence
        elif heading := _hashed(lines, number) or (
            (spaced or last == "heading") and _underlined(lines, number, styles)
        ):
            level, name, length = heading
            kind, sections, skip = "heading", _above(sections, level) | {level: name}, number + length - 1
        elif (opening := _FENCE.match(bare)) and (bare[0] == "`" or lines[number + 1].strip()):
            kind, fence = "code", opening[0]
        elif (spaced or defining) and len(bare) <= _LONGEST_HEADING and _DEFINITION.match(lines[number + 1]):
            kind, sections = "heading", sections | {depth: " ".join(bare.split())}
        elif (
            "|" in bare
            or "\t" in bare
            or _NAMED_CELLS.match(bare)
            or (columns and TABLE_RULE.fullmatch(bare))
        ):
            kind = "row"
        elif spaced or last != "prose" or _ITEM.match(bare):
            kind = "prose"
        if kind != "row" and line != "\f":
            columns = ""
        if kind:
            yield Block(at if last else 0, kind, spaced, tuple(sections.values()), page, columns)
            last, turned = kind, False
        if kind == "row" and not columns and "|" in bare and TABLE_RULE.fullmatch(lines[number + 1]):
            columns = " ".join(bare.strip("|").split())
        at += len(line)
        spaced = not bare
        if line.endswith("\f"):
            page, spaced, turned = page + 1, True, True


def _above(sections: dict[int, str], level: int) -> dict[int, str]:
    return {outer: name for outer, name in sections.items() if outer < level}


def _hashed(lines: list[str], number: int) -> tuple[int, str, int] | None:
    """Give the level, name and number of lines of a heading such as `## Name`."""
    line = lines[number]
    if line[0] != "#" or len(line) > _LONGEST_HEADING or not (found := _HASHES.match(line.rstrip())):
        return None
    if line[1] != "#" and any(lines[near][:2] in ("# ", "#\n") for near in (number - 1, number + 1)):
        return None  # Several such lines together are a comment.
    name = " ".join(found[2].split())
    return len(found[1]), name.rstrip("#").rstrip() if name.rstrip("#").endswith(" ") else name, 1


def _underlined(lines: list[str], number: int, styles: list[str]) -> tuple[int, str, int] | None:
    """Do the same for an underlined heading. Each new style of line is a level below the last."""
    first = lines[number].rstrip()
    over = bool(_RULE.fullmatch(first)) and first[0] != "`"
    name, rule = lines[number + over].strip(), lines[number + over + 1].rstrip()
    if not _RULE.fullmatch(rule) or len(name) > _LONGEST_HEADING or not any(map(str.isalnum, name)):
        return None
    if (rule != first) if over else (first[0].isspace() or _FENCE.match(name)):
        return None
    markdown = not over and rule[0] in "=-" and len(rule) > 2
    if not markdown and (len(rule) < len(name) or rule in ("```", "~~~")):
        return None
    if (style := rule[0] * (1 + over)) not in styles:
        styles += ["=", "-"] if style == "-" and not styles else [style]  # In Markdown, dashes are level 2.
    return styles.index(style) + 1, " ".join(name.split()), 2 + over
