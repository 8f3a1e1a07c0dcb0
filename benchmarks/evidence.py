"""How often 1,000 tokens of evidence hold every gold answer of a MetaQA question, with a path to each."""

import argparse
from pathlib import Path
from time import perf_counter

import metaqa
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from agentkit import KnowledgeBase

BUDGET = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--questions", type=int, help="For each number of hops. Default: all.")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    kb = KnowledgeBase(cache=0)
    kb.add(options.data / "metaqa/kb.txt")
    print(
        "| Tier | Hops | Questions | Covered | Median tokens | Over budget | p50 (ms) | p99 (ms) |\n"
        + "| --- " * 8
        + "|"
    )
    for tier in ("full", "subgraph"):
        for hops in (1, 2, 3):
            rows = []
            for question in metaqa.questions(options.data, hops, options.split, options.questions):
                start = perf_counter()
                evidence = kb.retrieve(question["question"], tier=tier)
                seconds = perf_counter() - start
                text = evidence.render(max_tokens=BUDGET)
                tokens = len(tokenizer.encode(text).ids)
                covered = metaqa.supported(options.data, question, metaqa.rendered_facts(text))
                rows.append((covered and tokens <= BUDGET, tokens, 1000 * seconds))
            covered, tokens, times = np.array(rows).T
            print(
                f"| {tier} | {hops} | {len(rows):,} | {covered.mean():.1%} | {np.median(tokens):.0f} "
                f"| {(tokens > BUDGET).sum()} | {np.median(times):.2f} | {np.percentile(times, 99):.2f} |"
            )


if __name__ == "__main__":
    main()
