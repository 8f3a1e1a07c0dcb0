"""The ids that an answer cites, checked against what the model was shown."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Fact, Passage
from agentkit.planners.answers import LIKELY
from agentkit.planners.protocol import AskModel

Cited = dict[str, list[Fact] | Passage]

# Code is matched only to be passed over, and neither `row[1]`, a link nor a year is a citation.
_CITATION = re.compile(
    r"```.*?```|`[^`\n]*`|(?<![A-Za-z0-9_])\[(p?\d{1,3}\??(?:, ?p?\d{1,3}\??)*)\](?!\()", re.S
)
_SHOWN = re.compile(r"^\[(p?\d+)\] ", re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[.!?])(?<![A-Z]\.)(?<![A-Z][a-z]\.)\s+(?![\s\[])|\n")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")


def check(
    answer: str, question: str, evidence: Evidence, sent: Sequence[AskModel]
) -> tuple[str, Cited, list[str]]:
    """Give the answer with a "?" after each id that fails, what the others stand for, and those that fail.

    An id fails if the model was never shown it, or if its sentence brings in names or numbers, and the
    lines that the sentence cites hold none of them.
    """
    texts = {message.text for request in sent for message in request.messages if message.role != "assistant"}
    shown = {id for text in texts for id in _SHOWN.findall(text)}
    known = {id: cited for id, cited in evidence.citations().items() if id in shown}
    asked, good, bad = _words(question), Cited(), list[str]()
    found = [(match, ids) for match in _CITATION.finditer(answer) if (ids := _ids(match, known))]
    ends = [0, *(end.end() for end in _SENTENCE.finditer(answer)), len(answer)]
    pieces, done = [], 0
    for start, end in pairwise(ends):
        own = [(match, ids) for match, ids in found if start <= match.start() < end]
        lines = " ".join(_text(known[id]) for _, ids in own for id in ids if id in known)
        holds = bool(own) and _bears_out(_CITATION.sub(" ", answer[start:end]), asked, _words(lines))
        for match, ids in own:
            passed = {id: known[id] for id in ids if holds and id in known}
            good |= passed
            bad += [id for id in ids if id not in passed]
            marked = ", ".join(id + "?" * (id not in passed) for id in ids)
            pieces += [answer[done : match.start()], match[0] if len(passed) == len(ids) else f"[{marked}]"]
            done = match.end()
    return "".join([*pieces, answer[done:]]), good, list(dict.fromkeys(bad))


def behind(evidence: Evidence, text: str | None = None) -> Cited:
    """Give the lines behind the evidence's likely answers, or behind those of them that a text names."""
    said = _words(text or "")
    likely = [
        a for a in evidence.answers if (evidence.confident or a.confidence >= LIKELY) and not a.predicted
    ]
    used = {fact for a in likely if text is None or set() < _words(a.text) <= said for fact in a.facts}
    lines = evidence.citations().items() if used else ()
    return {
        id: own for id, facts in lines if isinstance(facts, list) and (own := [f for f in facts if f in used])
    }


def without(text: str, ids: Collection[str]) -> str:
    """Take citations of `ids` out of a text."""

    def drop(match: re.Match[str]) -> str:
        return "" if match[1] and set(re.findall(r"p?\d+", match[1])) <= set(ids) else match[0]

    return re.sub(rf" ?(?:{_CITATION.pattern})", drop, text, flags=re.S) if ids else text


def as_evidence(cited: Cited) -> Evidence | None:
    """Give what was cited as evidence of its own."""
    facts = [fact for line in cited.values() if isinstance(line, list) for fact in line]
    passages = [line for line in cited.values() if isinstance(line, Passage)]
    return Evidence(facts=facts, passages=passages) if cited else None


def _ids(match: re.Match[str], known: Cited) -> list[str]:
    ids = re.findall(r"p?\d+", match[1] or "")
    is_list = len(ids) > 1 and all(id.isdigit() for id in ids) and not set(ids) <= known.keys()
    return [] if is_list else ids  # Such as "The primes are [2, 3, 5]".


def _bears_out(sentence: str, asked: set[str], cited: set[str]) -> bool:
    words = _WORD.findall(sentence)
    new = [(at, w) for at, w in enumerate(words) if not w[0].islower() and w.casefold() not in asked]
    # A first word may be no name, and one digit may be a count of what is cited.
    claims = [w for at, w in new if len(w) > 1 and (w[0].isdigit() or (at > 0 and w[0].isupper()))]
    enough = claims if any(word[0].isdigit() for word in claims) else [word for _, word in new]
    return not claims or any(word.casefold().replace(",", "") in cited for word in enough)


def _words(text: str) -> set[str]:
    return {word.replace(",", "") for word in _WORD.findall(text.casefold())}


def _text(cited: list[Fact] | Passage) -> str:
    if isinstance(cited, Passage):
        return " ".join([cited.title, *cited.headings, cited.text])
    return " ".join(f"{fact} {dict(fact.properties)}" for fact in cited)
