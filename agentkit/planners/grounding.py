"""Noticing an answer that came from a model's memory. Small models give one however they are told not to."""

import re
from collections.abc import Sequence

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Earlier, Message
from agentkit.planners.protocol import Outcome, Run
from agentkit.tools.search import SEARCH

_ASKS = re.compile(r"^\W*(who|whose|what|which|when|where)\b|[?？]\s*$", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")
_INNER = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")  # A word that opens a sentence has a capital anyway.
# Other numbers may be a count or a sum of what the evidence states.
_YEAR = re.compile(r"(?<![\d.,$€£])(?:1[5-9]|20)\d\d(?![.,]?\d)")
_STEM = 4  # Letters by which names are compared, since many languages inflect them.


def checked(run: Run, outcome: Outcome, evidence: Evidence, messages: Sequence[Message]) -> Outcome:
    """Turn an answer to a question into "I do not know" if its years or all its new names were never shown.

    It is left alone if the graph settled the question, or a tool other than the search took part.
    """
    if not (run.grounded and run.has_knowledge and outcome.stop_reason == "answered") or evidence.confident:
        return outcome
    calls = (call for message in messages if type(message) is not Earlier for call in message.calls)
    if not _ASKS.search(run.question) or any(call.name != SEARCH.name for call in calls):
        return outcome
    answer, shown = outcome.answer, "\n".join(m.text for m in messages if not m.calls)
    known, asked = _stems(_WORD.findall(shown)), _stems(_WORD.findall(run.question))
    names = _stems([word for word in _INNER.findall(answer) if word.istitle()]) - asked
    years = set(_YEAR.findall(answer)) - set(_YEAR.findall(run.question))
    digits = shown.replace(",", "")
    if all(year in digits for year in years) and (years or not names or names & known):
        return outcome
    return Outcome(
        f"I do not know. Not settled, but with no evidence for it the model said: {answer}", "unknown"
    )


def _stems(words: list[str]) -> set[str]:
    return {word.casefold()[:_STEM] for word in words}
