"""Passage search beside plain fusion (bm25s and one exact dense search): recall, latency and indexing time.

The shipped network was fitted on the multi-hop questions, so our recall on those comes from
`fit_chains.py --folds 5`. Here it is taken on the test manuals, which it has not seen.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from time import perf_counter

import bm25s
import numpy as np
import Stemmer
from caching import Cached
from corpora import MANUALS, SETS, all_passages, cases, documents, indexed, manual, multihop_kb

from agentkit import Document, KnowledgeBase
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.search.encoder import DEFAULT, embed, onnx_encoder

COPIES = 10


class Fusion:
    """The peer, over the same passages and vectors."""

    def __init__(self, texts, vectors, encoder):
        self.stemmer, self.vectors, self.encoder = Stemmer.Stemmer("english"), vectors, encoder
        self.index = bm25s.BM25()
        self.index.index(
            bm25s.tokenize(texts, stemmer=self.stemmer, show_progress=False), show_progress=False
        )

    def scores(self, question):
        (words,) = bm25s.tokenize(question, stemmer=self.stemmer, return_ids=False, show_progress=False)
        terms = self.index.get_scores(words) if words else np.zeros(len(self.vectors))
        return terms, self.vectors @ embed(self.encoder, [question], query=True)[0]

    def by_score(self, question):
        terms, cosines = self.scores(question)
        return best(terms / max(terms.max(), 1e-9) + cosines, 5)

    def by_rank(self, question):
        fused = np.zeros(len(self.vectors))
        for scores in self.scores(question):
            fused[best(scores, 100)] += 1 / (60 + np.arange(min(100, len(fused))))
        return best(fused, 5)


def recall(data, work, encoder):
    print("Recall@5 of fusion by score, fusion by rank, and ours where it is unseen")
    runs = [
        (label, multihop_kb(data, name, True, encoder, work), asked, False)
        for name in SETS
        for label, asked in [(name, cases(data, name)), (f"{name}, first hop", cases(data, name, True))]
        if asked
    ]
    tests = [path for path in MANUALS if '"split": "test"' in path.read_text(encoding="utf-8")]
    runs += [(path.stem, *manual(path, encoder, work), True) for path in tests]
    groups = defaultdict(list)
    for label, kb, asked, unseen in runs:
        passages = all_passages(kb)
        texts = list(map(indexed, passages))
        peer = Fusion(texts, embed(encoder, texts), encoder)
        for case in asked:
            found = [[passages[at] for at in rank(case.question)] for rank in (peer.by_score, peer.by_rank)]
            found += [kb.retrieve(case.question).passages] if unseen else []
            for group in (label, f"~ {case.kind}", "~ all manuals") if unseen else (label,):
                groups[group].append(list(map(case.recall, found)))
    for group, recalls in sorted(groups.items()):
        figures = " ".join(f"{100 * mean:6.1f}" for mean in np.mean(recalls, axis=0))
        print(f"{group.removeprefix('~ '):<22} {len(recalls):>4} questions {figures}")


class Known:
    """The real encoder for questions, and given vectors for passages, which are not split again."""

    def __init__(self, encoder, texts, vectors):
        self.name, self.encoder = encoder.name, encoder
        self.rows, self.vectors = {" ".join(text.split()): row for row, text in enumerate(texts)}, vectors

    def count_tokens(self, text):
        return 1

    def encode(self, texts):
        rows = [self.rows.get(" ".join(text.split())) for text in texts]
        pairs = zip(texts, rows, strict=True)
        return [self.encoder.encode([text])[0] if row is None else self.vectors[row] for text, row in pairs]


def enlarged(texts, vectors):
    """Copy a corpus, giving each copy its own rare names and moving its vectors to a cosine of about 0.7."""
    capitalised, rng = re.compile(r"\b[A-Z][a-z]+"), np.random.default_rng(0)
    holders = Counter(word for text in texts for word in set(capitalised.findall(text)))
    copies, moved = list(texts), [vectors]
    for mark in "bcfjkqvxz"[: COPIES - 1]:
        renamed = {word: word + mark for word, count in holders.items() if count <= 100}
        copies += [
            capitalised.sub(lambda found, r=renamed: r.get(found[0], found[0]), text) for text in texts
        ]
        noisy = vectors + vectors[rng.permutation(len(vectors))]
        moved.append(noisy / np.linalg.norm(noisy, axis=1, keepdims=True))
    return copies, np.concatenate(moved)


def latency(data, work, cached):
    print("Median and p99 ms a question, the encoder included: ours, the peer, and the ratio of medians")
    corpora = {}
    for name in SETS:
        texts = list(map(indexed, all_passages(multihop_kb(data, name, True, cached, work))))
        corpora[name] = texts, embed(cached, texts), [case.question for case in cases(data, name)]
    texts, vectors, questions = (np.concatenate(part) for part in zip(*corpora.values(), strict=True))
    texts, questions = list(map(str, texts)), list(map(str, questions[::3]))
    corpora["all three"] = texts, vectors, questions
    corpora[f"{COPIES} copies"] = *enlarged(texts, vectors), questions
    for name, (texts, vectors, questions) in corpora.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            KnowledgeBase(folder, Known(cached.inner, texts, vectors), cache=0) as kb,
        ):
            kb.add(Document(str(at), *text.split("\n", 1)[::-1]) for at, text in enumerate(texts))
            searches, seconds = (kb.retrieve, Fusion(texts, vectors, cached.inner).by_score), ([], [])
            for start in range(0, len(questions), 25):  # In turns, so that both meet the same machine.
                for search, own in zip(searches, seconds, strict=True):
                    for question in questions[start : start + 25]:
                        began = perf_counter()
                        search(question)
                        own.append(perf_counter() - began)
        (ours, our_tail), (peer, peer_tail) = 1000 * np.percentile(seconds, [50, 99], axis=1).T
        print(
            f"{name:<10} {len(texts):>7,} passages  {ours:5.2f} {our_tail:6.2f}   "
            f"{peer:5.2f} {peer_tail:6.2f}   {ours / peer:.2f}x",
            flush=True,
        )


def indexing(data, work, encoder):
    given = documents(data, "musique")
    with tempfile.TemporaryDirectory() as folder, KnowledgeBase(folder, encoder.inner) as kb:
        embed(encoder.inner, ["Load the model."])
        began = perf_counter()
        kb.add(given)
        whole = perf_counter() - began
        texts = list(map(indexed, all_passages(kb)))
    began = perf_counter()
    embed(encoder.inner, texts)
    alone = perf_counter() - began
    print(f"Indexing {len(texts):,} passages: {whole:.1f} s; embedding {alone:.1f} s; {whole / alone:.2f}x")


def main():
    parts = {part.__name__: part for part in (recall, latency, indexing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--work", default=".bench", help="a folder for embeddings and knowledge bases")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.data, options.work, Cached(onnx_encoder(DEFAULT), options.work))


if __name__ == "__main__":
    main()
