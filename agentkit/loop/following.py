"""Retrieval for a question that leans on earlier turns, such as "Who wrote it?". No model is asked."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from agentkit.conversation import Turn
from agentkit.knowledge.evidence import Evidence
from agentkit.loop.state import Doing

# Not "this" or "that" before a noun or a clause, and no capital inside a sentence: "It" may be a title.
_PRONOUN = re.compile(
    r"\b(?:(?P<owns>its|his|their|^Its|^His|^Her|^Their|her(?= (?!(?:in|on|at|to|for|with|as|by)\b)\w))"
    r"|it|he|she|they|him|her|them|(?:this|that) one|(?:this|that|these|those)(?=\s*[?.!]*$))\b"
)
_NAMES = 5  # Each costs a retrieval. A turn's subject and its first few answers.


def follow_up(
    bare: Evidence, turns: Sequence[Turn], look_up: Callable[[str], Doing[Evidence]]
) -> Doing[Evidence]:
    """Put each name of the last turn in the pronoun's place, and see which the knowledge can answer.

    The result is confident only if the names that give a confident reading all give the same answers.
    """
    question, pronoun = bare.question, _PRONOUN.search(bare.question)
    if bare.confident or not (pronoun or not bare.facts):
        return bare
    names, tried = turns[-1].entities, []
    for name in names[:_NAMES]:
        tried.append((name, (yield from look_up(_with(name, question, pronoun)))))
    sure = [(name, found) for name, found in tried if found.confident]
    agreed = len({frozenset(answer.text for answer in found.answers) for _, found in sure}) == 1
    if agreed and pronoun and (len(names) <= _NAMES or sure[0][0] == names[0]):
        return sure[0][1]
    earlier = [name for turn in turns[-2::-1] for name in turn.entities if name not in names]
    for name in list(dict.fromkeys(earlier))[:_NAMES] if pronoun else ():
        if not sure and (found := (yield from look_up(_with(name, question, pronoun)))).confident:
            sure.append((name, found))
    if sure:
        answers = [a._replace(confidence=a.confidence / (len(sure) + 1)) for _, e in sure for a in e.answers]
        whole = reduce(Evidence.joined, [*(found for _, found in sure), bare])
        return replace(
            whole,
            question=question,
            answers=answers,
            confident=False,
            ambiguous=[name for name, _ in sure[1:] and sure],
        )
    # What was spoken of may be no entity, but the subject of a passage.
    wider = yield from look_up(f"{turns[-1].question} {question}")
    ranked = [wider, bare] if pronoun else [bare, wider]
    whole = reduce(Evidence.joined, [*ranked, *(found for _, found in tried)])
    return replace(bare, facts=whole.facts, passages=whole.passages, ids=whole.ids)


def _with(name: str, question: str, pronoun: re.Match[str] | None) -> str:
    if pronoun is None:
        return f"{question} {name}"
    return question[: pronoun.start()] + name + "'s" * bool(pronoun["owns"]) + question[pronoun.end() :]
