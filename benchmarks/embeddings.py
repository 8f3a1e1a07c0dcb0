"""Real embeddings of the benchmark data's texts and questions, cached in a folder."""

import gzip
import hashlib
import json
import random
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import metaqa
import numpy as np
from questions import read_lines

from agentkit.knowledge.search.encoder import DEFAULT, embed, onnx_encoder

MULTIHOP = ("2wiki", "hotpotqa", "musique")
CHUNK = 20_000


def embedded(texts: list[str], cache: Path) -> np.ndarray:
    """Give the default encoder's vectors, in float16 as a knowledge base stores them."""
    cache.mkdir(parents=True, exist_ok=True)
    parts = []
    for start in range(0, len(texts), CHUNK):
        chunk = texts[start : start + CHUNK]
        file = cache / f"{hashlib.sha256(json.dumps(chunk).encode()).hexdigest()[:16]}.npy"
        if not file.exists():
            np.save(file, embed(onnx_encoder(DEFAULT), chunk).astype(np.float16))
        parts.append(np.load(file))
    return np.concatenate(parts)


def film_triples(data: Path) -> list[list[str]]:
    lines = (data / "metaqa/kb.txt").read_text(encoding="utf-8").splitlines()
    return [[s, r.replace("_", " "), o] for s, r, o in (line.split("|") for line in lines)]


def film_facts(data: Path) -> list[str]:
    return [" ".join(triple) for triple in film_triples(data)]


def film_paths(data: Path, count: int) -> list[str]:
    """Give two-step paths through a film, as in "Al Pacino: film directed by Michael Mann"."""
    around = defaultdict(list)
    for film, relation, other in film_triples(data):
        around[film].append((relation, other))
    paths = {f"{a}: film {r} {b}" for own in around.values() for (_, a), (r, b) in permutations(own, 2)}
    return random.Random(0).sample(sorted(paths), count)


def freebase_facts(data: Path) -> list[str]:
    folder = data / "fb15k237"
    names = dict(line.split("\t") for line in (folder / "entity2text.tsv").read_text("utf-8").splitlines())
    lines = gzip.decompress((folder / "train.tsv.gz").read_bytes()).decode().splitlines()
    facts = (
        f"{names[s]} {r.rsplit('/')[-1].replace('_', ' ')} {names[o]}" for s, r, o in map(str.split, lines)
    )
    return list(dict.fromkeys(facts))


def passages(data: Path) -> list[str]:
    every = (row for name in MULTIHOP for row in read_lines(data / "multihop" / name / "corpus.jsonl"))
    return list(dict.fromkeys(f"{row['title']}\n{row['text']}" for row in every))


def film_questions(data: Path, split: str) -> list[str]:
    return [row["question"] for hops in (1, 2, 3) for row in metaqa.questions(data, hops, split, 333)]


def multihop_questions(data: Path) -> list[str]:
    folders = [data / "multihop" / name for name in MULTIHOP]
    return [row["question"] for folder in folders for row in read_lines(folder / "questions.jsonl")]


def million(data: Path, cache: Path) -> np.ndarray:
    """Give both graphs' facts, and as many paths as make a million."""
    facts = [embedded(texts(data), cache) for texts in (film_facts, freebase_facts)]
    return np.concatenate([*facts, embedded(film_paths(data, 1_000_000 - sum(map(len, facts))), cache)])
