"""How often the right tool is in the shortlist, with every tool of the Berkeley leaderboard's sets on offer.

    python benchmarks/shortlist.py --data DIR [--dev]

Requests are shuffled with a seed and halved: `--dev` takes the half for trying changes. Identical
definitions are offered once. The sets also give one name to different definitions, which an agent would
refuse, so there are two readings:

- by definition: all of them are on offer, and only the very one that came with the request counts;
- by name: the first definition of each name is on offer, and counts even if the request came with another.
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np
from bfcl import SETS, as_json_schema

from agentkit.models import ToolSpec
from agentkit.tools.shortlist import Shortlist


def load(folder: Path) -> tuple[dict[str, ToolSpec], list[tuple[str, str]]]:
    """Give each definition by its JSON, and each request with that of its tool."""
    specs, requests = {}, []
    for name in SETS:
        questions, answers = (
            [json.loads(line) for line in (place / f"BFCL_v4_{name}.json").read_bytes().splitlines()]
            for place in (folder, folder / "possible_answer")
        )
        for case, answer in zip(questions, answers, strict=True):
            (wanted,) = {called for call in answer["ground_truth"] for called in call}
            for f in case["function"]:
                key = json.dumps(f, sort_keys=True)
                specs[key] = ToolSpec(f["name"], f["description"], as_json_schema(f["parameters"]))
                if f["name"] == wanted:
                    requests.append((" ".join(turn["content"] for turn in case["question"][0]), key))
    return specs, requests


def halves(requests: list[tuple[str, str]]) -> tuple[list, list]:
    """Split by the request's text, since some come in two sets."""
    texts = sorted({text for text, _ in requests})
    dev = set(random.Random(0).sample(texts, len(texts) // 2))
    return [r for r in requests if r[0] in dev], [r for r in requests if r[0] not in dev]


def report(title: str, offered: list[ToolSpec], requests: list[tuple[str, ToolSpec]]) -> None:
    shortlist, start = Shortlist(offered), time.process_time()
    shortlist.pick("", 10)
    ready = time.process_time()
    picked = [shortlist.pick(text, 20) for text, _ in requests]
    each = (time.process_time() - ready) / len(requests)
    ranks = np.array(
        [
            next((n for n, spec in enumerate(got) if spec is right), 20)
            for got, (_, right) in zip(picked, requests, strict=True)
        ]
    )
    shares = ", ".join(f"top {k} {(ranks < k).mean():.1%}" for k in (1, 5, 10, 20))
    print(f"{title}: {len(offered)} tools, {len(requests)} requests: {shares}")
    print(f"  CPU: {ready - start:.2f} s on first use, {each * 1000:.1f} ms a request")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    specs, requests = load(options.data / "bfcl")
    requests = halves(requests)[not options.dev]
    report("by definition", list(specs.values()), [(text, specs[key]) for text, key in requests])
    first = {spec.name: spec for spec in reversed(specs.values())}
    report("by name", list(first.values()), [(text, first[specs[key].name]) for text, key in requests])


if __name__ == "__main__":
    main()
