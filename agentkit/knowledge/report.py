"""What an `add` or an `extract` did."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Report:
    """What was added, replaced and skipped. It prints as a few lines.

    Attributes:
        facts: New facts. For a file that was replaced, all that it now states.
        documents: Documents added or replaced.
        added, replaced, unchanged: Files, by what happened to them.
        dropped: Files that are gone from the folder, and now from the knowledge base.
        skipped: Files that were left out, each with the reason.
        notes: What was inferred.
    """

    facts: int = 0
    documents: int = 0
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"Stored {_count(self.facts, 'fact')} and {_count(self.documents, 'document')}."]
        for label in ("added", "replaced", "unchanged", "dropped"):
            if files := getattr(self, label):
                more = f" and {len(files) - 5:,} more" if len(files) > 5 else ""
                lines.append(f"{label.capitalize()}: {', '.join(files[:5])}{more}")
        for entries in ([f"Skipped {name}: {reason}" for name, reason in self.skipped.items()], self.notes):
            lines += _first(entries)
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Failure:
    """A passage for which the model gave no usable reply."""

    document: str
    start: int
    source: str
    reason: str


@dataclass(slots=True)
class Extraction:
    """What one call of `extract` read and stored. It prints as a few lines.

    Attributes:
        passages: Passages that were read, and will not be sent again.
        facts: Facts that were stored.
        rejected: Claims that their passage does not bear out.
        failed: Passages that the next call tries again.
        remaining: Passages that are still to be read, the failed ones among them.
    """

    passages: int = 0
    facts: int = 0
    rejected: int = 0
    failed: list[Failure] = field(default_factory=list)
    remaining: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __str__(self) -> str:
        lines = [
            f"Stored {_count(self.facts, 'fact')} from {_count(self.passages, 'passage')}, "
            f"and rejected {self.rejected:,}.",
            *_first([f"Failed on {f.document} at character {f.start:,}: {f.reason}" for f in self.failed]),
        ]
        if self.remaining:
            lines.append(f"Extract again for the {_count(self.remaining, 'passage')} left.")
        return "\n".join(lines)


def _first(entries: list[str]) -> list[str]:
    return entries[:20] + ([f"… and {len(entries) - 20:,} more"] if len(entries) > 20 else [])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
