"""Saying repeated text once."""

from itertools import groupby

from agentkit.knowledge.excerpts.splitting import CODE

_LONG = 120  # Characters. Pointing back at a shorter text would save little.
_CUE = 48  # Characters of it that stay, to say which text is meant.


def fold(text: str, seen: set[str]) -> str:
    """Count runs of one line, and point back at long text that is in `seen`, which grows. Code stays."""
    if text in seen:
        return _pointer(text)
    parts, at = [], 0
    for block in CODE.finditer(text):
        parts += [_lines(text[at : block.start()], seen), block[0]]
        at = block.end()
    parts.append(_lines(text[at:], seen))
    if len(text) >= _LONG:
        seen.add(text)
    return "".join(parts)


def _lines(text: str, seen: set[str]) -> str:
    lines = []
    for line, run in groupby(text.split("\n")):
        shown, times = _pointer(line) if line in seen else line, len(list(run))
        if len(line) >= _LONG:
            seen.add(line)
        counted = f"{shown} ({times:,} times)"
        lines += [counted] if line.strip() and len(counted) < len(shown) * times else [shown] * times
    return "\n".join(lines)


def _pointer(text: str) -> str:
    start = text[:_CUE].rpartition(" ")[0] or text[:_CUE]
    return f"{' '.join(CODE.sub('', start).split())}… (as above)"
