import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import Evidence, Passage
from agentkit.knowledge.excerpts import GAP, Section, asking, choose, excerpt, fold, sentences
from agentkit.knowledge.excerpts.splitting import sections, windows
from agentkit.knowledge.rendering import estimate_tokens

FILLER = [
    f"Depot {n}: It holds {n} crates. Lorries call there daily. The roof was mended." for n in range(40)
]
CODE = "```python\ndef retry(job):\n    wait(3). Then\n\n    return job.run()\n```"
pieces = st.sampled_from(
    [
        "Ada Byron",
        "wrote",
        " ",
        ". ",
        "\n",
        "\n\n",
        "```",
        "# ",
        ": ",
        "[1] ",
        "北京",
        "。",
        "x" * 400,
        "| a | 1 |\n",
        "|---|---|\n",
        "\n# Head\n",
        "ที่จอดรถอยู่ชั้นใต้ดิน ",
        "10.7.3",
    ]
)
texts = st.lists(pieces | st.text(max_size=5), max_size=60).map("".join)


def among_filler(*paragraphs):
    return "\n\n".join([*FILLER[:20], *paragraphs, *FILLER[20:]])


def test_a_name_leads_to_an_answer_that_shares_no_word_with_the_question():
    text = among_filler(
        "Imre Valko: A keen sailor, he grew up in Szeged.",
        "Rosa Quill: A keen sailor, she grew up in Leeds.",
        "Project Heron: It began last spring. Imre Valko leads it. Its budget is small.",
    )
    kept = excerpt(text, "Which town does the leader of Project Heron come from?", 190, len)
    assert "Imre Valko leads it." in kept and "grew up in Szeged." in kept and "Leeds" not in kept


def test_a_kept_sentence_has_its_title_and_its_gaps_are_marked():
    text = among_filler(
        "Kettles: They are sold in pairs. The warranty lasts two years. Ask us about red ones."
    )
    kept = excerpt(text, "How long does the warranty last?", 62, len)
    assert kept.splitlines() == [GAP, f"Kettles: {GAP} The warranty lasts two years. {GAP}", GAP]


def test_text_without_spaces():
    filler = [f"第{n}号仓库存放木箱。卡车每天都来。" for n in range(40)]
    text = "\n\n".join(
        [*filler, "苍鹭项目去年启动。负责人是王小明。", *filler, "王小明是工程师，老家在成都。"]
    )
    kept = excerpt(text, "苍鹭项目的负责人来自哪里？", 70, len)
    assert "负责人是王小明。" in kept and "老家在成都" in kept


@pytest.mark.parametrize("budget", range(20, 200, 12))
def test_a_code_block_is_whole_or_absent(budget):
    kept = excerpt(among_filler(f"To retry a job, call this:\n{CODE}"), "How do I retry a job?", budget, len)
    assert CODE in kept or (budget < 130 and "```" not in kept and "wait" not in kept)


def test_a_huge_text_is_searched_to_its_end():
    text = "\n\n".join([*FILLER * 500, "The permit expires in May.", *FILLER])
    assert "The permit expires in May." in excerpt(text, "When does the permit expire?", 200, len)


def test_with_nothing_to_go_on_the_start_and_the_end_are_kept():
    kept = excerpt(among_filler(), "Summarise.", 300, len)
    assert kept.startswith("\n".join(FILLER[:2])) and kept.endswith(FILLER[-1])


@pytest.mark.parametrize("lines", [300, 30_000])
@pytest.mark.parametrize("question", ["Why did it fail?", "Which request failed? [1]"])
@pytest.mark.parametrize("form", ["10:{:02} {} {}", '{{"at": {}, "level": "{}", "message": "{}"}}'])
def test_the_odd_line_and_the_end_of_a_log_are_kept(lines, question, form):
    log = [form.format(n % 60, "INFO", f"request {n} served") for n in range(lines)]
    log[lines * 2 // 3] = form.format(7, "ERROR", "disk full on /var")
    kept = excerpt("\n".join(log), question, 400, len)
    assert log[lines * 2 // 3] in kept and log[-1] in kept


@pytest.mark.parametrize("question", ["who has 10.7.3.12?", "Is 10.7.3.12 a spare host, or is it 12 or 3?"])
def test_a_whole_identifier_beats_its_parts(question):
    hosts = [
        f"10.{a}.{b}.{c} {'spare host' if c == 7 else 'up'}"
        for a in range(9)
        for b in range(13)
        for c in range(13)
    ]
    assert "10.7.3.12 up" in excerpt("\n".join(hosts), question, 50, len)


def test_a_code_block_that_is_all_there_is_gives_whole_lines():
    lines = [f"    step({n}, 'Go. Stop.')" for n in range(900)]
    kept = excerpt("Output:\n```py\n" + "\n".join(lines) + "\n```", "What is step 777?", 400, len)
    assert lines[777] in kept and GAP in kept
    assert set(kept.splitlines()) <= {*lines, GAP, "Output:"}


def test_a_line_of_a_fenced_record_brings_the_lines_around_it():
    orders = [{"id": f"A{n}", "boxes": 2, "state": "sent" if n != 777 else "lost"} for n in range(900)]
    assert "lost" in excerpt(f"```json\n{json.dumps(orders, indent=2)}\n```", "Where is A777?", 500, len)


def test_spaces_part_clauses_in_thai_but_do_not_cut_off_a_number():
    clauses = [f"สินค้าชิ้นนี้ส่งไปกรุงเทพ{n}" for n in range(200)]
    clauses[77] = "พนักงานลาป่วยได้ 30 วันทำการต่อปี"
    assert clauses[77] in excerpt(" ".join(clauses), "ลาป่วยได้กี่วัน", 60, len)


@pytest.mark.parametrize("joint", [", ", " ", ""])
@pytest.mark.parametrize("budget", [40, 80, 160])
def test_a_sentence_that_is_over_the_budget_gives_its_best_part(joint, budget):
    text = joint.join([*["crates"] * 50, "码头", *["crates"] * 30])
    assert "码头" in excerpt(text, "码头?", budget, len)


@pytest.mark.parametrize("question", ["who owns ledgerd", "Who is the owner of ledgerd?"])
def test_a_sentence_that_holds_the_whole_question_beats_the_first(question):
    text = among_filler(
        "ledgerd: ledgerd is a service of Acme Works. It is fast. It is owned by team-kestrel."
    )
    assert "owned by team-kestrel" in excerpt(text, question, 65, len)


def test_a_heading_comes_with_what_lies_under_it_and_never_alone():
    text = "Read this.\n## Boiler\nIt is old. It is reset by hand.\n## Pump\nIt was fitted in May. "
    section = Section("", "", sentences(text + "It is reset by key."))
    (kept,) = choose("How is the pump reset?", [section], 45, len, ranked=True)
    assert kept.split() == f"{GAP} ## Pump {GAP} It is reset by key.".split()


@pytest.mark.parametrize("edge", ["| ", ""])
def test_a_row_keeps_the_header_of_its_own_table(edge):
    def table(column):
        rows = [
            f"{edge}{column.lower()}-{n} | {n * 7} | Sold." + " Ask us. |" * bool(edge) for n in range(60)
        ]
        return "\n".join([f"{edge}Plan | {column} | Note", f"{edge}--- | --- | ---", *rows])

    section = Section("", "", sentences(f"We have plans.\n\n{table('Seats')}\n\n{table('Price')}"))
    (kept,) = choose("What about price-41?", [section], 80, len, ranked=True)
    assert "Plan | Price | Note" in kept and f"price-41 | 287 | Sold.{' Ask us.' * bool(edge)}" in kept
    assert "Seats" not in kept


@pytest.mark.parametrize("rows", [900, 50_000])
def test_a_row_keeps_its_header(rows):
    table = "sku,name,stock\n" + "".join(f"K{n},Kettle,{n % 7}\n" for n in range(rows))
    kept = excerpt(table, f"Is K{rows // 2} in stock?", 60, len)
    assert kept.startswith("sku,name,stock\n") and f"K{rows // 2},Kettle,{rows // 2 % 7}\n" in kept


def test_initials_and_decimals_end_no_sentence():
    assert sentences("Dr. J. Smith gave 2.5 mg. It helped.") == ["Dr. J. Smith gave 2.5 mg. ", "It helped."]


def test_the_question_is_found_before_or_after_a_pasted_document():
    document = among_filler()
    assert asking(f"{document}\n\nWho leads it? Be brief.") == ["Who leads it?", "Be brief."]
    assert asking(f"Who leads it?\n\n{document}") == ["Who leads it?"]
    assert asking(f"Fix this.\n```\n{document}\n```") == ["Fix this."]


def test_repeats_are_folded_but_not_in_code():
    line, seen = "The same long notice. " * 8, set()
    assert fold(f"{line}\nfirst", seen) == f"{line}\nfirst"
    assert fold(f"second\n{line}", seen).endswith("… (as above)")
    code = "```\n" + "step()\n" * 20 + "```"
    assert fold(code, seen) == code


@given(texts)
def test_splitting_loses_nothing(text):
    assert "".join(section.label + "".join(section.sentences) for section in sections(text)) == text


@given(texts, texts, st.integers(0, 300), st.sampled_from([len, estimate_tokens]))
def test_the_budget_holds_and_nothing_is_invented(text, question, budget, count):
    kept = excerpt(text, question, budget, count)
    assert count(kept) <= budget
    rest = iter(text)
    assert all(character in rest for character in "".join(kept.replace(GAP, "").split()))


def test_every_process_gives_the_same_excerpt():
    script = (
        "import sys; from agentkit.knowledge.excerpts import excerpt;"
        "print(ascii(excerpt(sys.argv[1], 'When do lorries call at Depot 17 for crates?', 400, len)))"
    )
    command = [sys.executable, "-c", script, among_filler()]
    assert len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "123"}) == 1


@given(texts, texts, st.integers(60, 300))
def test_with_room_for_some_text_there_is_more_than_a_gap(text, question, budget):
    text = text.replace("```", "").replace("~~~", "") + "\nIt is the end."
    assert excerpt(text, question, budget, len).replace(GAP, "").strip()


@pytest.mark.parametrize("budget", [45, 55, 70])
def test_no_budget_goes_on_a_heading_that_the_label_gives(budget):
    texts = {
        "ledgerd": "ledgerd records every payment as double entries. It is owned by team-kestrel.\n\nAsk.",
        "pg-main": "Postgres 15 cluster with two replicas. Backups are taken nightly and kept for 35 days.",
    }
    passages = [Passage(name, f"# {name}\n\n{text}", "wiki", 1.0, name) for name, text in texts.items()]
    shown = Evidence(passages=passages, question="who owns ledgerd").render(budget)
    assert "It is owned by team-kestrel." in shown and "#" not in shown


@pytest.mark.parametrize("size", range(12, 20))
def test_a_cut_parts_no_letter_from_its_mark_and_no_number_at_its_comma(size):
    assert not any(part[0] in "่้" for part in windows("พนักงานลาป่วยได้" * 5, size))
    assert sum("1,250" in part for part in windows("it costs 1,250 euros " * 5, size)) == 5
