"""HTML as the text that a reader sees, with Markdown's headings and lists, and a line for each table row."""

import re
from collections import Counter
from collections.abc import Iterator
from textwrap import indent

from selectolax.lexbor import LexborHTMLParser, LexborNode

from agentkit.knowledge.formats import navigation
from agentkit.knowledge.formats.input import MAX_DEPTH, Input

_UNSEEN = "script, style, template, noscript, svg, iframe, [hidden]"
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "main", "ol", "option", "p"),
    *("section", "summary", "table", "td", "th", "tr", "ul"),
}
# Tags that HTML lets authors leave open without nesting what follows.
_SELF_ENDING = {
    *("a", "area", "base", "br", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta"),
    *("option", "p", "param", "source", "tbody", "td", "th", "tr", "track", "wbr"),
}
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)[^<>]*+>")
_HASHES = re.compile(r"^(?=#+\s)", re.MULTILINE)
_MAX_OPEN = 5_000  # Unclosed tags. Parsing is quadratic in them, and takes 25 ms at this many.
_MAX_SPAN = 100  # Columns or rows that one cell is repeated over.


def extract(html: str, given: Input) -> tuple[str, str]:
    """Give a page's title and text."""
    _check_open_tags(html, given)
    page = LexborHTMLParser(html)
    title = page.css_first("head > title")
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    text = _text(navigation.content(page.body), given, 0) if page.body else ""
    return " ".join(title.text().split()) if title else "", text


def _check_open_tags(html: str, given: Input) -> None:
    unclosed: Counter[str] = Counter()
    total = 0
    for found in _TAG.finditer(html):
        tag = found[2].lower()
        if tag in _SELF_ENDING or (found[0].endswith("/>") and tag not in _BLOCKS):
            continue
        step = -min(1, unclosed[tag]) if found[1] else 1
        unclosed[tag] += step
        if (total := total + step) > _MAX_OPEN:
            line = html.count("\n", 0, found.start()) + 1
            raise given.error(f"tags are nested past the limit of {_MAX_OPEN:,}.", line)


def _text(root: LexborNode, given: Input, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise given.error(f"headings, definitions and tables are nested past the limit of {MAX_DEPTH}.")
    blocks: list[str] = []
    words: list[str] = []
    bullet = ""

    def end_block() -> None:
        nonlocal bullet
        lines = [" ".join(line.split()) for line in "".join(words).split("\n")]
        words.clear()
        if block := "\n".join(filter(None, lines)):
            blocks.append(bullet + not_headings(block))
            bullet = ""

    # None marks where a block ends. A stack, since sloppy pages nest deeper than Python recurses.
    pending: list[LexborNode | None] = [None, *_children(root)]
    while pending:
        node = pending.pop()
        if node is None:
            end_block()
        elif (tag := node.tag) == "-text":
            words.append((node.text_content or "").replace("\n", " "))
        elif tag == "br":
            words.append("\n")
        elif tag in _HEADINGS:
            end_block()
            if heading := _line(node, given, depth):
                blocks.append(f"{_HEADINGS[tag]} {heading}")
        elif tag == "pre":
            end_block()
            # The fence keeps a shell comment from passing for a heading.
            code = node.text().strip("\n")
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("```+", code))])
            blocks.append(f"{fence}\n{code}\n{fence}")
        elif tag == "dl" and _is_glossary(node):
            end_block()
            blocks += _definitions(node, given, depth)
        elif tag == "table" and not node.css_first("table table, h1, h2, h3, pre"):  # Else it is page layout.
            end_block()
            blocks.append("\n".join(_rows(node, given, depth)))
        else:
            if tag in _BLOCKS or tag == "li":
                end_block()
                pending.append(None)
                bullet = "- " if tag == "li" else bullet
            pending += _children(node)
    return "\n\n".join(filter(None, blocks))


def not_headings(text: str) -> str:
    """Indent the lines that would pass for Markdown headings."""
    return _HASHES.sub(" ", text)


def _is_glossary(node: LexborNode) -> bool:
    """Say whether a `dl` holds terms and definitions only, and is not page layout."""
    parts = {part.tag for part in node.iter(include_text=True) if part.tag != "-text" or part.text().strip()}
    return parts - {"-comment"} == {"dt", "dd"} and not node.css_first("h1, h2")


def _definitions(glossary: LexborNode, given: Input, depth: int) -> Iterator[str]:
    """Give each term above its indented definition, as Pandoc's Markdown has them."""
    terms: list[str] = []
    for node in glossary.iter():
        if node.tag == "dt":
            terms.append(_line(node, given, depth))
        elif text := _text(node, given, depth + 1):
            text, term = indent(text, "    "), ", ".join(filter(None, terms))
            yield f"{not_headings(term)}\n:{text[1:]}" if term else text
            terms = []
        elif terms:
            yield ", ".join(terms)
            terms = []
    yield ", ".join(terms)


def _children(node: LexborNode) -> list[LexborNode]:
    return [*node.iter(include_text=True)][::-1]


def _line(node: LexborNode, given: Input, depth: int) -> str:
    return " ".join(_text(node, given, depth + 1).split())


def _rows(table: LexborNode, given: Input, depth: int) -> Iterator[str]:
    """Give each row. Under a header, each cell names its column, so a row makes sense in any passage."""
    if caption := table.css_first("caption"):
        yield _line(caption, given, depth)
    header: dict[int, str] = {}
    used = False
    above: dict[int, tuple[str, int]] = {}  # By column, a cell that reaches down, and its last row.
    for number, row in enumerate(table.css("tr")):
        own = [cell for cell in row.iter() if cell.tag in ("td", "th")]
        texts = {column: text for column, (text, last) in above.items() if last >= number}
        heads = len(own) > 1 and all(cell.tag == "th" for cell in own)
        column = 0
        for cell in own:
            text = _line(cell, given, depth)
            for offset in range(_span(cell, "colspan")):
                while column in texts:
                    column += 1
                texts[column] = text if heads or not offset else ""
                above[column] = texts[column], number + _span(cell, "rowspan") - 1
        cells = sorted(texts.items())
        if heads:
            upper = {} if used else header  # Stacked header rows name a column together.
            header = {n: " ".join(dict.fromkeys([upper.get(n, ""), text])).strip() for n, text in cells}
            used = False
        elif header:
            used = True
            yield "; ".join(f"{header[n]}: {text}" if header.get(n) else text for n, text in cells if text)
        elif any(texts.values()):
            yield " | ".join(text for _, text in cells)
    if header and not used:
        yield " | ".join(header.values())


def _span(cell: LexborNode, attribute: str) -> int:
    text = (cell.attributes.get(attribute) or "")[:9]
    return min(max(int(text), 1), _MAX_SPAN) if text.isdecimal() else 1
