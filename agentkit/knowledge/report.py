"""What an `add` did."""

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
            lines += entries[:20] + ([f"… and {len(entries) - 20:,} more"] if len(entries) > 20 else [])
        return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
