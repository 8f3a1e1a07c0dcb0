"""Trees of facts as SVG, read from left to right. Each branch has rows of its own, so nothing overlaps."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from unicodedata import combining, east_asian_width

from agentkit.knowledge.records import Fact
from agentkit.report.markup import Markup, shown, tag
from agentkit.report.trees import Branch, Node

# In pixels. The font's size is the style sheet's, and the width is that of the page's column.
WIDTH, FONT, BOX, ROW, PADDING, GAP = 960, 12, 24, 32, 8, 6
_LONGEST_NAME, _LONGEST_LABEL = 210, 150
_FORK, _ARROW = 28, 22  # The room before a label, where branches part, and after it.


def draw(roots: Sequence[Node]) -> Markup:
    """Draw each tree below the last. One that would be too wide goes on as a tree of its own."""
    sheet = _Sheet(deque(roots))
    while sheet.waiting:
        root = sheet.waiting.popleft()
        sheet.tree(root, 1, _box_width(root), "path" * any(branch.on_path for branch in root.branches))
        sheet.y += ROW // 2
    width, height = sheet.right + 1, sheet.y - ROW // 2
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    return tag(
        "svg", sheet.lines[::-1], sheet.boxes, role="img", aria_label="The evidence as a graph", **size
    )


class _Sheet:
    def __init__(self, waiting: deque[Node]) -> None:
        self.waiting, self.y, self.right = waiting, 4, 0
        self.lines: list[
            Markup
        ] = []  # Painted last to first, so that a path lies over the fork that it shares.
        self.boxes: list[Markup] = []

    def tree(self, node: Node, x: int, width: int, style: str) -> None:
        self._box(node, x, width, style)
        fork, top = x + width, self.y
        after = fork + _FORK + max(_fit(branch.relation, _LONGEST_LABEL)[1] for branch in node.branches)
        left = after + _ARROW + GAP
        if left + max(_box_width(child) for group in node.branches.values() for child in group) > WIDTH:
            self.boxes.append(tag("text label", "↓", x=fork + GAP, y=top + BOX // 2))
            self.right = max(self.right, fork + GAP + FONT)
            self.waiting.appendleft(replace(node, fact=None, is_repeat=True))
            self.y += ROW
            return
        for branch, children in node.branches.items():
            self._branch(branch, children, fork, top + BOX // 2, left)

    def _branch(self, branch: Branch, children: list[Node], fork: int, top: int, left: int) -> None:
        style = " ".join(["path"] * branch.on_path + ["predicted"] * branch.predicted)
        inner, leaves = [c for c in children if c.branches], [c for c in children if not c.branches]
        at, first, rows = len(self.lines), self.y + BOX // 2, []
        for child in inner:
            rows.append(self.y + BOX // 2)
            self.tree(child, left, max(map(_box_width, inner)), style)
        if leaves:
            rows.append(self.y + BOX // 2)
            self._leaves(leaves, left, style)
        label, width = _fit(branch.relation, _LONGEST_LABEL)
        start, middle = fork + _FORK, fork + _FORK + width // 2
        line = f"M{fork} {top}{_elbow(fork + 10, top, first)}H{start - 2}M{start + width + 2} {first}H{left}"
        line += "".join(f"M{left - 16} {first}{_elbow(left - 16, first, y)}H{left}" for y in rows[1:])
        heads = (
            [f"M{left} {y}l-6 -4v8z" for y in rows] if branch.outward else [f"M{start - 10} {first}l6 -4v8z"]
        )
        text = tag("text label", tag("title", branch.relation), label, x=middle, y=first)
        self.lines.insert(
            at, tag(f"g {style}", tag("path line", d=line), tag("path head", d="".join(heads)), text)
        )

    def _leaves(self, leaves: list[Node], left: int, style: str) -> None:
        """Set leaves side by side. Several get a frame, so that one arrow leads to them all."""
        inset = 3 * (len(leaves) > 1)
        x, top, right = left + inset, self.y - inset, left
        for leaf in leaves:
            if x + (width := _box_width(leaf)) + inset > WIDTH and x > left + inset:
                x, self.y = left + inset, self.y + BOX + inset
            self._box(leaf, x, width, style)
            right = max(right, x := x + width + inset)
        if inset:
            size = {"width": right - left, "height": self.y + BOX + inset - top}
            self.lines.append(tag("rect group", x=left, y=top, rx=7, **size))
        self.right, self.y = max(self.right, right), self.y + ROW

    def _box(self, node: Node, x: int, width: int, style: str) -> None:
        kind = f"g node {style}" + " answer" * node.is_answer + " repeat" * node.is_repeat
        box = tag("rect", x=x, y=self.y, width=width, height=BOX, rx=5)
        text = tag("text", _fit(node.text, _LONGEST_NAME)[0], x=x + width // 2, y=self.y + BOX // 2)
        self.boxes.append(tag(kind, tag("title", _told(node.fact) if node.fact else node.text), box, text))
        self.right = max(self.right, x + width)


def _elbow(x: int, top: int, y: int) -> str:
    return "" if y == top else f"H{x}V{y - 4}q0 4 4 4"


def _told(fact: Fact) -> str:
    return f"{fact} ({', '.join(fact.sources)})" if fact.sources else str(fact)


def _box_width(node: Node) -> int:
    return _fit(node.text, _LONGEST_NAME)[1] + 2 * PADDING


def _fit(text: str, most: int) -> tuple[str, int]:
    """Cut text to a width, and give its width. The reader's font is unknown, so this goes by a wide one."""
    line, width = " ".join(shown(text[: 4 * most]).split()), 0.0
    for at, character in enumerate(line):
        if width > most - FONT and at < len(line) - 1:
            return line[:at] + "…", round(width + FONT)
        width += FONT * _ems(character)
    return line, round(width)


def _ems(character: str) -> float:
    if character in "fijlrtI .,:;'!|()-/":
        return 0.36
    if character in "mwMW@%" or east_asian_width(character) in "WF":
        return 1.0 if character < "\U0001f000" else 1.3
    return 0.0 if combining(character) else 0.72 if character.isupper() or character in "<>=&#+~^" else 0.61
