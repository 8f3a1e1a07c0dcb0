"""Overhead and import time beside agno. A scripted model calls three tools in turn, then answers.

agno gets an environment of its own: `python -m venv AGNO && AGNO/bin/pip install agno==3.1.10`. Then run
this with `--agno AGNO/bin/python`. The two take turns, and a figure is the median of the rounds.
"""

import argparse
import asyncio
import functools
import json
import statistics
import subprocess
import sys
import time

CALLS = [("add", {"a": 1, "b": 2}), ("multiply", {"a": 3, "b": 4}), ("shout", {"text": "twelve"})]
RUNS, AT_ONCE = 400, 200
IMPORTS = {"agentkit": "from agentkit import Agent", "agno": "from agno.agent import Agent"}
made = []


def add(a: int, b: int) -> int:
    """Add two numbers."""
    made.append(1)
    return a + b


def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    made.append(1)
    return a * b


def shout(text: str) -> str:
    """Give a text in capitals."""
    made.append(1)
    return text.upper()


def as_coroutine(function):
    async def twin(*args, **kwargs):
        return function(*args, **kwargs)

    return functools.wraps(function)(twin)


def ours(tools):
    from agentkit import Agent
    from agentkit.testing import ScriptedModel, ToolCall

    return Agent(ScriptedModel([*(ToolCall(*call) for call in CALLS), "Done."]), tools=tools)


def theirs(tools):
    from agno.agent import Agent
    from agno.models.base import Model
    from agno.models.response import ModelResponse

    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for n, (name, given) in enumerate(CALLS)
    ]

    class Scripted(Model):
        def invoke(self, messages, **_):
            turn = sum(message.role == "tool" for message in messages)
            reply = {"tool_calls": [calls[turn]]} if turn < len(calls) else {"content": "Done."}
            return ModelResponse(role="assistant", **reply)

        async def ainvoke(self, messages, **_):
            return self.invoke(messages)

        invoke_stream = ainvoke_stream = _parse_provider_response = _parse_provider_response_delta = None

    return Agent(model=Scripted(id="scripted"), tools=tools, telemetry=False)


def cost(many) -> float:
    """Give the CPU milliseconds of one run, on all threads."""
    many()
    made.clear()
    start = time.process_time()
    many()
    spent = time.process_time() - start
    assert len(made) == RUNS * len(CALLS), "The tools did not all run."
    return spent / RUNS * 1000


def measure(side: str) -> dict[str, float]:
    build, tools = ours if side == "agentkit" else theirs, [add, multiply, shout]
    plain, awaiting = build(tools), build(list(map(as_coroutine, tools)))

    async def awaited(agent, width, options):
        for _ in range(RUNS // width):
            runs = [agent.arun("Go.", **options) for _ in range(width)]
            await (runs[0] if width == 1 else asyncio.gather(*runs))

    def cases(options):
        def under_asyncio(agent, width):
            return cost(lambda: loop.run(awaited(agent, width, options)))

        with asyncio.Runner() as loop:
            return {
                "sync": cost(lambda: [plain.run("Go.", **options) for _ in range(RUNS)]),
                "async": under_asyncio(plain, 1),
                "200 at once": under_asyncio(plain, AT_ONCE),
                "async, async tools": under_asyncio(awaiting, 1),
                "200 at once, async tools": under_asyncio(awaiting, AT_ONCE),
            }

    limited = cases({"deadline": 60}) if side == "agentkit" else {}  # agno has no deadline.
    return cases({}) | {f"{name} + deadline": ms for name, ms in limited.items()}


def import_time(python: str, side: str) -> float:
    code = f"from time import process_time as now; start = now(); {IMPORTS[side]}; print(now() - start)"
    return float(subprocess.check_output([python, "-c", code])) * 1000


def five_slow_tools() -> None:
    from agentkit import Agent
    from agentkit.testing import ScriptedModel, ToolCall

    def slow(n: int) -> None:
        time.sleep(0.5)

    for count in (1, 5):
        agent = Agent(
            ScriptedModel([[ToolCall("slow", {"n": n}) for n in range(count)], "Done."]), tools=[slow]
        )
        results = agent.run("Go."), asyncio.run(agent.arun("Go."))
        print(f"{count} calls of 0.5 s, sync and async:", *(f"{r.timings['run']:.3f} s" for r in results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agno", help="the Python that has agno")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--side", choices=list(IMPORTS), help="measure only this, and print JSON")
    options = parser.parse_args()
    if options.side:
        return print(json.dumps(measure(options.side)))
    if not options.agno:
        parser.error("give --agno")
    rounds = {"agentkit": [], "agno": []}
    for _ in range(options.rounds):
        for side, python in [("agentkit", sys.executable), ("agno", options.agno)]:
            figures = json.loads(subprocess.check_output([python, __file__, "--side", side]))
            rounds[side].append(figures | {"import": import_time(python, side)})
    print(f"{'CPU ms':<38}{'agentkit':>9}{'agno':>9}{'ratio':>7}")
    for name in rounds["agentkit"][0]:
        own = statistics.median(each[name] for each in rounds["agentkit"])
        other = statistics.median(each[name.removesuffix(" + deadline")] for each in rounds["agno"])
        print(f"{name:<38}{own:>9.3f}{other:>9.3f}{own / other:>7.2f}")
    five_slow_tools()


if __name__ == "__main__":
    main()
