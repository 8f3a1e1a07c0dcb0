"""The ids that an answer cites, checked against what the model was shown."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Fact, Passage
from agentkit.models.protocol import Message
from agentkit.planners.answers import LIKELY
from agentkit.planners.protocol import AskModel

Cited = dict[str, list[Fact] | Passage]

# Code is matched only to be passed over, and neither a link nor a year is a citation.
_CITATION = re.compile(r"```.*?```|`[^`\n]*`|\[ ?(p?\d{1,3}\??(?: ?[,;–-] ?p?\d{1,3}\??)*) ?\](?!\()", re.S)
_RANGE = re.compile(r"(p?)(\d+)(?: ?[–-] ?p?(\d+))?")
_WIDEST = 20  # Ids in a range. Of a wider one, which no prompt bears out, only the ends are marked.
_INDEXED = re.compile(r"(?<![A-Za-z0-9_])[a-z_][A-Za-z0-9_]*\Z")
_VALUE = re.compile(r"(?:[:=]|\b(?:is|are|was|were)|, [a-z]+) ?\Z")  # What a list follows, and no claim does.
_LOOK_BACK = 60  # Characters before a bracket, enough for any word.
# Words that have a capital only because they open a sentence, and cannot be told from a name otherwise.
_OPENERS = frozenset(
    """a about according after all also an and any as at based because before both but by each for from he her
    here his however i if in it its most no none not of on one only or our per see she since so some
    source sources that the their there these they this those to two under we when with within yes
    you your""".split()  # noqa: SIM905
)
_STEM = 5  # Letters by which an opening word is compared: "Director" is borne out by "directed".
_SHOWN = re.compile(r"^\[(p?\d+)\] ", re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[.!?])(?<![A-Z]\.)(?<![A-Z][a-z]\.)\s+(?![\s\[])|\n")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")


def check(
    answer: str, question: str, evidence: Evidence, sent: Sequence[AskModel]
) -> tuple[str, Cited, list[str]]:
    """Give the answer with a "?" after each id that fails, what the others stand for, and those that fail.

    An id fails if the model was never shown it, or if its sentence brings in names or numbers, and the
    lines that the sentence cites hold none of them whole.
    """
    messages = [message for request in sent for message in request.messages if message.role != "assistant"]
    listed, given = shown(messages), "\n".join({message.text for message in messages})
    known = {id: cited for id, cited in evidence.citations().items() if id in listed}
    asked, good, bad = _words(question), Cited(), list[str]()
    found = [(m, _ids(m)) for m in _CITATION.finditer(answer) if m[1] and not _is_data(m, known, given)]
    ends = [0, *(end.end() for end in _SENTENCE.finditer(answer)), len(answer)]
    pieces, done = [], 0
    for start, end in pairwise(ends):
        own = [(match, ids) for match, ids in found if start <= match.start() < end]
        lines = "\n".join(_text(known[id]) for _, ids in own for id in ids if id in known)
        holds = bool(own) and _bears_out(_CITATION.sub(" ", answer[start:end]), asked, lines)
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
    if text and blanked(text) != text:  # Brackets that were not checked must not look as if they had been.
        return {}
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
        is_index = match[0][0] == "[" and _indexed(match) and text[match.end() : match.end() + 1] not in ".,["
        return "" if match[1] and not is_index and set(_ids(match)) <= set(ids) else match[0]

    return re.sub(rf" ?(?:{_CITATION.pattern})", drop, text, flags=re.S) if ids else text


def blanked(text: str) -> str:
    """Give a text with spaces in the place of all that may be a citation."""
    return _CITATION.sub(lambda match: " " * len(match[0]) if match[1] else match[0], text)


def shown(messages: Iterable[Message]) -> set[str]:
    """Give the ids of the lines of evidence in some messages."""
    return {id for text in {message.text for message in messages} for id in _SHOWN.findall(text)}


def as_evidence(cited: Cited) -> Evidence | None:
    """Give what was cited as evidence of its own."""
    facts = [fact for line in cited.values() if isinstance(line, list) for fact in line]
    passages = [line for line in cited.values() if isinstance(line, Passage)]
    return Evidence(facts=facts, passages=passages) if cited else None


def _ids(match: re.Match[str]) -> list[str]:
    ids = []
    for kind, first, last in _RANGE.findall(match[1]):
        between = range(int(first) + 1, int(last or first))
        ids += [kind + str(n) for n in [first, *(between if len(between) < _WIDEST else ()), last] if n]
    return ids


def _indexed(match: re.Match[str]) -> re.Match[str] | None:
    return _INDEXED.search(match.string, max(0, match.start() - _LOOK_BACK), match.start())


def _is_data(match: re.Match[str], known: Cited, given: str) -> bool:
    """Say whether brackets are an index or a list, as in `row[7]` or "The primes are [2, 3, 5]"."""
    ids = _ids(match)
    if "p" in match[1]:
        return False
    if word := _indexed(match):
        return word[0] not in _OPENERS and not any(word[0] in _words(_text(line)) for line in known.values())
    if len(ids) == 1 or set(ids) <= known.keys():
        return False
    before = match.string[max(0, match.start() - _LOOK_BACK) : match.start()]
    return not before or bool(_VALUE.search(before)) or match[0].replace(" ", "") in given.replace(" ", "")


def _bears_out(sentence: str, asked: set[str], lines: str) -> bool:
    """Say whether the lines hold one of the sentence's new names or numbers whole, if it has any."""
    cited, names, words = _words(lines), _names(sentence), _WORD.findall(sentence)
    if words and not words[0][0].isdigit():
        first = words[0].casefold()
        is_aside = first.endswith("ly") and f"{words[0]}," in sentence
        if (
            is_aside
            or first in _OPENERS
            or (first not in cited and any(w[:_STEM] == first[:_STEM] for w in cited))
        ):
            names = [name - {first} for name in names]
        elif names == [{first}] and len(cited & _words(sentence) - asked - _OPENERS) > 1:
            return True  # It restates the lines in other words.
    new = [name for name in names if name - asked]
    # One digit may be a count of what is cited.
    claims = [name for name in new if any(len(word) > 1 for word in name - asked)]
    if any(word[0].isdigit() for name in claims for word in name):
        new = [name for name in claims if name != {words[0].casefold()} or words[0][0].isdigit()]
    whole = [name for name in _names(lines) if name - asked - _OPENERS]
    return not claims or any(name - asked <= cited or any(own <= name for own in whole) for name in new)


def _names(text: str) -> list[set[str]]:
    """Give the words of each number, and of each run of words with a capital."""
    names: list[set[str]] = []
    end = None
    for found in _WORD.finditer(text):
        word = found[0]
        if word[0].isupper() and end is not None and text[end : found.start()] == " ":
            names[-1].add(word.casefold())
        elif word[0].isupper() or word[0].isdigit():
            names.append({word.casefold().replace(",", "")})
        end = found.end() if word[0].isupper() else None
    return names


def _words(text: str) -> set[str]:
    return {word.replace(",", "") for word in _WORD.findall(text.casefold())}


def _text(cited: list[Fact] | Passage) -> str:
    if isinstance(cited, Passage):
        return "\n".join([cited.title, *cited.headings, cited.text])
    return " ".join(f"{fact} {dict(fact.properties)}" for fact in cited)
