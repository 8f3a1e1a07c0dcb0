"""Each answerable air-routes question as a `Query`, checked against its answers."""

import argparse
import sys
from pathlib import Path

import questions

from agentkit import KnowledgeBase, Query


def near(code: str) -> dict:
    return {"start": code, "type": "airport", "path": ["route"]}


QUERIES = [
    {
        "type": "airport",
        "where": {"relation": "desc", "op": "contains", "value": "Austin Bergstrom"},
        "select": "icao",
    },
    near("SAF") | {"select": "code"},
    near("IPC")
    | {"path": ["route", "route"], "subtract": [near("IPC"), near("IPC") | {"path": []}], "select": "code"},
    near("FRA") | {"aggregate": "count"},
    {"type": "airport", "where": {"relation": "elev", "op": ">", "value": 13_000}, "select": "code"},
    {"type": "airport", "sort_by": "longest", "descending": True, "limit": 1, "select": "code"},
    near("AUS") | {"intersect": near("AKL"), "select": "code"},
    near("PER") | {"reaches": "LHR"},
    near("SAF") | {"shortest_to": "LYR"},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data / "graph_files"
    kb = KnowledgeBase(encoder=None)
    for part in ("nodes", "edges"):
        kb.add(folder / f"air-routes-latest-{part}.csv")
    asked = [
        example
        for example in questions.read_lines(folder / "air-routes-questions.jsonl")
        if example["answers"]
    ]
    wrong = 0
    for example, fields in zip(asked, QUERIES, strict=True):
        evidence = kb.query(Query(**fields))
        right = sorted(map(str, evidence.answers)) == sorted(example["answers"])
        wrong += not right
        milliseconds = 1000 * evidence.timings["query"]
        print(f"{'right' if right else 'WRONG'} {milliseconds:6.1f} ms  {example['question']}")
    sys.exit(wrong)


if __name__ == "__main__":
    main()
