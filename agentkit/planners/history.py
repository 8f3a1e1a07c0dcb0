"""The old turns of a conversation, and a summary of them that needs no model."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from agentkit.knowledge.excerpts import excerpt
from agentkit.models.protocol import Message
from agentkit.planners.prompting import fenced

# Identifiers such as ERR_4012 or an address, runs of capitalised words, and quoted names in CJK text.
_ENTITY = re.compile(
    r"(?<![\w.@/-])(?=[\w.@/-]{0,40}[\d_@])[\w.@/-]{2,60}[A-Za-z0-9](?<![^\x00-\x7f].)"
    r"|\b[A-ZÀ-ÞΑ-ΩА-Я][\w-]{1,30}(?: [A-ZÀ-ÞΑ-ΩА-Я][\w-]{1,30}){0,4}|(?<=[《「])[^》」\n]{1,30}"
)


def current(messages: Sequence[Message]) -> int:
    """Give the place of the user's last message."""
    return max((at for at, message in enumerate(messages) if message.role == "user"), default=0)


def old_turns(messages: Sequence[Message]) -> list[list[int]]:
    """Give the places of the turns that could go, oldest first.

    A turn is an earlier exchange with the user, or a reply with the results of its calls. So no call is
    parted from its result, and roles still alternate. The question and the latest turn always stay.
    """
    asked = current(messages)
    starts = [at for at, m in enumerate(messages) if m.role == ("user" if at <= asked else "assistant")]
    turns = (range(start, end) for start, end in pairwise(starts) if start != asked)
    return [[at for at in turn if messages[at].role != "system"] for turn in turns]


def summary(
    told: Sequence[tuple[Message, str]], question: str, budget: int, count: Callable[[str], int]
) -> str:
    """Give the entities of some messages, the calls made and the sentences that bear on the question."""
    budget -= count(fenced("earlier", "Named: \nCalled: \n"))
    calls = [
        f"{c.name}({json.dumps(c.arguments, ensure_ascii=False, default=str)})"
        for m, _ in told
        for c in m.calls
    ]
    spoken = [text for message, text in told if message.role != "tool"]
    returned = [text for message, text in told if message.role == "tool"]
    # What the user and the model named comes before all that a tool happened to return.
    names = _listed([*_entities([*spoken, *calls]), *_entities(returned)], budget // 2, count)
    made = _listed(reversed(calls), budget // 5, count)
    text = "\n\n".join(f"{message.role}: {text}" for message, text in told if text)
    said = excerpt(text, question, budget - count(names) - count(made), count)
    lines = [names and f"Named: {names}", made and f"Called: {made}", said]
    return fenced("earlier", "\n".join(filter(None, lines)))


def _entities(texts: list[str]) -> list[str]:
    """Give names and identifiers. A lone word that may only be opening its sentence comes last."""
    text = "\n".join(texts)
    sure: Counter[str] = Counter()
    for found in _ENTITY.finditer(text):
        opens = text[max(0, found.start() - 2) : found.start()].strip(" ") in ("", ".", "?", "!")
        sure[found[0]] += not (
            found[0].istitle() and found[0].isalpha() and (opens or text[found.start() - 1] == "\n")
        )
    common = set(re.findall(r"\b[a-z]+", text))
    names = [name for name, times in sure.items() if times or name.lower() not in common]
    return sorted(names, key=lambda name: (not sure[name], name.isdigit()))


def _listed(items: Iterable[str], budget: int, count: Callable[[str], int]) -> str:
    kept = []
    for item in dict.fromkeys(items):
        if budget < 2:
            break
        if (cost := count(f"; {item}")) <= budget:
            kept.append(item)
            budget -= cost
    return "; ".join(kept)
