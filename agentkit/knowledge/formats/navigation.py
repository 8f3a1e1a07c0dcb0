"""The parts of a web page that lead to its content and are not part of it."""

import re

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


def content(body: LexborNode) -> LexborNode:
    """Remove navigation bars, tables of contents and permalink marks, and give the node to read."""
    for node in reversed(body.css(_DECLARED)):
        node.decompose()
    for link in reversed(body.css('a[href^="#"]')):
        if not link.text().strip(_PERMALINKS):
            link.replace_with(" " if link.text().isspace() else "")
    for node in reversed([node for node in body.css("div, ul, ol, dl, table") if _leads_elsewhere(node)]):
        node.decompose()
    main = body.css("main, [role=main]")
    # A page that has most of its words elsewhere has marked the wrong part.
    return main[0] if main and 2 * len(main[0].text().split()) > len(body.text().split()) else body


def _leads_elsewhere(node: LexborNode) -> bool:
    if _NAMED.search(f"{node.attributes.get('class')} {node.id}"):
        rest = _unlinked(node)
        return len(node.css("a[href]")) > 1 and len(rest) < _LABELS and not _SENTENCE.search(rest)
    if node.tag not in ("ul", "ol") or (node.parent and node.parent.tag == "li"):
        return False
    return len(node.css('a[href^="#"]')) >= max(_CONTENTS, len(node.css("a"))) and not _unlinked(node)


def _unlinked(root: LexborNode) -> str:
    """Give the text outside links, as far as is needed to tell that there is much of it."""
    text, pending = "", [root]
    while pending and len(text) < _LABELS:
        if (node := pending.pop()).tag == "-text":
            text = " ".join([*(node.text_content or "").split(), text]).strip()
        elif node.tag != "a":
            pending += node.iter(include_text=True)
    return text
