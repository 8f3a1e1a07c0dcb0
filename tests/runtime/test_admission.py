import threading
import time

import pytest

from agentkit.errors import DeadlineError
from agentkit.runtime.admission import GATE, Level, Turn
from agentkit.runtime.deadline import Deadline


@pytest.fixture(autouse=True)
def gate():
    GATE.reset()
    yield
    GATE.reset()


def queue(priority, count):
    """Fill a queue with requests that cost 1 ms, so that 60 are the capacity at a deadline of 0.1."""
    GATE.cost = 0.001
    GATE.queues[priority].clear()
    GATE.queues[priority].extend(Turn(priority) for _ in range(count))


def test_turns_go_by_priority_and_then_by_arrival():
    order, first = [], Turn("low")
    first.take(Deadline())
    turns = {name: Turn(name.split()[0]) for name in ("low 1", "normal 1", "high 1", "normal 2", "high 2")}
    for name, turn in turns.items():
        turn.ask(lambda name=name: order.append(name))
    first.end()
    while GATE.holder:
        GATE.holder.end()
    assert order == ["high 1", "high 2", "normal 1", "normal 2", "low 1"]


def test_a_request_that_runs_out_of_time_leaves_the_queue():
    Turn("normal").take(Deadline())
    with pytest.raises(DeadlineError):
        Turn("high").take(Deadline(0.01))
    assert not any(GATE.queues.values())


def test_only_one_has_the_turn_and_none_is_lost():
    inside, most = [], []

    def work(seconds):
        for _ in range(100):
            turn = Turn("normal")
            try:
                turn.take(Deadline(seconds))
                inside.append(turn)
                most.append(len(inside))
                time.sleep(0)
                inside.pop()
            except DeadlineError:
                pass
            finally:
                turn.end()

    threads = [threading.Thread(target=work, args=[seconds]) for seconds in (1e-5, 1e-4, 1e-3, 5, 5, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (max(most), GATE.holder) == (1, None)
    assert len(most) >= 300


@pytest.mark.parametrize(
    ("waiting", "level"), [(47, Level.WHOLE), (49, Level.LEAN), (55, Level.QUICK), (58, Level.SHED)]
)
def test_levels_begin_at_80_90_and_95_percent(waiting, level):
    queue("normal", waiting)
    assert GATE.level("normal", 0.1) == GATE.level("low", 0.1) == level
    assert GATE.level("high", 0.1) == GATE.level("normal", 10) == Level.WHOLE


def test_a_load_that_wavers_does_not_flap_and_one_that_ends_recovers():
    levels = []
    for waiting in (55, 53, 55, 50, 55, 20, 55, 0):
        queue("normal", waiting)
        levels.append(GATE.level("normal", 0.1))
    assert set(levels) == {Level.QUICK}
    time.sleep(0.3)
    assert GATE.level("normal", 0.1) == Level.WHOLE
