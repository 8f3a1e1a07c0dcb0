"""Load public graph files and the W3C's RDF test suites through a real knowledge base.

    python benchmarks/formats.py --data DIR

Expected counts are the publishers'. Embedding is off. The exit status is 1 if anything differs.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyoxigraph as ox

from agentkit import AgentKitError, Entity, KnowledgeBase

# The files that make one graph, with its nodes and its edges between nodes.
PROPERTY_GRAPHS = {
    ("tinkerpop-modern.graphml",): (6, 6),
    ("grateful-dead.graphml",): (808, 8_049),
    ("air-routes-small.graphml",): (47, 1_390),
    ("air-routes-latest-nodes.csv", "air-routes-latest-edges.csv"): (3_749, 57_645),
    ("neo4j_ldbc",): (1_682, 2_501),
}
RDF_FILES = ("schemaorg-current-https.ttl", "schemaorg-current-https.jsonld")
RDF_SUBJECTS = 3_219


def canonical(path: Path) -> ox.Dataset:
    """Parse a file, with its blank nodes renamed so that equal graphs compare equal."""
    dataset = ox.Dataset(ox.parse(path=path))
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return dataset


def load(*paths: Path) -> tuple[KnowledgeBase, float]:
    """Give a knowledge base of these files, and the seconds that adding them took."""
    knowledge = KnowledgeBase(encoder=None)
    start = time.perf_counter()
    for path in paths:
        knowledge.add(path)
    return knowledge, time.perf_counter() - start


def property_graph(paths: list[Path], expected: tuple[int, int]) -> bool:
    """Check a graph's numbers of nodes and edges."""
    knowledge, seconds = load(*paths)
    with knowledge:
        nodes, facts = {entity.id for entity in knowledge.entities()}, knowledge.facts()
    # An attribute's value may be some node's name too, so an edge is told by its relation.
    linking = Counter(f.relation for f in facts if isinstance(f.object, Entity))
    stated = Counter(fact.relation for fact in facts)
    found = len(nodes), sum(count for relation, count in linking.items() if count == stated[relation])
    print(
        f"{paths[0].name:34}{found[0]:7,} nodes   {found[1]:7,} edges {len(facts):8,} facts{seconds:7.2f} s"
    )
    return found == expected


def rdf_file(path: Path, scratch: Path) -> bool:
    """Check that a file's triples are all facts, and all come out again."""
    knowledge, seconds = load(path)
    with knowledge:
        facts = knowledge.facts()
        knowledge.export(scratch / "out.nt")
    subjects, expected = len({fact.subject.id for fact in facts}), canonical(path)
    print(f"{path.name:34}{subjects:7,} subjects{'':14}{len(facts):8,} facts{seconds:7.2f} s")
    return (
        subjects == RDF_SUBJECTS and len(facts) == len(expected) and canonical(scratch / "out.nt") == expected
    )


def w3c_test(suite: Path, test: dict[str, str], scratch: Path) -> bool:
    """Add a test's input and export it. A syntax test has no expected graph, so its own is taken."""
    source = suite / test["input"]
    given = scratch / source.name
    base = f"@base <{test['base']}> .\n".encode() if test["format"] == "turtle" else b""
    given.write_bytes(base + source.read_bytes())
    with load(given)[0] as knowledge:
        knowledge.export(scratch / "out.nt")
    return canonical(scratch / "out.nt") == canonical(suite / test["expected"] if test["expected"] else given)


def main() -> None:
    """Run every check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A folder with graph_files and w3c_rdf.")
    data = parser.parse_args().data
    files, suite = data / "graph_files", data / "w3c_rdf"
    failed: list[str] = []

    def check(name: str, run, *arguments: object) -> bool:
        try:
            cause = None if run(*arguments) else "differs from what was expected"
        except AgentKitError as error:
            cause = str(error)
        if cause:
            failed.append(f"FAILED {name}: {cause}")
        return not cause

    with tempfile.TemporaryDirectory() as folder:
        for names, expected in PROPERTY_GRAPHS.items():
            check(names[0], property_graph, [files / name for name in names], expected)
        for name in RDF_FILES:
            check(name, rdf_file, files / name, Path(folder))
        tests = list(map(json.loads, (suite / "tests.jsonl").read_text(encoding="utf-8").splitlines()))
        for group in dict.fromkeys((test["format"], test["kind"]) for test in tests):
            own = [test for test in tests if (test["format"], test["kind"]) == group]
            passed = sum(check(test["name"], w3c_test, suite, test, Path(folder)) for test in own)
            print(f"W3C {' '.join(group):30}{passed:7} of {len(own)} pass")
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    main()
