"""Documents with questions: the three multi-hop sets, software manuals, and records written out of graphs."""

import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from questions import domain

from agentkit import Document, KnowledgeBase
from agentkit.knowledge.learning.examples import spelling
from agentkit.knowledge.retrieval.passages import corpus_of, records
from agentkit.knowledge.search.words import label_words

SETS = ("2wiki", "hotpotqa", "musique")
MANUALS = sorted(Path(__file__).with_name("manuals").glob("*.json"))


@dataclass
class Case:
    """A question, and what must be found: documents, each with a phrase that its passage must hold."""

    question: str
    gold: list[tuple[str, str]]
    number: int  # A question and its first hop share one, so that no fold parts them.
    kind: str = ""

    def found_by(self, document, text):
        """Give the positions in `gold` that a passage meets."""
        return {
            at
            for at, (wanted, phrase) in enumerate(self.gold)
            if wanted == document and _squeezed(phrase) in _squeezed(text)
        }

    def recall(self, passages):
        return len(set().union(*(self.found_by(*passage[:2]) for passage in passages))) / len(self.gold)


def _squeezed(text):
    return "".join(filter(str.isalnum, text.casefold()))


def _lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def documents(data, name, titled=True):
    rows = _lines(Path(data, "multihop", name, "corpus.jsonl"))
    return [Document(row["id"], row["text"], row["title"] if titled else "") for row in rows]


def cases(data, name, first_hops=False):
    rows = _lines(Path(data, "multihop", name, "questions.jsonl"))
    return [
        Case(row["question"], [(document, "") for document in row["gold"]], number, whole.get("type", ""))
        for number, whole in enumerate(rows)
        if (row := whole.get("first_hop") if first_hops else whole)
    ]


def written(name):
    """Give model-written questions on a set's passages, which are for fitting only."""
    rows = [
        row for file in sorted(Path(__file__).with_name("written").glob("*.jsonl")) for row in _lines(file)
    ]
    return [
        Case(row["question"], [(document, "") for document in row["gold"]], number)
        for number, row in enumerate(rows)
        if row["set"] == name
    ]


def multihop_kb(data, name, titled, encoder, work):
    """Open a set's knowledge base in the working folder, making it the first time."""
    kb = _open(work, f"{name}{'' if titled else '-untitled'}", encoder)
    if not kb.schema().sources:
        kb.add(documents(data, name, titled))
    return kb


def manual(path, encoder, work):
    """Give a manual's knowledge base and cases. Its Debian package is downloaded the first time."""
    described = json.loads(path.read_text(encoding="utf-8"))
    root = Path(work, "manuals", described["package"])
    if not root.exists():
        root.mkdir(parents=True)
        subprocess.run(["apt-get", "download", described["package"]], cwd=root, check=True)
        subprocess.run(["dpkg", "-x", *root.glob("*.deb"), root], check=True)
    globs = [described["glob"]] if isinstance(described["glob"], str) else described["glob"]
    folder, kb = root / described["folder"], _open(work, described["package"], encoder)
    for file in sorted({file for pattern in globs for file in folder.glob(pattern)}):
        kb.add(file, source=file.relative_to(folder).as_posix())
    asked = [
        Case(
            q["question"],
            [(Path(gold["file"]).name, gold["phrase"]) for gold in q["gold"]],
            number,
            q["kind"],
        )
        for number, q in enumerate(described["questions"])
    ]
    return kb, asked


def records_kb(name, encoder, work):
    """Write a question domain's graph out as short documents that are all alike, as generated pages are.

    A question's gold is the documents that state the facts on the way to its answers.
    """
    graph, examples = domain(name)
    rng, stated = random.Random(name), {}
    for fact in graph.facts():
        stated.setdefault(fact.subject, []).append(fact)
    form = rng.choice(["{0} {1} {2}.", "The {1} of {0} is {2}.", "Its {1} is {2}.", "{1}: {2}\n"])
    ids, titled = {subject: f"r{at}" for at, subject in enumerate(stated)}, rng.random() < 0.6
    kb = _open(work, f"records-{name}", encoder)
    if not kb.schema().sources:
        kb.add(
            Document(
                ids[subject],
                f"{subject} is listed here. " * (not titled and not form.startswith("{0}"))
                + " ".join(form.format(subject, " ".join(label_words(f.relation)), f.object) for f in facts),
                str(subject) * titled,
            )
            for subject, facts in stated.items()
        )
    asked = []
    for number, example in enumerate(examples):
        evidence = graph.retrieve(example["question"])
        path = dict.fromkeys(ids.get(fact.subject) for answer in evidence.answers for fact in answer.facts)
        right = {spelling(own.text) for own in evidence.answers} == set(map(spelling, example["answers"]))
        if right and len(evidence.answers) == 1 and 0 < len(path) <= 3 and None not in path:
            asked.append(Case(example["question"], [(document, "") for document in path], number))
    return kb, asked


def scene_of(kb):
    snapshot = kb._replica.current()
    return kb._server.retriever(snapshot).scene(snapshot, None)


def all_passages(kb):
    scene = scene_of(kb)
    return records(scene, dict.fromkeys(corpus_of(scene).visible.tolist(), 0.0), 10**9)


def indexed(passage):
    """Give a passage as it is searched and embedded."""
    return "\t".join([passage.title, *passage.headings]) + "\n" + passage.text


def _open(work, name, encoder):
    folder = Path(work, "bases", encoder.name.replace("/", "--"))
    folder.mkdir(parents=True, exist_ok=True)
    return KnowledgeBase(folder / name, encoder)
