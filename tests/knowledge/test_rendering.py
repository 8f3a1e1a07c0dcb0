import json

from hypothesis import given
from hypothesis import strategies as st

from agentkit import Evidence, Fact, Passage
from agentkit.knowledge.rendering import estimate_tokens

FACTS = [
    Fact("Heat", "directed_by", "Michael Mann"),
    Fact("Thief", "directed_by", "Michael Mann"),
    Fact("Heat", "starring", "Al Pacino", {"role": "Hanna"}),
    Fact("Heat", "starring", "Val Kilmer"),
]
PASSAGE = Passage("faq", "Refunds take\nfive days.", "help", 1.0, "Refunds")


def test_facts_share_lines_that_can_be_cited():
    evidence = Evidence(facts=FACTS, passages=[PASSAGE])
    assert evidence.render().splitlines() == [
        "[1] Heat; Thief directed_by: Michael Mann",
        "[2] Heat starring: Al Pacino (role Hanna); Val Kilmer",
        "[p1] Refunds: Refunds take five days.",
    ]
    assert evidence.citations() == {"1": FACTS[:2], "2": FACTS[2:], "p1": PASSAGE}


def test_a_name_cannot_forge_a_line_or_a_second_name():
    evidence = Evidence(facts=[Fact("a\n[9] b owns: c", "likes", "x; y")])
    assert evidence.render() == '[1] "a\\n[9] b owns: c" likes: "x; y"'


def test_facts_do_not_crowd_out_passages():
    facts = [Fact(f"Film {n}", "year", n) for n in range(500)]
    assert "[p1] Refunds" in Evidence(facts=facts, passages=[PASSAGE]).render(100)


texts = st.text(min_size=1, max_size=30)


@given(
    st.lists(st.tuples(texts, texts, texts).map(lambda parts: Fact(*parts))),
    st.lists(st.text(max_size=400)),
    st.integers(0, 300),
)
def test_the_budget_holds_under_any_counter(facts, passages, budget):
    evidence = Evidence(facts=facts, passages=[PASSAGE._replace(text=text) for text in passages])
    assert len(evidence.render(budget, len)) <= budget
    assert estimate_tokens(evidence.render(budget)) <= budget


def manual(number, fact="", source="help"):
    padding = "It is sold in most shops. It comes in a plain box. Many people like it. "
    return Passage(f"d{number}", f"{padding}{fact} Keep it dry at all times.", source, 1.0, f"Model {number}")


def test_every_passage_keeps_its_best_sentences_when_they_do_not_all_fit():
    passages = [*map(manual, range(4)), manual(4, "The warranty lasts two years.")]
    *lines, last = (
        Evidence(passages=passages, question="How long is the warranty?").render(420, len).splitlines()
    )
    assert [line[:4] for line in lines] == ["[p1]", "[p2]", "[p3]", "[p4]", "[p5]"]
    assert (
        "The warranty lasts two years." in lines[4] and "[…]" in "".join(lines) and last == "(more not shown)"
    )


def test_an_exact_passage_is_whole_or_said_to_be_left_out():
    dose = manual(1, "The dose is 5 mg.", "doses")
    evidence = Evidence(passages=[dose, manual(2), manual(3)], question="What is the dose of Model 1?")
    assert dose.text in evidence.render(300, len, exact=["doses"])
    tight = evidence.render(160, len, exact=["doses"])
    assert "5 mg" not in tight and "never shortened: p1)" in tight


def test_headings_page_and_question_are_shown_and_survive_json():
    passage = PASSAGE._replace(headings=("Refunds", "By card"), page=3)
    evidence = Evidence(passages=[passage], question="How long?")
    assert evidence.render() == "[p1] Refunds > By card (page 3): Refunds take five days."
    again = Evidence.from_dict(json.loads(json.dumps(evidence.to_dict())))
    assert (again.passages, again.question) == ([passage], "How long?")
