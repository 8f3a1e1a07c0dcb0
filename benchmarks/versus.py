"""Speed and size on MetaQA, beside LightRAG in the same run."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def measure(python: str, system: str, data: Path, count: int) -> dict:
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for phase in ("load", "serve"):
            command = [python, HERE / "contenders.py", system, phase, Path(scratch, "kb"), data, str(count)]
            environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
            output = subprocess.run(command, cwd=scratch, env=environment, stdout=subprocess.PIPE, check=True)
            results |= json.loads(output.stdout.splitlines()[-1])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--peer", type=Path, required=True, help="A Python that has benchmarks/peers.txt installed."
    )
    parser.add_argument("--questions", type=int, default=500, help="Test questions for each number of hops.")
    options = parser.parse_args()
    ours = measure(sys.executable, "agentkit", options.data.resolve(), options.questions)
    theirs = measure(str(options.peer.absolute()), "lightrag", options.data.resolve(), options.questions)

    def row(label: str, own: float, other: float) -> None:
        print(f"| {label} | {own:,.3f} | {other:,.3f} | {other / own:,.1f}x |")

    print("| | agentkit | LightRAG | Ratio |\n| --- | --- | --- | --- |")
    own = np.array(ours["default"])
    for setting in ("default", "top_k=5"):
        for percentile in (50, 99):
            times = (
                1000 * np.percentile(np.array(runs)[:, 0], percentile) for runs in (own, theirs[setting])
            )
            row(f"Question to prompt text, p{percentile} (ms); LightRAG {setting}", *times)
    for label, key in {
        "Load, without embedding (s)": "load_s",
        "Embedding (s)": "embedding_s",
        "Reopen and answer once (s)": "reopen_s",
        "Resident memory (MB)": "memory_mb",
        "Disk (MB)": "disk_mb",
    }.items():
        row(label, ours[key], theirs[key])
    row(
        "Add one fact and answer from it, median (ms)",
        *(1000 * np.median(r["add_s"]) for r in (ours, theirs)),
    )
    for name, runs in (("agentkit", own), ("LightRAG", np.array(theirs["default"]))):
        shares = "/".join(f"{part[:, 2].mean():.0%}" for part in np.split(runs, 3))
        print(
            f"{name}: every gold answer is in the text for {shares}, "
            f"in a median {np.median(runs[:, 1]):,.0f} characters"
        )


if __name__ == "__main__":
    main()
