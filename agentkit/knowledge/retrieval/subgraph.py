"""Carrying out the likeliest readings, and ranking the facts that they cross."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.graph.decoding import Triple, node_values
from agentkit.knowledge.graph.findings import Finding, to_records
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.certainty import Account, account_for, confidence, features_of
from agentkit.knowledge.reading.lessons import hop_name
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.reader import Reader, Reading, rank
from agentkit.knowledge.reading.weights import Features, weigh
from agentkit.knowledge.retrieval.doubts import has_doubts
from agentkit.runtime.deadline import Deadline

MOST_EDGES = 20_000  # For each hop of the best reading.
_MOST_SCANNED = 250_000  # The same, when the ends are only counted or compared and not listed.
_EDGE_SECONDS = 4e-5  # Several times what it takes to turn an edge into records.
_OTHER_READINGS, _OTHER_EDGES, _RANKED_PATHS, _NEARBY = 3, 300, 80, 60  # More would not fit in a prompt.
_UNLIKELY = 0.02
_SURE = 0.92  # On development questions, 99% of the answers above this are exactly right.
_TAUGHT = 0.98  # The confidence in a wording that was taught with this very path.


@dataclass(slots=True)
class Verdict:
    """The best reading once it has been carried out, beside the other likely ones."""

    best: Execution | None
    executions: list[Execution]
    account: Account | None = None
    features: Features | None = None
    taught: bool = False


def decide(reader: Reader, readings: list[Reading], deadline: Deadline) -> Verdict:
    """Carry out readings until the rest are unlikely. One that finds nothing falls back in the ranking."""
    vocabulary, in_time = reader.vocabulary, max(1, int(min(_MOST_SCANNED, deadline.left / _EDGE_SECONDS)))
    if any(reading.lesson for reading in readings) and not _needs_no_lesson(reader, readings[0]):
        for reading in readings:
            reading.score += reading.lesson
        rank(readings)

    def execute(reading: Reading, cap: int) -> Execution:
        deadline.check()
        return Execution(reading, reader.graph, vocabulary, min(cap, in_time))

    executions: list[Execution] = []
    worded = {reading: reading.probability for reading in readings}
    for reading in [reading for reading in readings if reading.hops]:
        found = sum(bool(own.walk.ends) for own in executions)
        if found > _OTHER_READINGS or (found and reading.probability < _UNLIKELY) or len(executions) > 8:
            break
        executions.append(execution := execute(reading, _OTHER_EDGES))
        if not execution.walk.cut:
            reading.score += weigh(outcome_features(execution))
    best = rank(readings)[0] if readings else None
    if best and best.hops:
        done = next((own for own in executions if own.reading is best), None)
        if not done or done.walk.cut:
            narrows = best.frame.modifiers or best.frame.wording.asks in ("count", "whether")
            executions = [own for own in executions if own is not done]
            executions.append(execute(best, _MOST_SCANNED if narrows else MOST_EDGES))
    executions.sort(key=lambda own: -own.reading.score)
    if not best or not best.hops:
        return Verdict(None, executions)
    outcome, account = executions[0].outcome(), account_for(best, vocabulary)
    agreeing = [
        own
        for own in executions[1:]
        if own.reading.starts == best.starts or own.reading.frame is not best.frame
    ]
    share = best.probability + sum(own.reading.probability for own in agreeing if own.outcome() == outcome)
    # That a rival's condition matched nothing makes this answer the likelier guess, and no surer.
    share -= sum(
        worded[own.reading]
        for own in executions
        if own.reading.frame.modifiers and not (own.walk.ends or own.reading.ghost)
    )
    path = reader.taught and reader.taught.path_of(best.frame)
    taught = account.certain and share > _SURE and path == [hop_name(vocabulary, hop) for hop in best.hops]
    return Verdict(executions[0], executions, account, features_of(best, account, share), taught)


def outcome_features(execution: Execution) -> Features:
    """Give what carrying a reading out adds to its features.

    Paths were listed from a sample, which can miss a hop, or show one that only leads back.
    """
    reading, empty = execution.reading, not execution.walk.ends
    if not empty:
        met = reading.frame.wording.asks == "whether" and execution.findings()[0].value
        return {"ghost": -reading.ghost, "target_met": met}
    conditions = any(modifier.kind in ("entity", "filter") for modifier in reading.frame.modifiers)
    return {} if reading.ghost else {"empty_constrained" if conditions else "empty": 1}


def fill(evidence: Evidence, reader: Reader, verdict: Verdict, nearby: Sequence[int]) -> None:
    """Put the best reading's answers into the evidence, with the facts of all likely readings."""
    best, account, chance = verdict.best, verdict.account, 0.0
    found: list[Finding] = []
    if best and account and verdict.features:
        question = best.reading.frame.wording.question
        left_out = [] if verdict.taught else sorted(account.unexplained)
        evidence.unexplained = [question.written[at] for at in left_out]
        evidence.truncated = best.walk.cut
        # A negation that was not understood, or part of a count, would give a plainly wrong answer.
        misread = any(question.words[at] in english.NEGATIONS for at in left_out)
        # So would a path that no word names, in place of the relation that was asked for.
        cues = best.reading.frame.wording.cues
        named = any(fit.covers for cue in cues if cue.positions[0] in left_out for fit in cue.fits)
        misread |= (
            named and set(best.reading.alignment.cues) == {len(cues)} and not best.reading.frame.modifiers
        )
        partial = best.walk.cut and (
            best.computes or any(m.kind == "top" for m in best.reading.frame.modifiers)
        )
        found = [] if misread or partial else best.findings()
        chance = max(confidence(verdict.features), _TAUGHT * verdict.taught)
        if best.walk.cut or not best.walk.ends:
            chance = min(chance, 0.5)  # The graph may simply not say.
        evidence.ambiguous = _namesakes(reader, verdict)
    order = _ranked_triples(verdict, found)
    rows = [*nearby[:_NEARBY], *(row for own in verdict.executions for row in own.walk.rows(order))]
    evidence.answers, evidence.facts = to_records(reader.graph, found, order, rows, chance)
    if best and account and found and chance >= _SURE and (verdict.taught or account.whole):
        evidence.confident = not (evidence.ambiguous or has_doubts(best, account, evidence.answers))


def _needs_no_lesson(reader: Reader, best: Reading) -> bool:
    """Say whether a wording that was never taught is understood as it is, so that lessons cannot harm it."""
    taught = reader.taught and reader.taught.path_of(best.frame)
    return (
        not taught
        and bool(best.hops)
        and best.probability > 0.5
        and account_for(best, reader.vocabulary).whole
    )


def _namesakes(reader: Reader, verdict: Verdict) -> list[str]:
    """Give the entities that the same words name, if the same path from each is about as likely."""
    assert verdict.best
    best = verdict.best.reading
    rivals = [
        own.reading.starts[0].node
        for own in verdict.executions
        if own.reading.frame is best.frame and own.reading.hops == best.hops and own.reading.starts
        if own.reading.probability > best.probability / 4 and own.walk.ends
    ]
    if len(rivals) < 2:
        return []
    shown = node_values(reader.graph, rivals)
    return [value if isinstance(value := shown[node], str) else str(value) for node in rivals]


def _ranked_triples(verdict: Verdict, found: list[Finding]) -> dict[Triple, None]:
    """Rank one path to each end, giving each reading room in proportion to its probability."""
    executions = verdict.executions
    turns = sorted(
        (place / max(own.reading.probability, 1e-9), number, place - 1)
        for number, own in enumerate(executions)
        for place in range(1, min(len(own.walk.ends), _RANKED_PATHS) + 1)
    )
    listed = found if verdict.best and not verdict.best.computes else []
    paths = [
        listed[at].support
        if listed and not number
        else executions[number].walk.path(executions[number].walk.ends[at])
        for _, number, at in turns[:_RANKED_PATHS]
    ]
    order = dict.fromkeys(chain(*paths, *(finding.support for finding in found)))
    if executions and len(order) < _RANKED_PATHS:
        order |= dict.fromkeys(
            islice(executions[0].walk.triples(), _RANKED_PATHS)
        )  # Further paths to the same ends.
    return order
