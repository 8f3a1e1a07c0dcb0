"""The default agent on MetaQA, beside a plain ReAct agent with the same model that must search for itself.

Both search the same knowledge base, and a search shows both the same text.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import metaqa

from agentkit import Agent, Evidence, KnowledgeBase, Result
from agentkit.models import LocalModel, Message
from agentkit.planners import AskModel, CallTools, observed
from agentkit.planners.answers import from_reply
from agentkit.planners.prompting import prompt

RULES = (
    "You know nothing about films yourself. Always call search_knowledge first, and answer from its result."
)


def plain_react(run):
    """Think, act and observe, with nothing retrieved beforehand."""
    system = "\n".join([prompt("role"), prompt("knowledge"), RULES])
    messages = [Message("system", system), Message("user", f"Look up in the knowledge base: {run.question}")]
    while (reply := (yield AskModel(messages, run.tools))).calls and not reply.truncated:
        messages = [*messages, *observed(reply, (yield CallTools(reply.calls)))]
    return reply.text if reply.truncated else from_reply(reply, Evidence())


def is_right(result: Result, gold: list[str]) -> bool:
    """The first item of the answer must name a gold answer. A guess after "I do not know" does not count."""
    first = result.answer.split(";")[0].casefold()
    named = any(re.search(rf"(?<!\w){re.escape(answer.casefold())}(?!\w)", first) for answer in gold)
    return named and result.stop_reason in ("answered", "token_limit")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=15, help="questions for each number of hops")
    parser.add_argument("--agents", nargs="+", default=["auto", "plain"], choices=["auto", "react", "plain"])
    options = parser.parse_args()
    kb, model = KnowledgeBase(), LocalModel(max_tokens=64)
    kb.add(metaqa.triples(options.data))
    agents = {
        n: Agent(model, kb, planner=plain_react if n == "plain" else n, max_steps=4) for n in options.agents
    }
    totals = {name: Counter() for name in agents}
    samples = [metaqa.questions(options.data, hops, options.split, options.count) for hops in (1, 2, 3)]
    for hops, question in (pair for row in zip(*samples, strict=True) for pair in enumerate(row, 1)):
        for name, agent in agents.items():
            result = agent.run(question["question"])
            kinds, right = Counter(step.kind for step in result.steps), is_right(result, question["answers"])
            totals[name].update(
                {
                    "questions": 1,
                    "right": right,
                    f"right at {hops} hops": right,
                    "model calls": kinds["model"],
                    "searches": kinds["tool"],
                    "tokens": result.usage.input_tokens + result.usage.output_tokens,
                    "uncached tokens": result.usage.input_tokens
                    - result.usage.cached_tokens
                    + result.usage.output_tokens,
                }
            )
            print(name, hops, right, kinds["model"], result.usage, repr(result.answer[:60]), flush=True)
    for name, total in totals.items():
        print(name, {key: int(count) for key, count in total.items()})


if __name__ == "__main__":
    main()
