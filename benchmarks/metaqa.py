"""MetaQA (Zhang et al., 2018): its facts, its questions, and the test of whether a text answers one."""

import gzip
import json
import random
import re
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path

_RELATIONS = {
    "actor": "starred_actors",
    "director": "directed_by",
    "genre": "has_genre",
    "imdbrating": "has_imdb_rating",
    "imdbvotes": "has_imdb_votes",
    "language": "in_language",
    "tag": "has_tags",
    "tags": "has_tags",
    "writer": "written_by",
    "year": "release_year",
}


def triples(data: Path) -> list[tuple[str, ...]]:
    """Give the graph."""
    lines = (data / "metaqa/kb.txt").read_text(encoding="utf-8").splitlines()
    return [tuple(line.split("|")) for line in lines]


def questions(data: Path, hops: int, split: str, count: int | None = None) -> list[dict]:
    """Give a seeded sample of the questions, or all of them in a seeded order."""
    with gzip.open(data / f"metaqa/{hops}hop_{split}.jsonl.gz", "rt", encoding="utf-8") as file:
        found = [json.loads(line) for line in file]
    random.Random(0).shuffle(found)
    return found[:count]


@cache
def _neighbours(data: Path) -> dict:
    edges = defaultdict(list)
    for subject, relation, target in triples(data):
        edges[subject, relation, True].append(target)
        edges[target, relation, False].append(subject)
    return edges


def supported(data: Path, question: dict, stated: set) -> bool:
    """Say whether every gold answer is reached along the gold relations by the stated facts."""
    kinds = question["qtype"].split("_to_")
    frontier = {question["topic"]}
    for start, end in pairwise(kinds):
        forward = start == "movie"
        relation = _RELATIONS[end if forward else start]
        frontier = {
            other
            for node in frontier
            for other in _neighbours(data)[node, relation, forward]
            if ((node, relation, other) if forward else (other, relation, node)) in stated
        }
    return frontier >= set(question["answers"])


def rendered_facts(text: str) -> set[tuple[str, str, str]]:
    """Read the facts back out of agentkit's rendered evidence."""
    facts = set()
    for line in text.splitlines():
        if found := re.fullmatch(rf"\[\d+\] (.*?) ({'|'.join(_RELATIONS.values())}): (.*)", line):
            subjects, targets = (
                [
                    json.loads(n) if n[0] == '"' else n
                    for n in re.findall(r'("(?:\\.|[^"])*"|[^;]+)(?:; |$)', names)
                ]
                for names in (found[1], found[3])
            )
            facts.update((subject, found[2], target) for subject in subjects for target in targets)
    return facts
