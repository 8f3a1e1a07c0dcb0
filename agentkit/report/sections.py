"""The parts of a report, in order: answer, graph, passages, steps and stages."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from agentkit.errors import InputError
from agentkit.knowledge.evidence import Evidence
from agentkit.knowledge.records import Passage
from agentkit.models.protocol import Reply, ToolCall
from agentkit.planners.protocol import Retrieve
from agentkit.report import trees
from agentkit.report.drawing import draw
from agentkit.report.markup import Markup, tag
from agentkit.report.waterfall import duration, waterfall
from agentkit.result import Result, Step
from agentkit.tools.observation import Observation

# What a person still reads through. The page says how much it leaves out.
MOST_ANSWERS, MOST_FACTS, MOST_CHARACTERS = 50, 150, 1000

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def page(found: Result | Evidence) -> str:
    """Give a whole HTML document."""
    body = tag("body", Markup(fragment(found)), style="max-width:962px;margin:32px auto;padding:0 16px")
    head = tag("head", _HEAD, tag("title", found.question or "agentkit"))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def fragment(found: Result | Evidence) -> str:
    """Give one element for another page. It takes that page's colours, and changes none of its styles."""
    if not isinstance(found, Result | Evidence):
        raise InputError(f"A report shows a Result or Evidence, not a {type(found).__name__}.")
    evidence, steps = (found.evidence, found.steps) if isinstance(found, Result) else (found, [])
    passages = [(id, cited) for id, cited in evidence.citations().items() if isinstance(cited, Passage)]
    parts = [
        tag("style", _style()),
        tag("p question", found.question, dir="auto"),
        tag("p reply", _answer(found), dir="auto"),
        tag("p badges", (tag("span", note) for note in _notes(found, evidence))),
        _section("Graph", list(_graph(evidence))),
        _section("Passages", [_passage(*each) for each in passages]),
        _section("Schema", [tag("p text", evidence.summary)] if evidence.summary else []),
        _section("Steps", [tag("table steps", map(_step, steps))] if steps else []),
        _section("Stages", [waterfall(found.timings)] if found.timings else []),
    ]
    # Without the last two classes, a notebook sets text between dollar signs as mathematics.
    return str(tag("div agentkit-report tex2jax_ignore mathjax_ignore", parts))


@cache
def _style() -> Markup:
    return Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))


def _section(title: str, parts: list[Markup]) -> Markup | None:
    return tag("section", tag("h2", title), parts) if parts else None


def _answer(found: Result | Evidence) -> object:
    if isinstance(found, Result):
        return found.answer
    texts = [answer.text + " (predicted)" * answer.predicted for answer in found.answers[:MOST_ANSWERS]]
    more = len(found.answers) - len(texts)
    return "; ".join(texts) + f" and {more:,} more" * (more > 0) or tag(
        "span quiet", "No answer from the graph"
    )


def _notes(found: Result | Evidence, evidence: Evidence) -> Iterator[str]:
    if isinstance(found, Result):
        yield found.stop_reason.replace("_", " ")
    if evidence is found or evidence.question:  # A run with no knowledge holds empty evidence.
        yield f"{evidence.tier} tier"
    if evidence.answers:
        yield "confident" if evidence.confident else "not confident"
    if evidence.truncated:
        yield "cut short: answers may be missing"
    if evidence.answers and evidence.unexplained:
        yield "unexplained: " + ", ".join(evidence.unexplained)
    if evidence.ambiguous:
        yield "ambiguous: " + ", ".join(dict.fromkeys(map(str, evidence.ambiguous)))
    if isinstance(found, Result) and found.unverified:
        yield "unverified citations: " + ", ".join(found.unverified)
    if isinstance(found, Result) and (found.usage.input_tokens or found.usage.output_tokens):
        yield f"{found.usage.input_tokens:,} tokens in, {found.usage.output_tokens:,} out"
    if found.timings:
        yield duration(sum(seconds for name, seconds in found.timings.items() if "/" not in name))


def _graph(evidence: Evidence) -> Iterator[Markup]:
    if not (every := trees.edges(evidence.facts, evidence.answers)):
        return
    edges = every[:MOST_FACTS]
    yield tag("div graph", draw(trees.grow(edges, evidence.answers)))
    keys = [
        tag("span key path", "path to the graph's answer") if edges[0].on_path else None,
        tag("span key", "other facts") if not edges[-1].on_path else None,
        tag("span key path predicted", "predicted, not stated") if any(e.predicted for e in edges) else None,
        tag("span", "Arrows point from subject to object. A name in italics is drawn twice."),
    ]
    yield tag("p legend quiet", keys)
    ids = {fact: id for id, line in evidence.citations().items() if isinstance(line, list) for fact in line}
    rows = []
    for fact, _, predicted in edges:
        properties = ", ".join(f"{k}: {v}" for k, v in fact.properties.items() if not k.startswith("@"))
        notes = "; ".join(filter(None, [properties, "predicted" if predicted else ", ".join(fact.sources)]))
        cells = [tag("td", str(part), dir="auto") for part in fact[:3]]
        rows.append(
            tag("tr", tag("td id", f"[{ids[fact]}]" if fact in ids else ""), cells, tag("td quiet", notes))
        )
    held = (
        _counted(len(every), "fact")
        if len(every) == len(edges)
        else f"The first {len(edges)} of {len(every):,} facts"
    )
    yield tag("details", tag("summary", held), tag("table facts", rows))


def _passage(id: str, passage: Passage) -> Markup:
    title = " › ".join(dict.fromkeys(filter(None, [passage.title, *passage.headings]))) or passage.document
    place = [
        *dict.fromkeys([passage.source, passage.document]),
        *([] if passage.page is None else [f"page {passage.page}"]),
        f"characters {passage.start:,}–{passage.end:,}",
    ]
    head = tag(
        "p",
        tag("span id", f"[{id}] "),
        tag("b", title, dir="auto"),
        " ",
        tag("span quiet", " · ".join(place)),
    )
    return tag("div passage", head, tag("p text", passage.text, dir="auto"))


def _step(step: Step) -> Markup:
    request, result = step.request, step.result
    asked = (
        _call(request)
        if isinstance(request, ToolCall)
        else request.question
        if isinstance(request, Retrieve)
        else ""
    )
    if isinstance(result, Evidence):
        held = {"answer": len(result.answers), "fact": len(result.facts), "passage": len(result.passages)}
        got = ", ".join([f"{result.tier} tier", *(_counted(n, noun) for noun, n in held.items() if n)])
    elif isinstance(result, Reply):
        got = (
            f"{result.text}\n{'calls ' * bool(result.calls)}{', '.join(c.name for c in result.calls)}".strip()
        )
    else:
        got = result.text if result else "did not finish"
    failed = result is None or (isinstance(result, Observation) and result.failed)
    first = tag("p text code" if step.kind == "tool" else "p text", _clipped(asked)) if asked else None
    second = tag("p text " + ("failed" if failed else "quiet" if asked else ""), _clipped(got))
    kind, took = tag("th", step.kind, scope="row"), tag("td number", duration(step.seconds))
    inner = tag("table steps", map(_step, step.steps)) if step.steps else None
    return tag("tr", kind, took, tag("td", first, inner, second))


def _call(call: ToolCall) -> str:
    if isinstance(call.arguments, str):
        return f"{call.name}({call.arguments})"
    given = (f"{name}={json.dumps(v, ensure_ascii=False, default=str)}" for name, v in call.arguments.items())
    return f"{call.name}({', '.join(given)})"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _clipped(text: str) -> str:
    more = len(text) - MOST_CHARACTERS
    return f"{text[:MOST_CHARACTERS]}… ({_counted(more, 'more character')})" if more > 0 else text
