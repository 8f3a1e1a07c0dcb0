"""Fit the network that ranks passage chains, or cross-validate it.

Searches are run with the network so far, and each step of each is kept with its right choices; the network
is fitted to those, and the next round searches with it. Needs the `train` extra.
"""

import argparse
import random
from dataclasses import dataclass, replace

import numpy as np
import torch
from caching import Cached
from corpora import MANUALS, SETS, Case, cases, manual, multihop_kb, records_kb, scene_of, written
from questions import DEVELOPMENT

from agentkit.knowledge.chains import mentions, network
from agentkit.knowledge.chains.asked import Asked
from agentkit.knowledge.chains.corpus import Corpus
from agentkit.knowledge.chains.pool import BY_MEANING, BY_TERMS, NAMED
from agentkit.knowledge.chains.ranking import by_chains
from agentkit.knowledge.chains.steps import LINKED
from agentkit.knowledge.retrieval.passages import records
from agentkit.knowledge.search.arrays import best
from agentkit.knowledge.search.encoder import DEFAULT, onnx_encoder
from agentkit.knowledge.search.encoder_names import resolve
from agentkit.runtime.deadline import Deadline

KEPT = (
    24  # Candidates kept of each step: the right ones, the likeliest wrong ones, a few others and the stop.
)
ROUNDS, EPOCHS, HIDDEN = 3, 6, (64, 32)
DECAY, DROPOUT = 0.5, 0.1


class Collection:
    """A knowledge base's passages, searched below its front so that the network can be changed."""

    def __init__(self, kb, encoder):
        self.scene, self.encoder = scene_of(kb), encoder
        self.corpus = self.limited(None)
        self.vectors = self.corpus.vectors(np.arange(len(self.corpus.terms)), self.corpus.sample.shape[1])
        self.by_document = {}
        for number in self.corpus.visible.tolist():
            for passage in records(self.scene, {number: 0.0}, 9):
                self.by_document.setdefault(passage.document, []).append((number, passage.text))

    def limited(self, numbers):
        """Give the corpus with only some passages visible."""
        shelves = []
        for segment in self.scene.segments:
            terms = segment.words.terms
            allowed = (
                self.scene.visible_passages(terms)
                if numbers is None
                else np.isin(terms, self.corpus.terms[numbers])
            )
            shelves.append((segment.words, segment.passage_vectors, allowed))
        return Corpus(shelves)

    def gold(self, case):
        """Map each right passage to the positions in the case's gold that it meets."""
        found = {}
        for document, _ in case.gold:
            for number, text in self.by_document.get(document, ()):
                if met := case.found_by(document, text):
                    found.setdefault(number, set()).update(met)
        return found


@dataclass
class Task:
    group: str
    collection: Collection
    case: Case
    dense: bool = True
    corpus: Corpus = None
    weight: float = 1.0

    def __post_init__(self):
        self.gold = self.collection.gold(self.case)
        self.vector = (
            self.collection.encoder.encode([self.case.question], query=True)[0] if self.dense else None
        )

    def run(self, judge):
        asked = Asked(self.corpus or self.collection.corpus, self.case.question)
        return by_chains(asked, self.vector, 5, judge, Deadline())

    def recall(self, judge):
        """Give Recall@2, Recall@5, and Recall@5 of the same BM25 and cosines added up."""
        ranking, corpus = list(self.run(judge)), self.corpus or self.collection.corpus
        scores = Asked(corpus, self.case.question).scores[corpus.visible]
        scores /= max(scores.max(), 1e-9)
        if self.dense:
            scores += (self.collection.vectors @ self.vector)[corpus.visible]
        rankings = ranking[:2], ranking, corpus.visible[best(scores, 5)].tolist()
        return [len(self.met(own)) / len(self.case.gold) for own in rankings]

    def met(self, passages):
        return set().union(*(self.gold.get(passage, ()) for passage in passages))


class Recorder:
    """A judge that keeps each step, and leans towards the right passages so that their chains are seen."""

    def __init__(self, judge, task, steps, rng):
        self.judge, self.task, self.steps, self.rng = judge, task, steps, rng

    def __call__(self, pool, chains, features):
        logits, task = self.judge(pool, chains, features), self.task
        golden = {pool.rows[p]: met for p, met in task.gold.items() if pool.rows[p] >= 0}
        for own, chain, rows in zip(logits, chains, features, strict=True):
            met = task.met(pool.passages[list(chain)].tolist())
            right = [row for row, meets in golden.items() if meets - met][:4]
            if len(met) == len(task.case.gold):
                right = [len(pool)]
            if not right:
                continue
            wrong = [row for row in (-own[:-1]).argsort().tolist() if row not in chain and row not in right]
            room = KEPT - len(right) - 5
            stop = [len(pool)] * (bool(chain) and right != [len(pool)])
            kept = [*right, *stop, *wrong[:room], *self.rng.sample(wrong[room:], min(4, len(wrong[room:])))]
            padded = np.zeros((KEPT, rows.shape[1]), np.float16)
            padded[: len(kept)] = rows[kept]
            weight = task.weight * (1 if all(row in golden for row in chain) else 0.3)
            self.steps.append((padded, len(right), len(kept), weight, task.case.number))
            own[right] += 2
        return logits


def by_hand(pool, chains, features):
    """The first round's judge: fusion, and a lift for a passage that the chain names."""
    return 6 * features[..., [BY_TERMS, BY_MEANING, NAMED, LINKED + mentions.NAMED]].sum(axis=-1)


def fit(steps):
    """Maximise the probability of taking any right step."""
    torch.manual_seed(0)
    features, right, kept, weight, _ = (
        torch.from_numpy(np.array(column)) for column in zip(*steps, strict=True)
    )
    sample = features[:: len(steps) // 2000 + 1].float().flatten(0, 1)
    mean, scale = sample.mean(0), sample.std(0).clamp(min=0.15)
    layers = [torch.nn.Linear(a, b) for a, b in zip((len(mean), *HIDDEN), (*HIDDEN, 1), strict=True)]
    model = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=DECAY, fused=True)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(steps)).split(128)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, len(batches), pct_start=0.1)
    places = torch.arange(KEPT)
    for batch in batches:
        given = (features[batch].float() - mean) / scale
        given *= (torch.rand(len(batch), 1, len(mean)) > DROPOUT) / (1 - DROPOUT)
        logits = model(given)[..., 0]
        every, good = (logits.masked_fill(places >= n[batch, None], -1e9).logsumexp(1) for n in (kept, right))
        optimiser.zero_grad()
        ((every - good) * weight[batch]).mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        first = layers[0].weight / scale
        arrays = (
            first.T,
            layers[0].bias - first @ mean,
            layers[1].weight.T,
            layers[1].bias,
            layers[2].weight[0],
        )
        return network.Network([np.ascontiguousarray(array.numpy()) for array in arrays])


def record(tasks, judges):
    steps, rng = [], random.Random(0)
    for task in tasks:
        task.run(Recorder(judges[task.case.number % len(judges)], task, steps, rng))
    return steps


def fit_folds(steps, folds):
    """Give a network for each fold that has seen none of its questions; with one fold, one that saw all."""
    return [fit([s for s in steps if folds == 1 or s[-1] % folds != fold]) for fold in range(folds)]


def load(data, work):
    """Give the tasks as they are scored, and variants of them that widen what the network has seen."""
    encoder, rng = Cached(onnx_encoder(DEFAULT), work), random.Random(0)
    tasks, variants = [], []
    for name in SETS:
        weight = 2.5 if name == "musique" else 1  # It has the fewest questions, and the hardest.
        for titled in (True, False):
            collection = Collection(multihop_kb(data, name, titled, encoder, work), encoder)
            label = name if titled else f"{name}, no titles"
            tasks += [Task(label, collection, case, weight=weight) for case in cases(data, name)]
            tasks += [Task(f"{label}, first hop", collection, case) for case in cases(data, name, True)]
            kind = "written" if titled else "written, no titles"
            tasks += [Task(f"{kind}, {min(len(c.gold), 2)} hop", collection, c) for c in written(name)]
    for path in MANUALS:
        if '"split": "dev"' in path.read_text(encoding="utf-8"):
            kb, asked = manual(path, encoder, work)
            collection = Collection(kb, encoder)
            tasks += [Task(f"manuals, {min(len(c.gold), 2)} hop", collection, c, weight=2.5) for c in asked]
    for name in DEVELOPMENT:
        kb, asked = records_kb(name, encoder, work)
        collection = Collection(kb, encoder)
        tasks += [Task(f"records, {min(len(c.gold), 2)} hop", collection, c, weight=1.5) for c in asked]
    for task in tasks:
        draw = rng.random() / task.weight**0.5
        if draw < 0.2:
            variants.append(replace(task, group="no encoder", dense=False, weight=task.weight / 2))
        elif draw < 0.3:
            lower = replace(task.case, question=task.case.question.lower())
            variants.append(replace(task, group="lower case", case=lower, weight=task.weight / 2))
        elif draw < 0.4:
            near = Asked(task.collection.corpus, task.case.question).by_terms(rng.choice([1, 3, 10])).tolist()
            others = rng.sample(task.collection.corpus.visible.tolist(), rng.choice([1, 3, 10, 50]))
            few = task.collection.limited([*task.gold, *near, *others])
            variants.append(
                replace(task, group="few passages", corpus=few, dense=rng.random() < 0.6, weight=0.5)
            )
    return tasks, variants


def report(tasks, judges):
    groups = {}
    for task in tasks:
        groups.setdefault(task.group, []).append(task.recall(judges[task.case.number % len(judges)]))
    for group, recalls in groups.items():
        two, five, fused = 100 * np.mean(recalls, axis=0)
        print(
            f"{group:<32} {len(recalls):>5} questions   Recall@2 {two:5.1f}   Recall@5 {five:5.1f}"
            f"   by fusion {fused:5.1f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--work", default=".bench", help="a folder for embeddings and knowledge bases")
    parser.add_argument("--folds", type=int, default=1, help="cross-validate, and leave the weights alone")
    parser.add_argument("--also", nargs="*", default=[], help="other encoders to score MuSiQue with")
    options = parser.parse_args()
    torch.set_num_threads(1)
    tasks, variants = load(options.data, options.work)
    judges, steps = [by_hand], []
    for _ in range(ROUNDS):
        steps += record((tasks + variants)[:: 1 if steps else 3], judges)
        judges = fit_folds(steps, options.folds)
    if options.folds == 1:
        np.savez(network.FILE, *judges[0].arrays)
        return
    report(tasks + variants, judges)
    for name in options.also:
        encoder = Cached(resolve(name), options.work)
        collection = Collection(multihop_kb(options.data, "musique", True, encoder, options.work), encoder)
        print(name)
        for label, first in (("musique", False), ("musique, first hop", True)):
            report([Task(label, collection, case) for case in cases(options.data, "musique", first)], judges)


if __name__ == "__main__":
    main()
