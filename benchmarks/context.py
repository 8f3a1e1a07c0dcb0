"""How often the sentence with the answer survives compression to an eighth, and what the schema costs.

A question counts if its answer, other than yes or no, occurs in a gold passage. It survives if a whole
sentence of a gold passage that holds the answer is kept. Tokens are SmolLM2's. Weights are fitted on the
even-numbered questions (`fit_excerpts.py`), and figures come from the odd ones.

- plain: the gold passages shuffled among the distractors that BM25 finds most like the question.
- untitled: the same, with no titles.
- run-on: with no titles and no line breaks either.
- retrieved: `kb.retrieve(k).render(budget)`, where a passage that search misses is a loss too.

The software manuals are measured in the same ways, on their own splits. There the model-labelled phrase of
the last hop must be kept, and the plain context is the retrieved passages, shuffled.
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
from caching import Cached
from corpora import MANUALS, manual
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from agentkit import Document, Evidence, KnowledgeBase
from agentkit.knowledge.excerpts import excerpt
from agentkit.knowledge.retrieval.summary import outline
from agentkit.knowledge.search.encoder import DEFAULT, onnx_encoder

SETS = ("2wiki", "hotpotqa", "musique")
SETTINGS = [
    ("plain", 30),
    ("untitled", 30),
    ("run-on", 30),
    ("plain", 10),
    ("retrieved", 20),
    ("retrieved", 10),
]
MANUAL_SETTINGS = [("plain", 10), ("retrieved", 20), ("retrieved", 10), ("retrieved", 5)]
RATIO = 8
# The measure's own sentences, not the product's.
SENTENCE = re.compile(r"(?<=[\w)\"]{2}[.!?])(?<!\b[A-Z][a-z]\.)\s+(?=[A-Z\"])")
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
        joint = " " if kind == "run-on" else "\n\n"
        yield Case(question, joint.join(form.format(**passages[id]) for id in ids), wanted, gold)


@cache
def manuals(work: Path, split: str) -> list[tuple[KnowledgeBase, list]]:
    encoder = Cached(onnx_encoder(DEFAULT), work)
    own = [path for path in MANUALS if json.loads(path.read_text(encoding="utf-8"))["split"] == split]
    return [manual(path, encoder, work) for path in own]


def manual_cases(work: Path, split: str, kind: str, size: int) -> Iterator[Case]:
    for kb, asked in manuals(work, split):
        for case in asked:
            context = evidence = kb.retrieve(case.question, k=size)
            texts = [" ".join(passage.text.split()) for passage in evidence.passages]
            if kind == "plain":
                texts = [passage.text.strip() for passage in evidence.passages]
                context = "\n\n".join(random.Random(case.number).sample(texts, len(texts)))
            # A phrase is labelled without its markup, so it is looked for by its letters and digits.
            patterns = [r"[\W_]*".join(filter(str.isalnum, phrase)) for _, phrase in case.gold]
            gold = [[found for text in texts for found in re.findall(p, text, re.I)] for p in patterns]
            yield Case(case.question, context, gold[-1], gold)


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


def survival(options: argparse.Namespace, contexts: set[str]) -> None:
    print("| Context | Passages | Questions | Budget | " + " | ".join(SETS), end=" ")
    print("| All | Cutting the end | Uncompressed | Every gold passage quoted |\n" + "| --- " * 11 + "|")
    for kind, size in (setting for setting in SETTINGS if setting[0] in contexts):
        found = (
            cases(options.data / "multihop" / n, options.store, not options.dev, kind, size) for n in SETS
        )
        rows = [np.array([measure(case) for case in own]) for own in found]
        *shares, budget = (every := np.concatenate(rows)).mean(axis=0)
        cells = " | ".join(f"{share:.1%}" for share in [*(own[:, 0].mean() for own in rows), *shares])
        print(f"| {kind} | {size} | {len(every)} | {budget:.0f} | {cells} |", flush=True)


def manual_survival(options: argparse.Namespace) -> None:
    print("| Manuals | Passages | Questions | Budget | Kept | Cutting the end | Uncompressed |")
    print("| --- " * 7 + "|")
    for kind, size in MANUAL_SETTINGS:
        rows = list(map(measure, manual_cases(options.work, "dev" if options.dev else "test", kind, size)))
        *shares, _, budget = np.mean(rows, axis=0)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {kind} | {size} | {len(rows)} | {budget:.0f} | {cells} |", flush=True)


def schemas(data: Path) -> None:
    """Count the tokens of the same relations and types in three forms, and of what the prompt holds."""
    graphs = {
        "Company tables": Path(__file__).parent / "domains/company/data",
        "MetaQA": data / "metaqa/kb.txt",
        "LDBC": data / "graph_files/neo4j_ldbc",
        "Air routes": data / "graph_files/air-routes-small.graphml",
        "UMLS": data / "umls/train.tsv",
        "FB15k-237 (valid)": data / "fb15k237/valid.tsv",
    }
    print(
        "| Graph | Relations | Flat | Prose | JSON Schema, minified | In the prompt |\n" + "| --- " * 6 + "|"
    )
    for name, path in graphs.items():
        with KnowledgeBase(encoder=None) as kb:
            kb.add(path)
            scene = kb._server._retriever.scene(kb._replica.current(), None)
            prose, types = [], {}
            for n, relation in enumerate(relations := scene.lexicon.profile.relations):
                subject, target = (scene.describe_end(hop)[1:-1] for hop in (2 * n + 1, 2 * n))
                prose.append(f"Each {subject} can have {relation}, which is a {target}.")
                values = {"date": {"type": "string", "format": "date"}, "number": {"type": "number"}}
                value = (values | {"entity": {"type": "string"}}).get(target, {"$ref": f"#/$defs/{target}"})
                types.setdefault(subject, {"type": "object", "properties": {}})["properties"][relation] = (
                    value
                )
            minified = json.dumps({"$defs": types}, separators=(",", ":"))
            forms = outline(scene, 10**9), " ".join(prose), minified, outline(scene)
            print(f"| {name} | {len(relations)} | " + " | ".join(f"{count(form):,}" for form in forms) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--store", type=Path, required=True, help="A folder that keeps the knowledge bases.")
    parser.add_argument("--work", type=Path, required=True, help="The same for the manuals.")
    parser.add_argument(
        "--contexts", nargs="+", default=["plain", "untitled", "run-on", "retrieved", "manuals", "schema"]
    )
    parser.add_argument("--dev", action="store_true", help="Measure on the questions that were fitted on.")
    options = parser.parse_args()
    if contexts := set(options.contexts) - {"manuals", "schema"}:
        survival(options, contexts)
    if "manuals" in options.contexts:
        manual_survival(options)
    if "schema" in options.contexts:
        schemas(options.data)


if __name__ == "__main__":
    main()
