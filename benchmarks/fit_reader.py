"""Fit the question reader's weights on the development domains, and write them into the package.

Each round reads every question with the current weights, marks the readings that give its answers, and
refits, staying near the starting values in `prior.json`. Then confidence is calibrated on the outcome.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import questions
import reading

from agentkit.knowledge.learning.examples import spelling
from agentkit.knowledge.learning.softmax import Option, fit
from agentkit.knowledge.learning.teaching import answers_of, candidates
from agentkit.knowledge.reading import weights
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.reader import rank
from agentkit.knowledge.retrieval.deciding import decide, outcome_features
from agentkit.knowledge.retrieval.request import Request

PRIOR = json.loads(Path(__file__).with_name("prior.json").read_text(encoding="utf-8"))
BOLDNESS = 1.0  # A doubtful answer, marked so by its confidence, is of more use than none.
PENALTY, KEEP, ROUNDS = 2.0, 16, 3


def read(kb, question: str, keep: int):
    return candidates(
        question, kb._server._retriever, kb._server._retriever.scene(kb._replica.snapshot, None), keep
    )


def choice(kb, example: dict) -> list[Option]:
    reader, readings = read(kb, example["question"], KEEP)
    expected, options = set(map(spelling, example["answers"])), []
    for own in readings[: 2 * KEEP] + [own for own in readings[2 * KEEP :] if not own.hops]:
        features, given = own.features(), set()
        if own.hops:
            execution = Execution(own, reader.graph, reader.vocabulary, 3000)
            given = answers_of(execution, reader, 3000)
            for name, value in outcome_features(execution).items():
                features[name] = features.get(name, 0) + value
        options.append(Option(features, 0, given == expected))
    return options


def outcome(kb, example: dict) -> list[Option]:
    reader, readings = read(kb, example["question"], 8)
    verdict = decide(reader, rank(readings), Request(example["question"]))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", type=int, help="Write nothing: score each domain with weights that never saw it."
    )
    folds = parser.parse_args().folds
    domains = {name: questions.domain(name) for name in questions.DEVELOPMENT}
    if not folds:
        fit_weights(list(domains.values()))
        rounded = {name: round(weights.WEIGHTS[name], 2) for name in PRIOR}
        weights.FILE.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
        return
    scored = []
    for fold in range(folds):
        unseen = questions.DEVELOPMENT[fold::folds]
        fit_weights([domain for name, domain in domains.items() if name not in unseen])
        for name in unseen:
            scored.append(reading.outcomes(*domains[name]))
            reading.report(name, scored[-1])
    reading.report("All of these domains", np.concatenate(scored))


if __name__ == "__main__":
    main()
