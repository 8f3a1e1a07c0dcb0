"""Carrying out the likeliest readings, and choosing among them."""

from dataclasses import dataclass, field

from agentkit.knowledge.graph.decoding import node_values
from agentkit.knowledge.reading.certainty import Account, account_for, features_of
from agentkit.knowledge.reading.lessons import hop_name
from agentkit.knowledge.reading.planning import Execution
from agentkit.knowledge.reading.reader import Reader, Reading, rank
from agentkit.knowledge.reading.weights import Features, weigh
from agentkit.knowledge.retrieval.request import Request

MOST_EDGES = 20_000  # For each hop of the best reading.
_MOST_SCANNED = 250_000  # The same, when the ends are only counted or compared and not listed.
_EDGE_SECONDS = 4e-5  # Several times what it takes to turn an edge into records.
_OTHER_READINGS, _OTHER_EDGES = 3, 300  # More would not fit in a prompt.
_LONG_WALK = 5000  # Edges. Requests that wait for their turn are not made to wait for so many.
_UNLIKELY, _NO_RIVAL = 0.02, 0.25
SURE = 0.92  # On development questions, 99% of the answers above this are exactly right.


@dataclass(slots=True)
class Verdict:
    """The best reading once it has been carried out, beside the other likely ones."""

    best: Execution | None
    executions: list[Execution]
    account: Account | None = None
    features: Features | None = None
    taught: bool = False
    ambiguous: list[str] = field(default_factory=list)
    hurried: bool = False  # Whether the deadline cut a walk.


def decide(reader: Reader, readings: list[Reading], request: Request, thorough: bool = True) -> Verdict:
    """Carry out readings until the rest are unlikely. One that finds nothing falls back in the ranking."""
    vocabulary, deadline, hurried = reader.vocabulary, request.deadline, False
    if any(reading.lesson for reading in readings) and not _needs_no_lesson(reader, readings[0]):
        for reading in readings:
            reading.score += reading.lesson
        rank(readings)

    def execute(reading: Reading, cap: int) -> Execution:
        nonlocal hurried
        deadline.check()
        in_time = max(1, int(min(cap, deadline.left / _EDGE_SECONDS)))
        if request.turn and in_time > _LONG_WALK:
            request.turn.give_up()
        execution = Execution(reading, reader.graph, vocabulary, in_time)
        hurried |= execution.walk.cut and in_time < cap
        return execution

    unlikely = _UNLIKELY if thorough else _NO_RIVAL
    executions: list[Execution] = []
    worded = {reading: reading.probability for reading in readings}
    for reading in [reading for reading in readings if reading.hops]:
        found = sum(bool(own.walk.ends) for own in executions)
        if found > _OTHER_READINGS or (found and reading.probability < unlikely) or len(executions) > 8:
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
        return Verdict(None, executions, hurried=hurried)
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
    taught = account.certain and share > SURE and path == [hop_name(vocabulary, hop) for hop in best.hops]
    features = features_of(best, account, share)
    namesakes = _namesakes(reader, readings, executions)
    return Verdict(executions[0], executions, account, features, taught, namesakes, hurried)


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


def _needs_no_lesson(reader: Reader, best: Reading) -> bool:
    """Say whether a wording that was never taught is understood as it is, so that lessons cannot harm it."""
    taught = reader.taught and reader.taught.path_of(best.frame)
    return (
        not taught
        and bool(best.hops)
        and best.probability > 0.5
        and account_for(best, reader.vocabulary).whole
    )


def _namesakes(reader: Reader, readings: list[Reading], executions: list[Execution]) -> list[str]:
    """Give the entities that the same words name, if the path fits several.

    One that merely lacks the fact counts too if it is of the same type: a blank cell settles nothing.
    """
    best, empty = readings[0], [own.reading for own in executions if not own.walk.ends]
    rivals = {
        own.starts[0].node: own
        for own in readings
        if own.frame is best.frame and own.hops == best.hops and len(own.starts) == 1
        if best.starts[0].score - own.starts[0].score < 1
    }
    if len(rivals) < 2:
        return []
    shown = {
        node: value for node, value in node_values(reader.graph, rivals).items() if isinstance(value, str)
    }
    types = {node: getattr(value, "types", ()) for node, value in shown.items()}
    own_types = types.get(best.starts[0].node)
    fitting = [
        shown[node]
        for node, own in rivals.items()
        if node in shown and (not (own.ghost or own in empty) or (own_types and types[node] == own_types))
    ]
    return fitting if len(fitting) > 1 else []
