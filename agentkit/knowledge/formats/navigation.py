"""The parts of a web page that lead to its content and are not part of it."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

_DECLARED = "nav, [role=navigation], [role=search], [role=doc-toc]"
_NAMED = re.compile(
    r"(?<![a-z])(?:nav(?:bar|igation|header|footer)?|toc(?:tree)?|breadcrumbs?|pagination)(?![a-z])",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^\W\dA-Z]{3}(?:\.(?!\w)|。)")
_PERMALINKS = "¶§#🔗⚓↩\ufe0e\ufe0f\u200b \n"
_LABELS = 200  # Characters outside links in a navigation bar: the titles of the pages around this one.
_CONTENTS = 3  # Links into the page itself that make a list its table of contents.

_Survey = tuple[int, int, str]
"""A node's links, those of them that lead into the page, and its text outside links."""


def content(body: LexborNode) -> LexborNode:
    """Remove navigation bars, tables of contents and permalink marks, and give the node to read."""
    for node in reversed(body.css(_DECLARED)):
        node.decompose()
    for link in reversed(body.css('a[href^="#"]')):
        if not link.text().strip(_PERMALINKS):
            link.replace_with(" " if link.text().isspace() else "")
    for node in list(_bars(body)):
        node.decompose()
    main = body.css("main, [role=main]")
    # A page that has most of its words elsewhere has marked the wrong part.
    return main[0] if main and 2 * len(main[0].text().split()) > len(body.text().split()) else body


def _bars(body: LexborNode) -> Iterator[LexborNode]:
    """Find what is named as navigation and holds little but links, and lists of links into the page."""
    surveyed: dict[int, _Survey] = {}
    for node in reversed(body.css("div, ul, ol, dl, table")):
        named = _NAMED.search(f"{node.attributes.get('class')} {node.id}")
        if not named and (node.tag not in ("ul", "ol") or (node.parent and node.parent.tag == "li")):
            continue
        links, inward, rest = surveyed[node.mem_id] = _survey(node, surveyed)
        labels = named and links > 1 and len(rest) < _LABELS and not _SENTENCE.search(rest)
        if labels or (links == inward >= _CONTENTS and not rest):
            yield node


def _survey(root: LexborNode, surveyed: dict[int, _Survey]) -> _Survey:
    """Read a node until it proves to hold much text. What was surveyed inside it is not read again."""
    links, inward, rest, pending = 0, 0, "", [root]
    while pending and len(rest) < _LABELS:
        if inner := surveyed.get((node := pending.pop()).mem_id):
            links, inward, rest = links + inner[0], inward + inner[1], f"{inner[2]} {rest}".strip()
        elif node.tag == "-text":
            rest = " ".join([*(node.text_content or "").split(), rest]).strip()
        elif node.tag == "a" and (target := node.attributes.get("href")):
            links, inward = links + 1, inward + target.startswith("#")
        else:
            pending += node.iter(include_text=True)
    return links, inward, rest[:_LABELS]
