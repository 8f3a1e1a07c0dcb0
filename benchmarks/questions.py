"""The model-labelled question domains."""

import json
from pathlib import Path

from agentkit import KnowledgeBase

FOLDER = Path(__file__).with_name("domains")
TEST = ("conference", "history", "hotels", "space", "wine")
DEVELOPMENT = tuple(sorted(path.name for path in FOLDER.iterdir() if path.is_dir() and path.name not in TEST))


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def domain(name: str) -> tuple[KnowledgeBase, list[dict]]:
    """Give a domain's knowledge and its questions."""
    kb = KnowledgeBase()
    kb.add(FOLDER / name / "data")
    return kb, read_lines(FOLDER / name / "questions.jsonl")
