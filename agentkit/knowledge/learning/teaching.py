"""Teaching the reader from questions and answers alone.

The right readings of a question are those whose answers match the given ones best. Weights from the
question's words to the parts of a path are then fitted, on top of the untaught scores, to favour them.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentkit.knowledge.graph.decoding import node_values
from agentkit.knowledge.learning.examples import Example, spelling
from agentkit.knowledge.learning.softmax import Option, fit
from agentkit.knowledge.reading.lessons import features, hop_name, strange_words, template
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.reader import Reader, Reading
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.retrieval.request import Request
from agentkit.knowledge.retrieval.tiers import Retriever
from agentkit.knowledge.store.database import Connection, set_meta
from agentkit.runtime.progress import progress

_CANDIDATES = 150  # Readings of each frame that are tried against the answers.
_RIVALS = 24  # Wrong readings that each lesson is fitted against.
_EDGES = 3000
_MATCH = 0.5  # The least F1 at which a reading counts as giving the answers.
_NEAR = 3.0  # After an exact match, readings this much less likely are still tried.
_PENALTY = 0.3  # Chosen on development questions; the result changes little from 0.1 to 1.


@dataclass(slots=True)
class Teaching:
    """How many lessons are stored, and the questions whose answers no path leads to."""

    lessons: int
    unmatched: list[str]

    def __str__(self) -> str:
        missed = [f"No path leads to the answers of: {question}" for question in self.unmatched[:10]]
        return "\n".join(
            [f"Learned from {self.lessons - len(self.unmatched):,} of {self.lessons:,} lessons.", *missed]
        )


def store(connection: Connection, examples: Sequence[Example], replace_all: bool) -> list[Example]:
    """Keep lessons, each in place of an earlier one with its question, and give all that are kept."""
    if replace_all:
        connection.execute("DELETE FROM lessons")
    rows = [(question, json.dumps(answers)) for question, answers in examples]
    connection.executemany("INSERT OR REPLACE INTO lessons VALUES (?, ?)", rows)
    return stored(connection)


def stored(connection: Connection) -> list[Example]:
    """Give the lessons that are kept."""
    kept = connection.execute("SELECT * FROM lessons ORDER BY question")
    return [Example(question, json.loads(answers)) for question, answers in kept]


def learn(connection: Connection, lessons: Sequence[Example], retriever: Retriever, scene: Scene) -> Teaching:
    """Fit the weights to the graph as it is now, and store them."""
    choices, unmatched = [], []
    paths: dict[str, Counter[tuple[str, ...]]] = {}
    with progress("Learning", len(lessons)) as advance:
        for lesson in lessons:
            reader, readings = candidates(lesson.question, retriever, scene, _CANDIDATES)
            if not (right := right_readings(reader, readings, lesson.answers)):
                unmatched.append(lesson.question)
                continue
            rivals = [reading for reading in readings[:_RIVALS] if reading not in right]
            for alone in (None, *sorted(strange_words(right[0].frame))):
                pairs = {
                    own: features(own.frame, own.hops, reader.vocabulary, alone) for own in (*right, *rivals)
                }
                choices.append(
                    [Option(dict.fromkeys(each, 1), own.score, own in right) for own, each in pairs.items()]
                )
            for reading in right:
                path = tuple(hop_name(reader.vocabulary, hop) for hop in reading.hops)
                paths.setdefault(" ".join(template(reading.frame)), Counter())[path] += 1 / len(right)  # type: ignore[assignment]
            advance(1)
    weights: dict[str, dict[str, float]] = {}
    fitted: dict[tuple[str, str], float] = fit(choices, _PENALTY, {}) if choices else {}
    for (run, part), weight in fitted.items():
        own = weights.setdefault(run, {})
        if abs(weight) >= 0.01:
            own[part] = round(weight, 2)
    templates = {
        words: path
        for words, seen in paths.items()
        for path, count in seen.most_common(1)
        if count > seen.total() / 2
    }
    set_meta(connection, "taught", {"weights": weights, "templates": templates} if choices else None)
    return Teaching(len(lessons), unmatched)


def candidates(question: str, retriever: Retriever, scene: Scene, keep: int) -> tuple[Reader, list[Reading]]:
    """Give many untaught readings of a question."""
    search = retriever.search(scene, Request(question))
    has_graph = bool(scene.lexicon.profile.relations)
    reader = replace(search.reader(has_graph and bool(retriever.encoder)), taught=None, keep=keep)
    return reader, search.read(reader)[0] if has_graph else []


def right_readings(reader: Reader, readings: Sequence[Reading], answers: Sequence[str]) -> list[Reading]:
    """Give the readings whose answers match best. With no answers, it is the one that gives none."""
    if not answers:
        return [reading for reading in readings if not reading.hops]
    expected, matches, floor = set(map(spelling, answers)), [], float("-inf")
    for reading in readings:
        if reading.score < floor:
            break
        if reading.hops:
            given = answers_of(
                Execution(reading, reader.graph, reader.vocabulary, _EDGES), reader, 3 * len(expected)
            )
            matches.append((match := 2 * len(given & expected) / (len(given) + len(expected)), reading))
            floor = max(floor, reading.score - _NEAR * (1 if match == 1 else 3)) if match >= _MATCH else floor
    best = max((match for match, _ in matches), default=0)
    return [reading for match, reading in matches if match == best >= _MATCH]


def answers_of(execution: Execution, reader: Reader, most: int) -> set[str]:
    """Give a reading's answers as they are compared, or none if there are more than `most`."""
    if execution.computes:
        return {spelling(finding.value) for finding in execution.findings()}
    ends = execution.walk.ends
    return set(map(spelling, node_values(reader.graph, ends).values())) if len(ends) <= most else set()
