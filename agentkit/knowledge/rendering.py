"""Evidence as compact prompt text within a token budget.

    [1] Heat directed_by: Michael Mann
    [2] Thief; Collateral directed_by: Michael Mann
    [p1] Refunds: Tickets are refunded up to an hour before the showing.

Facts that share a subject and relation, or a relation and object, share a line. Facts that do not fit are
cut from the end of the ranking, and passages keep their best sentences. Ids are the same under every budget.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from agentkit.errors import InputError
from agentkit.knowledge.records import Entity, Fact, Passage

if TYPE_CHECKING:
    from agentkit.knowledge.excerpts import Section

MORE = "(more not shown)"

# About one match for each token that SmolLM2's small vocabulary needs, which few tokenizers exceed.
_PIECE = re.compile(rb" ?[A-Z][a-z]{0,2}(?![A-Z])| ?[a-z]{1,4}(?![0-9])| ?[^\w\s\x80-\xff]|[\s\S]")
_UNSAFE = re.compile(r'[;\x00-\x1f\x85\u2028\u2029]|^["\[]')


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens on the high side, with no tokenizer."""
    return len(_PIECE.findall(text.encode(errors="replace")))


def render(
    question: str,
    facts: Sequence[Fact],
    passages: Sequence[Passage],
    summary: str,
    truncated: bool,
    max_tokens: int,
    count: Callable[[str], int],
    exact: Collection[str],
    ids: Sequence[str],
) -> str:
    """Give as much as fits. Facts and passages each get half of the budget, and what the other leaves."""
    if not isinstance(max_tokens, int) or max_tokens < 0:
        raise InputError(f"max_tokens must be a whole number, 0 or more, not {max_tokens!r}.")
    own = ids[len(facts) :]
    quoted = [_label(id, p) + " ".join(p.text.split()) for id, p in zip(own, passages, strict=True)]
    budget = max_tokens - count(MORE)
    if budget < 0:
        return ""
    needed = sum(count(line) + 1 for line in quoted)
    lines, spent, whole = _fact_lines(facts, ids, budget - min(budget // 2, needed), count)
    if needed > budget - spent:
        return "\n".join([*lines, *_excerpts(question, passages, own, exact, budget - spent, count), MORE])
    lines, spent = lines + quoted, spent + needed
    for line in summary.splitlines():
        if (spent := spent + count(line) + 1) > budget:
            whole = False
            break
        lines.append(line)
    return "\n".join(lines if whole and not truncated else [*lines, MORE])


def sections(passages: Sequence[Passage], ids: Sequence[str] = ()) -> "list[Section]":
    """Give passages as sentences with no line breaks."""
    from agentkit.knowledge.excerpts import Section, sentences

    found, best = [], max((passage.score for passage in passages), default=0)
    for id, passage in zip(ids or number((), passages), passages, strict=True):
        parts = sentences(passage.text)
        flat = [" ".join(part.split()) + " " * part[-1].isspace() for part in parts if part.strip()]
        score = passage.score / best if 0 < passage.score <= best < math.inf else 0
        found.append(Section(_label(id, passage), ": ".join(_path(passage)), flat, score))
    return found


def number(facts: Sequence[Fact], passages: Sequence[Passage], taken: Collection[str] = ()) -> list[str]:
    """Give the id of each fact's line and then of each passage, going on from those that are `taken`."""
    last_line = max((int(id) for id in taken if id[0] != "p"), default=0)
    last_passage = max((int(id[1:]) for id in taken if id[0] == "p"), default=0)
    by_subject = Counter(fact[:2] for fact in facts)
    by_object = Counter(fact[1:3] for fact in facts)
    lines: dict[object, str] = {}
    ids = []
    for fact in facts:
        lists_subjects = not fact.properties and by_object[fact[1:3]] > by_subject[fact[:2]]
        key = (fact[1:3], type(fact.object)) if lists_subjects else fact[:2]
        ids.append(lines.get(key) or lines.setdefault(key, str(last_line + len(lines) + 1)))
    return ids + [f"p{last_passage + at + 1}" for at in range(len(passages))]


def _path(passage: Passage) -> list[str]:
    return list(dict.fromkeys(filter(None, [passage.title, *passage.headings])))


def _label(id: str, passage: Passage) -> str:
    place = " > ".join(_path(passage)) + ("" if passage.page is None else f" (page {passage.page})")
    return " ".join([f"[{id}]", *place.split()]) + (": " if place.strip() else " ")


def _excerpts(
    question: str,
    passages: Sequence[Passage],
    ids: Sequence[str],
    exact: Collection[str],
    budget: int,
    count: Callable[[str], int],
) -> list[str]:
    from agentkit.knowledge.excerpts import CODE, choose

    def note(places: list[int]) -> list[str]:
        named = ", ".join(ids[at] for at in places)
        return [f"(left out, since exact text is never shortened: {named})"] if places else []

    parts, whole = sections(passages, ids), [at for at, p in enumerate(passages) if p.source in exact]
    if (room := budget - sum(count(line) + 1 for line in note(whole))) < 0:
        return []
    quoted, promised = {}, 0
    for at, part in enumerate(parts if whole else ()):
        # An exact passage has first claim, after an even share for each passage that ranks above it.
        line = part.label + " ".join(passages[at].text.split())
        if at not in whole:
            promised += min(count(line) + 1, budget // len(parts))
            continue
        parts[at] = part._replace(sentences=[])
        if count(line) + 1 <= room - promised:
            quoted[at], room = line, room - count(line) - 1
    kept = [quoted.get(at, line) for at, line in enumerate(choose(question, parts, room, count, ranked=True))]
    if not any(kept) and not whole and not CODE.search(text := "".join(parts[0].sentences)):
        return _opening(parts[0].label + text, budget - 1, count)
    return [*filter(None, kept), *note([at for at in whole if not kept[at]])]


def _fact_lines(
    facts: Sequence[Fact], ids: Sequence[str], budget: int, count: Callable[[str], int]
) -> tuple[list[str], int, bool]:
    identities = Counter(str(end) for end in {e for f in facts for e in f[:3:2] if isinstance(e, Entity)})

    def show(value: object) -> str:
        text = str(value)
        if isinstance(value, Entity) and identities[text] > 1:
            text = f"{text} ({value.id})"
        # Quoting keeps a name from passing for two names, or for a line of its own.
        if text.isprintable() and not _UNSAFE.search(text):
            return text
        return json.dumps(text, ensure_ascii=not text.isprintable())

    lines: dict[str, tuple[list[str], str, list[str]]] = {}
    firsts: dict[str, Fact] = {}
    spent, whole = 0, True
    for id, fact in zip(ids, facts, strict=False):
        first = firsts.setdefault(id, fact)
        lists_subjects = fact.subject != first.subject
        subject, target = show(fact.subject), show(fact.object)
        # A property that starts with @ is kept for export, and tells a reader nothing.
        if shown := [f"{show(k)} {show(v)}" for k, v in fact.properties.items() if not k.startswith("@")]:
            target += f" ({', '.join(shown)})"
        line = lines.get(id)
        if line:
            cost = count(f"; {subject if lists_subjects else target}")
        else:
            cost = count(f"[{id}] {subject} {show(fact.relation)}: {target}") + 1
        if spent + cost > budget:
            whole = False
            break
        spent += cost
        if not line:
            lines[id] = ([subject], show(fact.relation), [target])
        elif lists_subjects:
            line[0].append(subject)
        else:
            line[2].append(target)
    text = [
        f"[{n}] {'; '.join(left)} {relation}: {'; '.join(right)}"
        for n, (left, relation, right) in lines.items()
    ]
    return text, spent, whole


def _opening(line: str, budget: int, count: Callable[[str], int]) -> list[str]:
    """Give the longest start of a line that fits, if it is long enough to say anything."""
    low, high = 0, len(line)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if count(line[:middle] + "…") <= budget else (low, middle - 1)
    start = line[:low]
    if " " in start[-20:]:
        start = start.rpartition(" ")[0]  # Half of a number would be another number.
    return [start + "…"] if len(start) >= 40 else []
