"""Signs, outside of any cue, that a request is more than its reading."""

import re

from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.cues import Wording
from agentkit.knowledge.reading.reader import Reading
from agentkit.knowledge.search.words import is_unspaced

_SYMBOLS = re.compile(r"[=+*/\\^|~≠≤≥¬\U0001f000-\U0001ffff]|\s-\s|![\w=]")


def stray_words(reading: Reading) -> set[int]:
    """Find words that are not cues and still matter: a loose `and`, "are ALL", "SHOULD direct"."""
    frame, wording = reading.frame, reading.frame.wording
    named = {
        *range(wording.start, wording.end),
        *(at for modifier in frame.modifiers for at in modifier.positions),
    }
    words = {at: word for at, word in enumerate(wording.question.words) if at not in named}
    # "Who directed X and Y?" may want either director; "both" or a second relation settles it.
    first = reading.hops[0] ^ 1
    joins = any(a.hop != first for a in reading.alignment.attachments) or (
        bool(frame.modifiers) and not {"both", "together", "common", "share"}.isdisjoint(words.values())
    )
    after = wording.question.word
    return {
        at
        for at, word in words.items()
        if (word in ("and", "both") and not joins)
        or (word in ("all", "each", "every") and wording.asks == "whether")
        or (word in ("should", "would") and after(at + 1) not in ("i", "we", "you", "like"))
        or (word == "used" and after(at + 1) == "to" and not _is_cue_of_hop(reading, at))
        or is_unspaced(word)
    }


def _is_cue_of_hop(reading: Reading, at: int) -> bool:
    cues = reading.frame.wording.cues
    return any(
        at in cues[cue].positions and cues[cue].fits[0].covers
        for cue in reading.alignment.cues
        if cue < len(cues) and cues[cue].fits
    )


def has_symbols(reading: Reading) -> bool:
    wording = reading.frame.wording
    inner = {
        *range(wording.start + 1, wording.end + 1),
        *(at for m in reading.frame.modifiers for at in m.positions),
    }
    gaps = (wording.question.gap(at) for at in range(len(wording.question.words) + 1) if at not in inner)
    return any(map(_SYMBOLS.search, gaps))


def is_look_up(wording: Wording) -> bool:
    """Tell a request for facts from an order such as "Email the director of X" or "Book X"."""
    question = wording.question
    first, word = question.start, question.word
    if word(first) == "about" or (word(first + 1) == "about" and word(first) in ("what", "how", "more")):
        return False  # "Tell me about X" wants a summary, and not what has the topic X.
    cue = next((cue for cue in wording.cues if first in cue.positions and cue.fits), None)
    if cue is None:
        return word(first) not in english.AUXILIARIES or wording.asks == "whether" or "or" in question.words
    if (
        word(first - 1) == "you"
        or (word(first - 2) == "you" and word(first - 1) == "please")
        or word(first - 1) == "please"
        or (word(first - 1) == "to" and first > 0)
    ):
        return english.is_plural(word(first))
    after = word(cue.positions[-1] + 1)
    return (
        english.is_plural(word(cue.positions[-1]))
        or after in ("of", "for", "in", "by", "that", "with")
        or english.is_past(after)
        or (first > 0)
    )
