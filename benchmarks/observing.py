"""What it costs to watch: the meters, tracing and the report, in microseconds of this thread's CPU time.

Run it as: python benchmarks/observing.py
"""

from functools import partial
from time import thread_time
from timeit import repeat

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON

from agentkit import Agent, Evidence, Fact, KnowledgeBase, report, telemetry
from agentkit.runtime import meters
from agentkit.testing import ScriptedModel, ToolCall


def add(a: int, b: int):
    return a + b


def show(label, call, number):
    best = min(repeat(call, timer=thread_time, repeat=9, number=number))
    print(f"{label:<50}{best / number * 1e6:>10.2f}")


def main():
    kb = KnowledgeBase(encoder=None)
    kb.add([("Heat", "directed_by", "Michael Mann")])
    agent = Agent(
        ScriptedModel([*(ToolCall("add", {"a": n, "b": 1}) for n in range(3)), "Done."]), tools=[add]
    )

    show("count", partial(meters.count, "tier", "full"), 3200)
    for stages in (1, 4, 15):
        timings = {f"stage {n}": 0.001 * n for n in range(stages)}
        show(f"record, {stages} stages", partial(meters.record, timings), 3200)
    for label, sampler in [("off", None), ("not sampled", ALWAYS_OFF), ("sampled", ALWAYS_ON)]:
        if sampler:
            telemetry.start_tracing(TracerProvider(sampler))
        show(f"cached retrieval, tracing {label}", partial(kb.retrieve, "Who directed Heat?"), 320)
        show(f"scripted run of three calls, tracing {label}", partial(agent.run, "Add."), 96)
    for size in (1, 100, 10_000):
        evidence = Evidence(facts=[Fact(f"name {n // 5}", "has", f"name {n + 1}") for n in range(size)])
        show(f"report, {size:,} facts", partial(report.page, evidence), 1)


if __name__ == "__main__":
    main()
