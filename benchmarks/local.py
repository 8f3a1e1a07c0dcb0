"""What reusing the key-value cache, and 8-bit weights, save in a three-step run of the local model.

    python benchmarks/local.py [--model ID]

The run is timed with no reuse, as the first of a model that has just loaded, and after another question.
Times are the worker process's CPU seconds, without loading. Set OMP_NUM_THREADS=1 for one thread.
"""

import argparse

import psutil

from agentkit import Agent, tool
from agentkit.models import LocalModel, Message
from agentkit.models.local.model import DEFAULT
from agentkit.planners import AskModel, CallTools

QUESTION, OTHER = "Where is order 5521 now?", "Where is order 9034 now?"
FOLLOW_UPS = ["And where is order 7710?", "Which of the two is still at a depot?"]


@tool
def track_order(order: int) -> str:
    """Say where an order is now."""
    return "At the depot in Lyon." if order == 7710 else "Delivered to the customer."


def three_steps(run):
    """Ask the model three times whatever it replies."""
    messages = []
    for question in [run.question, *FOLLOW_UPS]:
        messages = [*messages, Message("user", question)]
        reply = yield AskModel(messages, run.tools)
        messages = [*messages, reply.message(), *((yield CallTools(reply.calls)) if reply.calls else ())]
    return reply.text


def worker_seconds() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(label: str, model: LocalModel) -> tuple[float, list]:
    """Give the run's seconds, and all that the model wrote in it."""
    start = worker_seconds()
    result = Agent(model, tools=[track_order], planner=three_steps).run(QUESTION)
    seconds = worker_seconds() - start
    replies, usage = [step.result for step in result.steps if step.kind == "model"], result.usage
    print(f"{label:24}{seconds:6.1f} s, {sum(len(r.calls) for r in replies)} calls, {usage}")
    return seconds, [(reply.text, reply.calls) for reply in replies]


def loaded(name: str, **options) -> LocalModel:
    model = LocalModel(name, **options)
    model.complete([Message("user", "Say hi.")])
    print(f"{'loading':24}{worker_seconds():6.1f} s, with a first short reply")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT)
    name = parser.parse_args().model
    baseline, written = measure("no reuse", model := loaded(name, cache_bytes=0))
    model.close()
    for label, earlier in [("first run", None), ("after another question", OTHER)]:
        model = loaded(name)
        if earlier:
            Agent(model, tools=[track_order], planner=three_steps).run(earlier)
        seconds, again = measure(label, model)
        print(
            f"  {seconds / baseline:.2f} of the time, {'the same' if again == written else 'ANOTHER'} output"
        )
        model.close()
    measure("first run, without int8", model := loaded(name, int8=False))
    model.close()


if __name__ == "__main__":
    main()
