import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser as parse

from agentkit import (
    Agent,
    AgentKitError,
    Answer,
    Entity,
    Evidence,
    Fact,
    KnowledgeBase,
    Passage,
    Result,
    report,
)
from agentkit.models.protocol import Reply, Usage
from agentkit.planners.protocol import AskModel, Retrieve
from agentkit.report import drawing, trees
from agentkit.result import Step
from agentkit.runtime.timers import Timings
from agentkit.testing import ScriptedModel, ToolCall
from agentkit.tools.observation import Observation

MARKUP = (
    "\"'></title></style></svg><script>document.title='ran'</script><img src=x onerror=alert(1)>&amp;<!--"
)


def texts(html, selector):
    return [node.text() for node in parse(html).css(selector)]


def result_of(text):
    """Give a result with `text` in every place that holds users' text."""
    path = (Fact(text, text, Entity(text + "1", text), {text: text}, (text,)),)
    passage = Passage(text, text, text, 1.0, text + "2", headings=(text,), page=3)
    evidence = Evidence(
        answers=[Answer(text, 0.5, path)],
        facts=[*path, Fact(text, text + "3", Entity(text + "1", "other"))],
        passages=[passage],
        summary=text,
        unexplained=[text],
        ambiguous=[text],
        question=text,
    )
    steps = [
        Step("retrieve", Retrieve(text), evidence),
        Step("model", AskModel([]), Reply(text, [ToolCall(text)])),
        Step("tool", ToolCall(text, {text: text}), Observation(text, failed=True)),
        Step("tool", ToolCall(text, text), steps=[Step("retrieve", Retrieve(text))]),
    ]
    timings = Timings({"run": 1.0, "run/" + text.replace("/", ""): 0.5})
    return Result(text, "answered", evidence, steps, timings, Usage(), unverified=[text], question=text)


def elements(html):
    return {(node.tag, *sorted(node.attributes)) for node in parse(html).css("*")}


@pytest.mark.parametrize("text", [MARKUP, "]]><![CDATA[", "a\0b\x1b", "\ud800", "\u202eabc", "{0}%s$x$"])
def test_users_text_adds_no_element_or_attribute(text):
    page = report.page(result_of(text))
    assert elements(page) == elements(report.page(result_of("plain")))
    assert not re.search("[\0\x1b\u202e]", page.encode().decode())


def test_users_text_reads_as_it_was_written():
    page = report.page(result_of(MARKUP))
    assert texts(page, "head title, .question, .reply, .passage .text") == [MARKUP] * 4


def test_the_page_needs_nothing_else_and_styles_only_itself():
    page = report.page(result_of("plain"))
    assert not re.search(r"<script|<link|url\(|@import|\b(src|href|id)=", page)
    rules = re.sub(r"/\*.*?\*/|:is\(.*?\)", "", texts(page, "style")[0])
    selectors = re.split(r"\{[^}]*\}|,", rules.strip())[:-1]
    assert {selector.split()[0] for selector in selectors} == {".agentkit-report"}


def test_the_path_to_the_answer_stands_out_from_where_the_question_starts(films):
    html = films.retrieve("Where was the director of Heat born?")._repr_html_()
    assert texts(html, ".node.path text") == ["Heat", "Michael Mann", "Chicago"]
    assert texts(html, ".node.answer text") == texts(html, ".reply") == ["Chicago"]
    assert texts(html, ".node:not(.path) text")
    html = films.retrieve("Which films did Michael Mann direct?")._repr_html_()
    assert texts(html, ".node.path:not(.answer) text") == ["Michael Mann"]


def test_only_the_unstated_part_of_a_prediction_is_marked():
    path = (Fact("Heat", "directed_by", "Mann", sources=("films",)), Fact("Mann", "born_in", "Chicago"))
    html = report.fragment(Evidence(answers=[Answer("Chicago", 0.4, path, predicted=True)]))
    assert texts(html, ".reply") == ["Chicago (predicted)"]
    assert texts(html, ".node.predicted text") == ["Chicago"]
    assert texts(html, ".facts .quiet") == ["films", "predicted"]


def test_namesakes_stay_apart():
    country, city = Entity("Djibouti", "DJ"), Entity("Djibouti", 7)
    path = (Fact(country, "continent", "Africa"), Fact(country, "capital", city))
    html = report.fragment(Evidence(answers=[Answer("Djibouti", 1, path, value=city)]))
    assert texts(html, ".node text") == ["Africa", "Djibouti (DJ)", "Djibouti (7)"]
    assert texts(html, ".answer text") == ["Djibouti (7)"]


def test_a_passage_gives_its_place():
    passage = Passage("faq.pdf", "Refunds take a day.", "help", 1.0, "FAQ", 1200, ("Money",), 4)
    [place, _] = texts(report.fragment(Evidence(passages=[passage])), ".passage p")
    assert place == "[p1] FAQ › Money help · faq.pdf · page 4 · characters 1,200–1,219"


names = st.sampled_from(["a", "b", "c", "d", "e", "f", "名字" * 30, "W" * 50, "i" * 200, ""])
some_facts = st.lists(
    st.builds(lambda *parts: Fact(*parts), names, names, names | st.integers()), min_size=1, max_size=40
)


@given(some_facts, st.data())
def test_each_fact_is_drawn_once_and_no_boxes_overlap(facts, data):
    paths = data.draw(st.lists(st.lists(st.sampled_from(facts), max_size=3), max_size=4))
    answers = [Answer(data.draw(names), 1, tuple(path)) for path in paths]
    roots = trees.grow(trees.edges(facts, answers), answers)

    def read(node):
        for branch, children in node.branches.items():
            for child in children:
                ends = (node.text, child.text) if branch.outward else (child.text, node.text)
                yield from [(ends[0], branch.relation, ends[1]), *read(child)]

    assert Counter(fact for root in roots for fact in read(root)) == Counter(
        tuple(map(str, fact[:3])) for fact in set(facts)
    )
    svg = parse(drawing.draw(roots))
    assert len(svg.css(".node")) >= len(set(facts)) + 1
    boxes = [
        [int(r.attributes[side]) for side in ("x", "y", "width", "height")] for r in svg.css(".node rect")
    ]
    width, height = (int(svg.css_first("svg").attributes[side]) for side in ("width", "height"))
    assert width <= drawing.WIDTH + 20 and all(x + w <= width and y + h <= height for x, y, w, h in boxes)
    for (x, y, w, h), (x2, y2, w2, h2) in combinations(boxes, 2):
        assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y


def test_a_huge_result_makes_a_small_page_that_says_so():
    facts = [Fact(f"n{n}", "next", f"n{n + 1}") for n in range(20_000)]
    page = report.page(Evidence(answers=[Answer(fact.object, 1, (fact,)) for fact in facts], facts=facts))
    assert len(page) < 200_000
    assert texts(page, "summary") == ["The first 150 of 20,000 facts"]
    assert texts(page, ".reply")[0].endswith("n50 and 19,950 more")


def bars(html):
    return {
        row.css_first("th").text(): [
            [float(number) for number in re.findall(r"[\d.]+", bar.attributes["style"])]
            for bar in row.css("i")
        ]
        for row in parse(html).css(".stages tr")
    }


def test_the_waterfall_puts_each_stage_when_it_ran(films):
    def first():
        time.sleep(0.1)

    def second():
        time.sleep(0.1)

    agent = Agent(ScriptedModel([[ToolCall("first"), ToolCall("second")], "Done."]), films, [first, second])
    html = agent.run("Email the director of Heat")._repr_html_()
    found = bars(html)
    [(start, width)], [(other, _)], [before, after] = found["first"], found["second"], found["model ×2"]
    assert found["run"] == [[0, 100]]
    assert found["link"][0][0] < found["read"][0][0] < before[0] <= start <= other < start + width
    assert start + width <= after[0] + 0.02
    assert texts(html, ".steps th") == ["retrieve", "model", "tool", "tool", "model"]


def test_evidence_that_came_as_json_or_is_empty_shows_too(films):
    evidence = Evidence.from_dict(films.retrieve("Who directed Heat?").to_dict())
    assert bars(report.page(evidence))["retrieve"] == [[0, 100]]
    assert texts(report.page(Evidence()), ".reply, section") == ["No answer from the graph"]
    assert texts(report.page(Agent(ScriptedModel(["Hi"])).run("Hello")), ".question, .reply") == [
        "Hello",
        "Hi",
    ]
    with pytest.raises(AgentKitError, match="not a str"):
        report.page("Michael Mann")


def test_ask_writes_the_page_and_keeps_the_answer_if_it_cannot(tmp_path):
    with KnowledgeBase(tmp_path / "films.kb", encoder=None) as kb:
        kb.add([("Heat", "directed_by", "Michael Mann")])

    def ask(*options):
        command = [sys.executable, "-c", "from agentkit.cli import main; main()", "ask", "films.kb"]
        return subprocess.run(
            [*command, "Who directed Heat?", *options], cwd=tmp_path, capture_output=True, text=True
        )

    assert json.loads(ask("--json", "--html", "page.html").stdout)["answer"] == "Michael Mann"
    assert texts((tmp_path / "page.html").read_text("utf-8"), ".answer text") == ["Michael Mann"]
    failed = ask("--html", "missing/page.html")
    assert (failed.returncode, failed.stdout.splitlines()[0]) == (1, "Michael Mann")
    assert "error: Cannot write" in failed.stderr


HOST = """<!doctype html><meta charset="utf-8"><title>notebook</title>
<body style="background:#111;color:#eee">
<div id="own"><h2>a</h2><p class="text quiet">b</p><table><tr><td>c</table></div>
<script>
const styles = () => [...own.querySelectorAll("*")].map(getComputedStyle)
  .map(style => [...style].map(name => style.getPropertyValue(name))).join();
const before = styles();
</script>REPORT<pre id="seen"></pre><script>
const spills = [...document.querySelectorAll(".node")].filter(node =>
  node.querySelector("text").getBBox().width > node.querySelector("rect").getBBox().width);
const reply = document.querySelector(".reply");
seen.textContent = JSON.stringify({
  title: document.title, images: document.images.length, reply: reply.textContent,
  leaked: styles() !== before, spills: spills.map(node => node.textContent),
  colour: getComputedStyle(reply).color,
  nodes: document.querySelectorAll(".node:not(.repeat)").length,
  scrolls: document.body.scrollWidth > innerWidth,
});
</script>"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed.")
def test_in_a_browser_hostile_names_stay_text_and_in_their_boxes(tmp_path):
    result = result_of(MARKUP)
    odd = [
        "W" * 90,
        "Ouagadougou",
        "北京市朝阳区",
        "مرحبا بالعالم",
        "Щёлково",
        "😀" * 5,
        "\u202eevil",
        "a\nb",
    ]
    result.evidence.facts += [Fact(MARKUP, "knows", name) for name in odd]
    (tmp_path / "host.html").write_text(HOST.replace("REPORT", result._repr_html_()), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=700,900 --hide-scrollbars --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", (tmp_path / "host.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    assert json.loads(texts(dom, "#seen")[0]) == {
        "title": "notebook",
        "images": 0,
        "reply": MARKUP,
        "leaked": False,
        "spills": [],
        "colour": "rgb(238, 238, 238)",
        "nodes": 3 + len(odd),
        "scrolls": False,
    }
