"""A local model on the Berkeley Function Calling Leaderboard's simple, multiple and parallel sets.

    python benchmarks/bfcl.py --data DIR [--model ID] [--dev] [--log FILE]

The sample is 100 cases, drawn with a seed from each set in proportion. `--dev` takes other cases, for
trying changes. A call is valid if it fits its tool's JSON Schema. A case is right by the rules of the
leaderboard's AST checker. With `--log`, a run that was stopped goes on where it was.
"""

import argparse
import json
import random
import re
import time
from collections import Counter
from pathlib import Path

import jsonschema

from agentkit.models import LocalModel, Message, ToolSpec
from agentkit.models.local.model import DEFAULT

SETS = {"simple_python": 50, "multiple": 25, "parallel": 25}  # They hold 400, 200 and 200 cases.
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
PYTHON_TYPES = {"string": str, "any": str, "integer": int, "float": float, "boolean": bool}
PYTHON_TYPES |= {"array": list, "tuple": list, "dict": dict}
OMITTED = ""  # Among an argument's accepted values, this says that it may be left out.


def cases(folder: Path, part: int) -> list[dict]:
    """Give the sample (part 0), or another hundred cases that it does not hold."""
    chosen = []
    for name, count in SETS.items():
        questions, answers = (
            [json.loads(line) for line in (place / f"BFCL_v4_{name}.json").read_bytes().splitlines()]
            for place in (folder, folder / "possible_answer")
        )
        joined = [question | answer for question, answer in zip(questions, answers, strict=True)]
        random.Random(0).shuffle(joined)
        chosen += joined[part * count : (part + 1) * count]
    return chosen


def as_json_schema(schema: dict) -> dict:
    """Rename the data set's types, which are Python's."""
    result = schema | {"type": JSON_TYPES.get(schema["type"], schema["type"])}
    if schema["type"] == "any":
        del result["type"]
    if "properties" in schema:
        result["properties"] = {name: as_json_schema(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        result["items"] = as_json_schema(schema["items"])
    return result


def request(case: dict) -> tuple[list[Message], list[ToolSpec]]:
    messages = [Message(turn["role"], turn["content"]) for turn in case["question"][0]]
    tools = [ToolSpec(f["name"], f["description"], as_json_schema(f["parameters"])) for f in case["function"]]
    return messages, tools


def is_valid(case: dict, name: str, arguments: dict | str) -> bool:
    schemas = {tool.name: tool.parameters for tool in request(case)[1]}
    return name in schemas and jsonschema.Draft202012Validator(schemas[name]).is_valid(arguments)


def is_right(case: dict, calls: list) -> bool:
    """Each expected call must be matched by one that was made, in any order, with none left over."""
    left, schemas = list(calls), {f["name"]: f["parameters"] for f in case["function"]}
    for ((name, accepted),) in map(dict.items, case["ground_truth"]):
        found = [call for call in left if call[0] == name and fits(call[1], accepted, schemas[name])]
        if not found:
            return False
        left.remove(found[0])
    return not left


def fits(arguments: dict | str, accepted: dict, schema: dict) -> bool:
    needed = {*schema["required"], *(key for key, values in accepted.items() if OMITTED not in values)}
    return (
        isinstance(arguments, dict)
        and needed <= arguments.keys() <= accepted.keys() & schema["properties"].keys()
        and all(matches(value, accepted[key], schema["properties"][key]) for key, value in arguments.items())
    )


def matches(value, accepted: list, schema: dict) -> bool:
    """A whole number may stand for a float, but not in a list. Strings match loosely, one level deep."""
    kind = PYTHON_TYPES[schema["type"]]
    if kind is float and type(value) is int:
        value = float(value)
    if (stated := type_of(accepted)) not in (kind, None):  # The answer is a variable's name, say.
        return type(value) in (kind, stated) and value in accepted
    if type(value) is not kind:
        return False
    if kind is dict:
        return any(dict_matches(value, one) for one in accepted if one != OMITTED)
    if kind is not list:
        return plain(value) in map(plain, accepted)
    inner = PYTHON_TYPES[schema["items"]["type"]]
    if not any(one == OMITTED or all(type(v) in (inner, type_of(one)) for v in value) for one in accepted):
        return False
    if inner is dict:
        return any(len(one) == len(value) and all(map(dict_matches, value, one)) for one in accepted)
    return list(map(plain, value)) in (list(map(plain, one)) for one in accepted)


def dict_matches(value: dict, accepted: dict) -> bool:
    return all(plain(inner) in map(plain, accepted.get(key, ())) for key, inner in value.items()) and all(
        key in value or OMITTED in values for key, values in accepted.items()
    )


def type_of(values: list) -> type | None:
    return next((type(value) for value in values if value != OMITTED), None)


def plain(value):
    return re.sub(r"[ ,./\-_*^]", "", value).lower().replace("'", '"') if isinstance(value, str) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default=DEFAULT)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    lines = options.log.read_bytes().splitlines() if options.log and options.log.exists() else []
    done = {record["id"]: record for record in map(json.loads, lines)}
    model, totals, right = LocalModel(options.model), Counter(), Counter()
    for case in cases(options.data / "bfcl", int(options.dev)):
        if not (record := done.get(case["id"])):
            start = time.perf_counter()
            calls = [(call.name, call.arguments) for call in model.complete(*request(case)).calls]
            record = {"id": case["id"], "calls": calls, "seconds": time.perf_counter() - start}
            if options.log:
                with options.log.open("a", encoding="utf-8") as log:
                    print(json.dumps(record), file=log)
        calls = record["calls"]
        totals.update(
            calls=len(calls), valid=sum(is_valid(case, *call) for call in calls), uncalled=not calls
        )
        right[case["id"].rpartition("_")[0]] += (verdict := is_right(case, calls))
        print(f"{case['id']:20}{'right' if verdict else 'wrong':7}{record['seconds']:5.1f} s", flush=True)
    print(", ".join(f"{name} {right[name]} of {count}" for name, count in SETS.items()))
    print(f"{right.total()}% right. {totals['valid']} of {totals['calls']} calls are valid.")
    print(f"{totals['uncalled']} replies made no call.")


if __name__ == "__main__":
    main()
