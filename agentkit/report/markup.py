"""HTML in which any text is escaped, unless `tag` made it."""

import html
import re
from collections.abc import Iterator

# Control characters and lone surrogates, which no page can hold, and the marks that reorder later text.
_UNSHOWN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Markup(str):
    """Text that is HTML already."""


def tag(kind: str, /, *children: object, **attributes: object) -> Markup:
    """Make an element from a tag and its classes, as in "p note". Lists are spread, and None is left out."""
    name, _, classes = kind.partition(" ")
    given = {"class": classes or None, **attributes}.items()
    opening = "".join(f' {key.replace("_", "-")}="{_escape(v)}"' for key, v in given if v is not None)
    return Markup(f"<{name}{opening}>{''.join(map(_inside, children))}</{name}>")


def shown(value: object) -> str:
    """Give a value's text, with escapes for the characters that cannot be shown."""
    return _UNSHOWN.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def _inside(child: object) -> str:
    if isinstance(child, list | Iterator):
        return "".join(map(_inside, child))
    return "" if child is None else child if isinstance(child, Markup) else _escape(child)


def _escape(value: object) -> str:
    return html.escape(shown(value))
