"""How well questions are answered with no language model: untaught, taught, and on fresh wording."""

import argparse
from pathlib import Path
from time import perf_counter

import metaqa
import numpy as np
import questions

from agentkit import KnowledgeBase
from agentkit.knowledge.learning.examples import spelling
from agentkit.knowledge.learning.teaching import answers_of, candidates
from agentkit.knowledge.reading.planning import Execution

COLUMNS = ("Questions", "Hits@1", "Right in the top five", "Confident", "Precision", "Mean confidence")


def in_top_five(kb: KnowledgeBase, example: dict) -> bool:
    """Say whether one of the five likeliest paths gives every answer, among at most twice as many."""
    scene = kb._server._retriever.scene(kb._replica.snapshot, None)
    reader, readings = candidates(example["question"], kb._server._retriever, scene, 8)
    expected = set(map(spelling, example["answers"]))
    executions = (Execution(own, reader.graph, reader.vocabulary, 20_000) for own in readings if own.hops)
    return any(
        answers_of(own, reader, 2 * len(expected)) >= expected
        for own, _ in zip(executions, range(5), strict=False)
    )


def outcomes(kb: KnowledgeBase, examples: list[dict], untaught: bool = True) -> np.ndarray:
    """Give a row for each question: answerable, right, in the top five, confident, confidence."""
    rows = []
    for example in examples:
        evidence, expected = kb.retrieve(example["question"]), set(map(spelling, example["answers"]))
        first = evidence.answers[:1]
        right = any(spelling(answer.text) in expected for answer in first)
        near = in_top_five(kb, example) if untaught and expected else np.nan
        rows.append((bool(expected), right, near, evidence.confident, first[0].confidence if first else 0))
    return np.array(rows, float)


def report(label: str, rows: np.ndarray) -> None:
    answerable, confident = rows[rows[:, 0] > 0], rows[rows[:, 3] > 0]
    shares = [*answerable[:, 1:4].mean(axis=0), confident[:, 1].mean(), answerable[:, 4].mean()]
    print(
        f"| {label} | {len(rows):,} | "
        + " | ".join("" if np.isnan(s) else f"{100 * s:.1f}" for s in shares)
        + " |",
        flush=True,
    )


def domains(names: tuple[str, ...]) -> None:
    every, kinds = [], []
    for name in names:
        kb, examples = questions.domain(name)
        report(name, rows := outcomes(kb, examples))
        every.append(rows)
        kinds += [example["kind"] for example in examples]
    report("All of these domains", rows := np.concatenate(every))
    for kind in ("missing", "off_topic", "action"):
        own = rows[np.array(kinds) == kind]
        print(f"Confident on {kind} questions: {own[:, 3].sum():.0f} of {len(own)}")
    answered = rows[rows[:, 4] > 0]
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1.01)):
        own = answered[(answered[:, 4] >= low) & (answered[:, 4] < high)]
        print(
            f"Confidence from {low}: mean {own[:, 4].mean():.2f}, right {own[:, 1].mean():.2f}, of {len(own)}"
        )


def public(data: Path, split: str, count: int | None) -> None:
    kb = KnowledgeBase()
    kb.add(data / "pathquestion/kb.tsv")
    listed = questions.read_lines(
        data / "pathquestion/2hop.jsonl"
    )  # It has no splits; a fifth is for development.
    report("PathQuestion, untaught", outcomes(kb, listed[:380] if split == "dev" else listed[380:]))
    kb = KnowledgeBase()
    kb.add(data / "metaqa/kb.txt")
    asked = {hops: metaqa.questions(data, hops, split, count) for hops in (1, 2, 3)}
    for taught in (0, 100, 300):
        # From the far end of the shuffled development questions, a third for each number of hops.
        pools = [metaqa.questions(data, hops, "dev")[::-1] for hops in (1, 2, 3)]
        start = perf_counter()
        kb.teach([example for trio in zip(*pools, strict=False) for example in trio][:taught], replace=True)
        label = f"taught {taught} in {perf_counter() - start:.1f} s" if taught else "untaught"
        for hops, examples in asked.items():
            report(f"MetaQA {hops}-hop, {label}", outcomes(kb, examples, not taught))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Without it, only the question domains are scored.")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument(
        "--questions", type=int, help="MetaQA questions for each number of hops. Default: all."
    )
    options = parser.parse_args()
    print("| | " + " | ".join(COLUMNS) + " |\n" + "| --- " * (len(COLUMNS) + 1) + "|")
    if options.data:
        public(options.data, options.split, options.questions)
    domains(questions.TEST if options.split == "test" else questions.DEVELOPMENT)


if __name__ == "__main__":
    main()
