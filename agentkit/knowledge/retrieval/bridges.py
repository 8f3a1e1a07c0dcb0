"""Crossing between facts and passages, where a passage mentions an entity by a name or an alias.

Both directions are looked up when they are needed, so a link holds whichever side was added first.
"""

from collections.abc import Sequence

import numpy as np

from agentkit.knowledge import values
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.graph.decoding import facts_of, node_values
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.linking import bearers
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.reader import Reader
from agentkit.knowledge.reading.scene import Scene
from agentkit.knowledge.records import Entity, Fact, Passage
from agentkit.knowledge.search.names import bare, find, word_key
from agentkit.knowledge.search.words import fold, with_gaps, words
from agentkit.knowledge.store import terms

_ENDS, _NAMES = 8, 24  # Entities that one reading leads to, and their names in all. More are no bridge.
_PASSAGES, _LIKELY = 3, 0.25  # The passages whose entities are followed: the first, if near the best's score.
_LEADING = 5  # Answers whose facts stay ahead of those that passages lead to.
_A_STEP = 0.25  # Below the confidence at which an agent calls an answer likely.
_ENTITIES, _NAMESAKES, _LONGEST = 12, 3, 8
_EDGES, _ASKED, _NEARBY = 8, 24, 24  # Edges of one hop; facts that the question names, and other facts.


def names_reached(reader: Reader, executions: Sequence[Execution]) -> list[str]:
    """Give the names and aliases of the entities that a question names, or leads to in so many words."""
    graph, nodes = reader.graph, dict[int, None]()
    for execution in executions:
        reading = execution.reading
        if execution.computes or not all(start.certain or start.may_be_person for start in reading.starts):
            continue
        cues, taken = reading.frame.wording.cues, reading.alignment.cues
        named = [
            depth
            for depth, (hop, at) in enumerate(zip(reading.hops, taken, strict=True), 1)
            if at < len(cues) and max(cues[at].relation[hop], cues[at].kind[hop]) >= english.RELATED
        ]
        ends = starts = np.array([start.node for start in reading.starts], np.int64)
        if reading.frame.modifiers or len(reading.hops) in named:
            ends = np.array(execution.walk.ends, np.int64)
        elif not reading.frame.virtual:  # The hops after the last named one are guesses.
            for hop in reading.hops[: max(named, default=0)]:
                ends = np.unique(
                    graph.edges(ends, int(reader.vocabulary.profile.hops[hop]), _ENDS + 1).targets
                )
        nodes |= dict.fromkeys([*(ends.tolist() if len(ends) <= _ENDS else ()), *starts.tolist()])
    shown = node_values(graph, nodes)
    found = [
        name
        for node in nodes
        if isinstance(value := shown[node], str)
        for name in (value, *(value.aliases if isinstance(value, Entity) else ()))
    ]
    return list(dict.fromkeys(map(str, found)))[:_NAMES]


def follow_passages(evidence: Evidence, reader: Reader, scene: Scene, question: Question) -> None:
    """Add to unsettled evidence the facts that its best passages lead to."""
    passages = evidence.passages
    likely = [own for own in passages[:_PASSAGES] if own.score >= _LIKELY * passages[0].score]
    asked, others = _facts_beyond(reader, scene, question, likely)
    found = [fact for answer in evidence.answers[:_LEADING] for fact in answer.facts]
    evidence.facts = list(dict.fromkeys([*found, *asked, *evidence.facts, *others]))
    # If a passage has the words that the graph could not explain, the graph's answer is only the way there.
    unexplained = {english.root(fold(word)) for word in evidence.unexplained}
    if unexplained and any(unexplained.intersection(map(english.root, words(own.text))) for own in likely):
        evidence.answers = [own._replace(confidence=min(own.confidence, _A_STEP)) for own in evidence.answers]


def _facts_beyond(
    reader: Reader, scene: Scene, question: Question, passages: Sequence[Passage]
) -> tuple[list[Fact], list[Fact]]:
    """Give facts about the entities in some passages: those that the question names, and others."""
    found = dict.fromkeys(node for passage in passages for node in _mentioned(scene, passage, question))
    if not len(nodes := np.array(list(found)[:_ENTITIES], np.int64)):
        return [], []
    graph, vocabulary = scene.graph, reader.vocabulary
    fits = vocabulary.fits([question.words[at] for at in question.content], reader.embed)
    # By word and hop. Going backwards is what a type's name asks for, and less often a relation's.
    ahead = np.tile([1, 0.8], len(vocabulary.labels))
    fit = np.array([vocabulary.nothing, *(np.maximum(own.relation * ahead, 0.7 * own.kind) for own in fits)])
    fit *= fit >= 0.5
    first = graph.edges(nodes, cap=_EDGES)
    first_fit = fit[:, vocabulary.profile.hops.searchsorted(first.hops)]
    near = 1 / (1 + 0.1 * first.owners)
    paths: list[tuple[float, tuple[int, ...]]] = [
        (score, (row,)) for score, row in zip(first_fit.max(axis=0) * near, first.facts.tolist(), strict=True)
    ]
    onward = np.argsort(-first_fit.max(axis=0) * near, kind="stable")[:_ASKED]
    second = graph.edges(first.targets[onward], cap=_EDGES)
    steps = onward[second.owners]
    # A second hop must explain a word that the first does not.
    gain = (fit[:, vocabulary.profile.hops.searchsorted(second.hops)] * (first_fit[:, steps] == 0)).max(
        axis=0
    )
    scores = (gain > 0) * (first_fit.max(axis=0)[steps] + 0.5 * gain) * near[steps]
    paths += zip(scores, zip(first.facts[steps].tolist(), second.facts.tolist(), strict=True), strict=True)
    ranked = [row for score, rows in sorted(paths, key=lambda path: -path[0]) if score for row in rows]
    others = first.facts[np.lexsort((first.owners, first.hops & 1))][:_NEARBY]
    asked, nearby = (
        facts_of(graph, rows)[0].values() for rows in (list(dict.fromkeys(ranked))[:_ASKED], others)
    )
    return [fact for own in asked for fact in own], [fact for own in nearby for fact in own]


def _mentioned(scene: Scene, passage: Passage, question: Question) -> list[int]:
    """Give the entities that a passage names, those nearest to the question's words first."""
    text = "\n".join([passage.title, *passage.headings, passage.text])
    written = with_gaps(text)[1::2]
    plain = [bare(fold(word)) for word in written]
    distinct = list(set(plain))
    parts = {distinct[at] for at in find(scene.names, map(word_key, distinct), 1)[0].tolist()}
    spans = []
    for start in range(len(plain)):
        spans.append((start, end := start + 1))
        while end < min(len(plain), start + _LONGEST) and plain[start] in parts and plain[end] in parts:
            spans.append((start, end := end + 1))
    owners, names = find(scene.names, (" ".join(plain[start:end]) for start, end in spans), _NAMESAKES)
    asked = {english.root(question.words[at]) for at in question.content}
    hits = np.array([-50, *(at for at, word in enumerate(written) if english.root(fold(word)) in asked)])
    texts, found = scene.graph.terms(names), []
    for owner, term in zip(owners.tolist(), names.tolist(), strict=True):
        (start, end), (kind, name) = spans[owner], texts[term]
        if kind in (values.NAME, terms.ALIAS) and _is_mention(name, written[start:end], text):
            found.append((start, end, term))
    seen = scene.graph.present(np.array([term for _, _, term in found], np.int64))
    found = [own for own, visible in zip(found, seen, strict=True) if visible]
    whole = [
        (-float((1 / (3 + abs(hits - start))).sum()), term)
        for start, end, term in found
        if not any(a <= start and end <= b and b - a > end - start for a, b, _ in found)
    ]
    named = bearers(scene.graph, np.array([term for _, term in sorted(whole)], np.int64), _NAMESAKES)
    return [node for _, node in sorted(named)]


def _is_mention(name: str, written: list[str], text: str) -> bool:
    """Say whether words that spell a name are more than a coincidence, as "heat" is for the film."""
    folded = words(name)
    if folded != list(map(fold, written)) or all(
        word in english.FUNCTION or word.isdigit() for word in folded
    ):
        return False
    spelled = (name in text and written[0] in name) or written[0] == name.capitalize()
    return len(folded) > 1 or (spelled and len(name) > 1)
