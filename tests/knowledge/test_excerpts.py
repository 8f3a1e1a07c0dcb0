import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit.knowledge.excerpts import GAP, asking, excerpt, fold, sentences
from agentkit.knowledge.excerpts.splitting import sections
from agentkit.knowledge.rendering import estimate_tokens

FILLER = [
    f"Depot {n}: It holds {n} crates. Lorries call there daily. The roof was mended." for n in range(40)
]
CODE = "```python\ndef retry(job):\n    wait(3). Then\n\n    return job.run()\n```"
pieces = st.sampled_from(
    ["Ada Byron", "wrote", " ", ". ", "\n", "\n\n", "```", "# ", ": ", "[1] ", "北京", "。", "x" * 400]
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


def test_with_nothing_to_go_on_the_start_is_kept():
    assert excerpt(among_filler(), "Summarise.", 200, len).startswith("\n".join(FILLER[:2]))


def test_a_row_keeps_its_header():
    table = "sku,name,stock\n" + "".join(f"K{n},Kettle,{n % 7}\n" for n in range(900))
    kept = excerpt(table, "Is K512 in stock?", 60, len)
    assert kept.startswith("sku,name,stock\n") and "K512,Kettle,1\n" in kept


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
