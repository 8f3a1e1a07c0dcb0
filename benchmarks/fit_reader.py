"""Fit the question reader's weights on the development domains, and write them into the package.

Each round reads every question with the current weights, marks the readings that give its answers, and
refits, staying near the starting values in `prior.json`. Then confidence is calibrated on the outcome.
"""

import argparse
import json
from pathlib import Path

import questions

from agentkit.knowledge.learning.examples import spelling
from agentkit.knowledge.learning.softmax import Option, fit
from agentkit.knowledge.learning.teaching import answers_of, candidates
from agentkit.knowledge.reading import weights
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.reader import rank
from agentkit.knowledge.retrieval.subgraph import decide, outcome_features
from agentkit.runtime.deadline import Deadline

PRIOR = json.loads(Path(__file__).with_name("prior.json").read_text(encoding="utf-8"))
BOLDNESS = 1.0  # A doubtful answer, marked so by its confidence, is of more use than none.
PENALTY, KEEP, ROUNDS = 1.0, 16, 3


def read(kb, question: str, keep: int):
    return candidates(question, kb._retriever, kb._retriever.scene(kb._replica.snapshot, None), keep)


def choice(kb, example: dict) -> list[Option]:
    reader, readings = read(kb, example["question"], KEEP)
    expected, options = set(map(spelling, example["answers"])), []
    for reading in readings[: 2 * KEEP] + [own for own in readings[2 * KEEP :] if not own.hops]:
        features, given = reading.features(), set()
        if reading.hops:
            execution = Execution(reading, reader.graph, reader.vocabulary, 3000)
            given = answers_of(execution, reader, 3000)
            for name, value in outcome_features(execution).items():
                features[name] = features.get(name, 0) + value
        options.append(Option(features, 0, given == expected))
    return options


def outcome(kb, example: dict) -> list[Option]:
    reader, readings = read(kb, example["question"], 8)
    verdict = decide(reader, rank(readings), Deadline())
    if not verdict.best or not verdict.best.walk.ends:
        return []
    right = answers_of(verdict.best, reader, 3000) == set(map(spelling, example["answers"]))
    return [Option(verdict.features, 0, right), Option({}, 0, not right)]


def fit_weights(domains: list) -> None:
    """Set the weights in this process."""
    weights.WEIGHTS.update(PRIOR)
    examples = [(kb, example) for kb, own in domains for example in own]
    for _ in range(ROUNDS):
        # An order to act has a sensible reading all the same; it is the check of its words that refuses it.
        # Nearly any reading gives "no", so such answers teach nothing.
        choices = [
            choice(kb, example)
            for kb, example in examples
            if example["kind"] != "action" and example["answers"] != ["no"]
        ]
        weights.WEIGHTS.update(
            fit([own for own in choices if any(option.right for option in own)], PENALTY, PRIOR)
        )
    weights.WEIGHTS["nothing"] -= BOLDNESS
    prior = {name: value for name, value in PRIOR.items() if name.startswith("sure")}
    weights.WEIGHTS.update(
        fit([own for kb, example in examples if (own := outcome(kb, example))], PENALTY, prior)
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    fit_weights([questions.domain(name) for name in questions.DEVELOPMENT])
    rounded = {name: round(value, 2) for name, value in weights.WEIGHTS.items() if name in PRIOR}
    weights.FILE.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
