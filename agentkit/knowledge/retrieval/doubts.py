"""Reasons not to be confident that only show once a reading has been carried out."""

from collections.abc import Sequence

from agentkit.knowledge.reading.certainty import Account
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.records import Answer, Fact
from agentkit.knowledge.search.words import label_words

_CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
_PERIOD = frozenset(["to", "until", "end", "ended", "left", "expires", "year"])


def has_doubts(execution: Execution, account: Account, answers: Sequence[Answer]) -> bool:
    """Say whether the facts that were found call the answers into question."""
    question = execution.reading.frame.wording.question
    facts = {fact for answer in answers for fact in answer.facts if fact.properties}
    keys = {word for fact in facts for key in fact.properties for word in label_words(key)}
    denied = execution.computes and answers[0].value is False
    # "The total of X's orders" may be a column that is named so, or its sum.
    steps = execution.walk.steps
    unsummed = (
        "total" in question.words and not execution.computes and bool(steps) and len(steps[-1].rows) > 1
    )
    return (
        execution.walk.mixed
        or unsummed
        or any("document" in fact.properties for fact in facts)  # A model read it out of a passage.
        or not keys.isdisjoint(_PERIOD)  # The reader does not tell past from present.
        or (denied and bool(account.implied or account.associated or execution.goes_on_to_target()))
        or any(not _is_in(sign, answers) for sign in _CURRENCIES if sign in question.text)
    )


def _is_in(sign: str, answers: Sequence[Answer]) -> bool:
    """Say whether the amounts are in a currency. Unmarked ones pass for dollars only."""
    marks = {mark for answer in answers for fact in answer.facts for mark in _marks(fact)}
    return marks == {sign} or (not marks and sign == "$")


def _marks(fact: Fact) -> list[str]:
    said = [*label_words(fact.relation), *fact.relation, str(fact.properties.get("unit", "")).lower()]
    return [sign for sign, code in _CURRENCIES.items() if sign in said or code in said]
