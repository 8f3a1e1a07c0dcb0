"""Fit the network that scores sentences, on the even-numbered questions of `multihop` and the dev manuals.

The loss is a softmax over a context's sentences: first for one with the answer, and with half the weight for
one from each gold passage, so that the steps to the answer are kept too.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from context import SETS, Case, cases, manual_cases
from scipy.optimize import minimize

from agentkit.knowledge import rendering
from agentkit.knowledge.excerpts import scoring, splitting

HIDDEN = 6  # In cross-validation 12 did no better, and none lost two points.
CONTEXTS = {
    "plain": [("plain", 30), ("untitled", 20), ("plain", 10), ("run-on", 15)],
    "ranked": [("retrieved", 20), ("retrieved", 10), ("retrieved", 5)],
}
MANUAL_CONTEXTS = {"plain": [("plain", 10)], "ranked": [("retrieved", 20), ("retrieved", 5)]}


def fit(examples: list[Case], ranked: bool) -> dict[str, list]:
    rows, starts, groups = [], [], []
    for question, context, wanted, gold in examples:
        sections = rendering.sections(context.passages) if ranked else splitting.sections(context)
        sections = list(map(splitting.unheaded, sections))
        texts = [sentence.strip() for section in sections for sentence in section.sentences]
        for weight, own in [(1.0, wanted), *((0.5 / len(gold), own) for own in gold)]:
            hits = [n for n, t in enumerate(texts) if any(s in t or (t in s and len(t) > 30) for s in own)]
            if hits:
                groups.append((len(starts), weight, len(rows) + np.array(hits)))
        starts.append(len(rows))
        for outer, inner in scoring.features(question, sections, ranked):
            rows += [outer + row for row in inner]
    x, owner = np.array(rows, np.float32), np.repeat(np.arange(len(starts)), np.diff([*starts, len(rows)]))
    case, share = (np.array(column) for column in list(zip(*groups, strict=True))[:2])
    members = np.concatenate([group[2] for group in groups])
    group = np.repeat(np.arange(len(groups)), [len(group[2]) for group in groups])
    # Row 0 is the linear part. The last column holds each hidden unit's weight in the output.
    decay = len(examples) / 1200 * np.array([0.5, *[3.0] * HIDDEN])[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        w = flat.reshape(HIDDEN + 1, -1)
        units, out = x @ w[:, :-1].T.astype(np.float32), np.array([1, *w[1:, -1]], np.float32)
        active = units > 0
        active[:, 0] = True
        odds = np.exp(((units := units * active) @ out).astype(float))
        total, good = np.bincount(owner, odds), np.bincount(group, odds[members])
        slope = odds * (np.bincount(case, share, len(total)) / total)[owner]
        slope -= np.bincount(members, odds[members] * (share / good)[group], len(odds))
        slope = slope.astype(np.float32)
        gradient = np.column_stack([(slope[:, None] * active * out).T @ x, slope @ units]).astype(float)
        gradient[0, -1] = 0
        return share @ np.log(total[case] / good) + (decay * w * w).sum(), (gradient + 2 * decay * w).ravel()

    start = np.random.default_rng(0).normal(0, 0.2, (HIDDEN + 1) * (x.shape[1] + 1))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200})
    w = best.x.reshape(HIDDEN + 1, -1).round(3)
    parts = {"section": w[:, : len(outer)], "sentence": w[:, len(outer) : -1], "out": w[:, -1]}
    return {name: part.tolist() for name, part in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--store", type=Path, required=True, help="A folder that keeps the knowledge bases.")
    parser.add_argument("--work", type=Path, required=True, help="The same for the manuals.")
    parser.add_argument("--networks", nargs="+", choices=CONTEXTS, default=list(CONTEXTS))
    options = parser.parse_args()
    fitted = json.loads(scoring.WEIGHTS.read_text(encoding="utf-8"))
    for name in options.networks:
        folders = [options.data / "multihop" / own for own in SETS]
        found = [c for f in folders for form in CONTEXTS[name] for c in cases(f, options.store, 0, *form)]
        found += [c for form in MANUAL_CONTEXTS[name] for c in manual_cases(options.work, "dev", *form)]
        fitted[name] = fit(found, name == "ranked")
    scoring.WEIGHTS.write_text(json.dumps(fitted) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
