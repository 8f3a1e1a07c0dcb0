"""Putting a run's end into words."""

import re
from collections.abc import Sequence

from agentkit.knowledge.evidence import Evidence
from agentkit.models.protocol import Reply, ToolCall
from agentkit.planners.protocol import Outcome, StopReason

_ADMISSIONS = {
    "unknown": "I do not know.",
    "deadline": "I ran out of time.",
    "cancelled": "I was told to stop.",
    "budget": "I reached my budget.",
    "step_limit": "I reached the step limit.",
    "repeating": "I stopped, because I kept making the same calls with the same results.",
}
_DOES_NOT_KNOW = re.compile(r"((I am |I['’]m )?[Ss]orry[,.] (but )?)?I (do not|don['’]t) know\b")
LIKELY = 0.5  # The confidence from which a reading is more likely right than not.
_GUESSES = 20  # An unsettled reading of a hub can have thousands of answers.


def from_evidence(evidence: Evidence, otherwise: StopReason) -> Outcome:
    """Give the evidence's answer if it is confident. If not, admit why there is none."""
    if evidence.confident and evidence.answers:
        return Outcome(listed(evidence, len(evidence.answers)))
    return unfinished(evidence, otherwise)


def from_reply(reply: Reply, evidence: Evidence) -> Outcome:
    """Give a model's last words."""
    text = reply.text.strip()
    if reply.truncated:
        return Outcome(f"{text}… (cut at the model's token limit)", "token_limit")
    if not text:
        return unfinished(evidence, "unknown")
    return Outcome(text, "unknown" if admits(text) else "answered")


def admits(text: str) -> bool:
    """Say whether a model's words are that it does not know."""
    return bool(_DOES_NOT_KNOW.match(text))


def waiting_for(calls: Sequence[ToolCall]) -> Outcome:
    """Say that the run is paused."""
    return Outcome(f"I need approval to call {', '.join(dict.fromkeys(c.name for c in calls))}.", "approval")


def unfinished(evidence: Evidence, reason: StopReason) -> Outcome:
    """Say why the run stopped, and add the best that the evidence holds, marked for what it is."""
    if evidence.answers and evidence.confident:
        best = f"The knowledge says: {listed(evidence, len(evidence.answers))}"
    elif evidence.answers:
        best = f"Not settled, but the closest reading gives: {listed(evidence)}"
    elif evidence.passages:
        passage = evidence.passages[0]
        best = f"Not settled, but the closest passage ({passage.document}) says: {passage.text}"
    elif evidence.summary and reason == "deadline":
        best = evidence.summary
    else:
        best = ""
    return Outcome(f"{_ADMISSIONS[reason]} {best}".rstrip(), reason)


def listed(evidence: Evidence, most: int = _GUESSES) -> str:
    """Give the first answers, and say so if there are more."""
    text = "; ".join(a.text + " (predicted)" * a.predicted for a in evidence.answers[:most])
    if evidence.truncated:
        return f"{text} (the search was cut short, so there may be more)"
    hidden = len(evidence.answers) - most
    return f"{text} (and {hidden} more)" if hidden > 0 else text
