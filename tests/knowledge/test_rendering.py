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
