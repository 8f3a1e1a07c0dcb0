"""How well a knowledge base answers some questions."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.learning.examples import Example, spelling
from agentkit.runtime.progress import progress

_SHOWN = 10


class Miss(NamedTuple):
    """A question whose first answer was wrong or missing."""

    question: str
    expected: list[str]
    given: list[str]
    confident: bool
    confidence: float


@dataclass(slots=True)
class Evaluation:
    """It prints as a short report. A share is None when there is nothing to take it of.

    Attributes:
        accuracy: Of the questions that have answers, the share whose first answer is one of them (Hits@1).
        coverage: Of the same questions, the share answered confidently.
        precision: Of all confident answers, the share that are right.
        false_answers: Of the questions that have no answer, the share answered confidently.
        misses: The worst first: confident ones, then by confidence.
    """

    questions: int
    accuracy: float | None
    coverage: float | None
    precision: float | None
    false_answers: float | None
    median_ms: float
    p99_ms: float
    misses: list[Miss]

    def __str__(self) -> str:
        shares = {
            name: getattr(self, name) for name in ("accuracy", "coverage", "precision", "false_answers")
        }
        lines = [
            f"{self.questions:,} questions, median {self.median_ms:.2f} ms, p99 {self.p99_ms:.2f} ms",
            ", ".join(
                f"{name.replace('_', ' ')} {share:.1%}" for name, share in shares.items() if share is not None
            ),
        ]
        for miss in self.misses[:_SHOWN]:
            given, expected = ("; ".join(answers[:3]) or "nothing" for answers in (miss.given, miss.expected))
            lines.append(
                f"- {miss.question} Gave {given}{' (confident)' * miss.confident}; expected {expected}."
            )
        return "\n".join(lines)


def evaluate(retrieve: Callable[[str], Evidence], examples: Sequence[Example]) -> Evaluation:
    """Ask every question."""
    if not examples:
        raise InputError("There are no questions to evaluate.")
    rows, times, misses = [], [], []
    with progress("Asking", len(examples)) as advance:
        for question, expected in examples:
            evidence = retrieve(question)
            first = evidence.answers[:1]
            right = any(spelling(answer.text) in map(spelling, expected) for answer in first)
            rows.append((bool(expected), right, evidence.confident))
            times.append(1000 * evidence.timings["retrieve"])
            if not right and (expected or evidence.confident):
                given = [answer.text for answer in evidence.answers[:_SHOWN]]
                misses.append(
                    Miss(question, expected, given, evidence.confident, first[0].confidence if first else 0)
                )
            advance(1)
    return Evaluation(
        len(rows),
        _share([right for answerable, right, _ in rows if answerable]),
        _share([confident for answerable, _, confident in rows if answerable]),
        _share([right for _, right, confident in rows if confident]),
        _share([confident for answerable, _, confident in rows if not answerable]),
        statistics.median(times),
        sorted(times)[int(0.99 * len(times))],
        sorted(misses, key=lambda miss: (not miss.confident, -miss.confidence)),
    )


def _share(outcomes: list[bool]) -> float | None:
    return sum(outcomes) / len(outcomes) if outcomes else None
