"""How often the sentence with the answer survives compression to an eighth, and what the schema costs.

A question counts if its answer, other than yes or no, occurs in a gold passage. It survives if a whole
sentence of a gold passage that holds the answer is kept. Tokens are SmolLM2's. Weights are fitted on the
even-numbered questions (`--fit`), and figures come from the odd ones.

- plain: the gold passages shuffled among the distractors that BM25 finds most like the question.
- untitled: the same, with no titles.
- retrieved: `kb.retrieve(k).render(budget)`, where a passage that search misses is a loss too.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from scipy.optimize import minimize
from tokenizers import Tokenizer

from agentkit import Document, Evidence, KnowledgeBase
from agentkit.knowledge import rendering
from agentkit.knowledge.excerpts import excerpt, scoring, splitting

SETS = ("2wiki", "hotpotqa", "musique")
SETTINGS = [("plain", 30), ("untitled", 30), ("plain", 10), ("retrieved", 20), ("retrieved", 10)]
RATIO = 8
SENTENCE = re.compile(r"(?<=[a-z0-9)\"]{2}[.!?])\s+(?=[A-Z\"])")  # The measure's own, not the product's.
TOKENIZER = Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))


class Case(NamedTuple):
    question: str
    context: str | Evidence
    wanted: list[str]  # The gold sentences that hold the answer.
    gold: list[list[str]]  # The sentences of each gold passage.


def count(text: str) -> int:
    return len(TOKENIZER.encode(text).ids)


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@cache
def corpus(folder: Path) -> dict[str, dict]:
    return {p["id"]: p | {"text": " ".join(p["text"].split())} for p in lines(folder / "corpus.jsonl")}


@cache
def similar(folder: Path) -> dict[str, list[str]]:
    import bm25s

    passages, questions = corpus(folder), [q["question"] for q in lines(folder / "questions.jsonl")]
    index = bm25s.BM25()
    texts = [f"{p['title']} {p['text']}" for p in passages.values()]
    index.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
    found, _ = index.retrieve(bm25s.tokenize(questions, show_progress=False), k=40, show_progress=False)
    return dict(zip(questions, np.array(list(passages))[found].tolist(), strict=True))


@cache
def knowledge(folder: Path, store: Path) -> KnowledgeBase:
    kb = KnowledgeBase(store / f"{folder.name}.kb")
    if not kb.schema().passages:
        kb.add([Document(id=p["id"], title=p["title"], text=p["text"]) for p in corpus(folder).values()])
    return kb


def cases(folder: Path, store: Path, parity: int, kind: str, size: int) -> Iterator[Case]:
    passages = corpus(folder)
    for number, row in list(enumerate(lines(folder / "questions.jsonl")))[parity::2]:
        question, answers = row["question"], [a for a in row["answers"] if a.lower() not in ("yes", "no")]
        gold = [SENTENCE.split(passages[id]["text"]) for id in row["gold"]]
        patterns = [re.compile(rf"(?<!\w){re.escape(answer)}(?!\w)", re.I) for answer in answers]
        if not (wanted := [s for own in gold for s in own if any(p.search(s) for p in patterns)]):
            continue
        if kind == "retrieved":
            yield Case(question, knowledge(folder, store).retrieve(question, k=size), wanted, gold)
            continue
        ids = list(dict.fromkeys([*row["gold"], *similar(folder)[question]]))[:size]
        random.Random(number).shuffle(ids)
        form = "{title}: {text}" if kind == "plain" else "{text}"
        yield Case(question, "\n\n".join(form.format(**passages[id]) for id in ids), wanted, gold)


def measure(case: Case) -> tuple[float, ...]:
    plain = isinstance(case.context, str)
    whole = case.context if plain else case.context.render(10**6)
    tokens = TOKENIZER.encode(whole)
    budget = len(tokens.ids) // RATIO
    kept = excerpt(whole, case.question, budget, count) if plain else case.context.render(budget, count)
    assert count(kept) <= budget
    survives = [
        any(s in text for s in case.wanted) for text in (kept, whole[: tokens.offsets[budget][0]], whole)
    ]
    return *survives, all(any(s in kept for s in own) for own in case.gold), budget


def survival(options: argparse.Namespace) -> None:
    print("| Context | Passages | Questions | Budget | " + " | ".join(SETS), end=" ")
    print("| All | Cutting the end | Uncompressed | Every gold passage quoted |\n" + "| --- " * 11 + "|")
    for kind, size in (setting for setting in SETTINGS if setting[0] in options.contexts):
        found = (
            cases(options.data / "multihop" / n, options.store, not options.dev, kind, size) for n in SETS
        )
        rows = [np.array([measure(case) for case in own]) for own in found]
        *shares, budget = (every := np.concatenate(rows)).mean(axis=0)
        cells = " | ".join(f"{share:.1%}" for share in [*(own[:, 0].mean() for own in rows), *shares])
        print(f"| {kind} | {size} | {len(every)} | {budget:.0f} | {cells} |", flush=True)


def fit(examples: list[Case], ranked: bool) -> tuple[list[float], list[float]]:
    """Fit a softmax over sentences to the answer's sentence, and with half the weight to each gold passage."""
    rows, starts, groups = [], [], []
    for question, context, wanted, gold in examples:
        sections = rendering.sections(context.passages) if ranked else splitting.sections(context)
        texts = [sentence.strip() for section in sections for sentence in section.sentences]
        for weight, own in [(1.0, wanted), *((0.5 / len(gold), own) for own in gold)]:
            hits = [n for n, t in enumerate(texts) if any(s in t or (t in s and len(t) > 30) for s in own)]
            if hits:
                groups.append((len(starts), weight, len(rows) + np.array(hits)))
        starts.append(len(rows))
        for outer, inner in scoring.features(question, sections, ranked):
            rows += [outer + row for row in inner]
    x, owner = np.array(rows), np.repeat(np.arange(len(starts)), np.diff([*starts, len(rows)]))
    case, share = (np.array(column) for column in list(zip(*groups, strict=True))[:2])
    members = np.concatenate([group[2] for group in groups])
    group = np.repeat(np.arange(len(groups)), [len(group[2]) for group in groups])

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(x @ w)
        total, good = np.bincount(owner, odds), np.bincount(group, odds[members])
        slope = odds * (np.bincount(case, share, len(total)) / total)[owner]
        slope -= np.bincount(members, odds[members] * (share / good)[group], len(odds))
        return share @ np.log(total[case] / good) + 0.3 * w @ w, slope @ x + 0.6 * w

    best = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B")
    print(f"loss {best.fun / share.sum():.3f}")
    found = best.x.round(2).tolist()
    return found[: len(outer)], found[len(outer) :]


def refit(options: argparse.Namespace) -> None:
    fitted = json.loads(scoring.WEIGHTS.read_text(encoding="utf-8"))
    for name, kinds in {"plain": ["plain", "untitled"], "ranked": ["retrieved"]}.items():
        if kinds[0] in options.contexts:
            folders = [options.data / "multihop" / name for name in SETS]
            examples = [c for f in folders for kind in kinds for c in cases(f, options.store, 0, kind, 20)]
            fitted[name] = fit(examples, name == "ranked")
    scoring.WEIGHTS.write_text(json.dumps(fitted) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--store", type=Path, required=True, help="A folder that keeps the knowledge bases.")
    parser.add_argument("--contexts", nargs="+", default=["plain", "untitled", "retrieved"])
    parser.add_argument("--dev", action="store_true", help="Measure on the even-numbered questions.")
    parser.add_argument("--fit", action="store_true", help="Write new weights.")
    options = parser.parse_args()
    (refit if options.fit else survival)(options)


if __name__ == "__main__":
    main()
