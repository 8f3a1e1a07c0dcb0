import pytest

from agentkit import AgentKitError, Document, KnowledgeBase


@pytest.mark.parametrize("tier", ["full", "subgraph"])
@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who directed Heat?", ["Michael Mann"]),
        ("who is the director of the godfather", ["Francis Ford Coppola"]),
        ("What did Michael Mann direct?", ["Collateral", "Heat", "Thief"]),
        ("When was Thief released?", ["1981"]),
        ("Where was Heat's director born?", ["Chicago"]),
        ("Which films have the same director as Heat?", ["Collateral", "Thief"]),
        ("Who starred in the films directed by the director of Heat?", ["James Caan", "Tom Cruise"]),
    ],
)
def test_paths_are_followed_both_ways(films, answers, tier, question, expected):
    assert answers(films, question, tier=tier) == expected


def test_an_answer_carries_the_path_that_supports_it(films):
    evidence = films.retrieve("Where was the director of Heat born?")
    (answer,) = evidence.answers
    assert [str(fact) for fact in answer.facts] == [
        "Heat directed_by Michael Mann",
        "Michael Mann born_in Chicago",
    ]
    assert evidence.confident
    assert evidence.facts[:2] == list(answer.facts)
    assert not answer.predicted


@pytest.mark.parametrize(
    "question",
    [
        "Email the director of Heat",
        "Who did not direct Heat?",
        "Who edited Heat?",
        "Who directed Michael Mann?",
        "Why did Michael Mann direct Heat?",
        "When did Michael Mann direct?",
        "Which comedies did Michael Mann direct?",
        "Who directed Heat, and what is 2 + 2?",
        "What is the weather in Chicago?",
        "Who directed Alien?",
    ],
)
def test_what_the_graph_does_not_settle_is_not_confident(films, question):
    assert not films.retrieve(question).confident


def test_a_missing_fact_does_not_get_another_questions_answer(films, answers):
    assert answers(films, "When was Collateral released?") == []
    assert answers(films, "Where was Tom Cruise born?") == []


@pytest.mark.parametrize(
    ("relation", "question", "expected"),
    [
        ("manages", "Who manages Bao?", "Ada"),
        ("manages", "Who does Bao manage?", "Cleo"),
        ("manages", "Who is Bao's manager?", "Ada"),
        ("manages", "Who is managed by Bao?", "Cleo"),
        ("reportsTo", "Who does Bao report to?", "Cleo"),
        ("reportsTo", "Who reports to Bao?", "Ada"),
        ("manager", "Who is the manager of Bao?", "Cleo"),
        ("manager", "Whose manager is Bao?", "Ada"),
        ("parent_of", "Who is Bao's parent?", "Ada"),
        ("parent_of", "Who is Bao's child?", "Cleo"),
        ("/people/person/parents", "Who are the parents of Bao?", "Cleo"),
    ],
)
def test_wording_decides_the_direction(kb, answers, relation, question, expected):
    kb.add([("Ada", relation, "Bao"), ("Bao", relation, "Cleo")])
    assert answers(kb, question) == [expected]


def test_a_partial_name_is_still_found(films):
    assert films.retrieve("Who directed Godfather?").answers[0].text == "Francis Ford Coppola"


def test_a_hub_is_cut_after_ranking_and_says_so(kb):
    kb.add((f"Member {n}", "member_of", "The Guild") for n in range(25_000))
    kb.add(
        [("Member 24999", "member_of", f"Club {n}") for n in range(3)] + [("The Guild", "founded_by", "Ada")]
    )
    kb.compact()
    assert kb.retrieve("Who founded The Guild?").answers[0].text == "Ada"
    evidence = kb.retrieve("Who is a member of The Guild?")
    assert (evidence.truncated, evidence.confident, len(evidence.answers)) == (True, False, 20_000)
    assert evidence.answers[0].text == "Member 24999"
    assert evidence.render().endswith("(more not shown)")


def test_passages_are_found_by_word_and_by_meaning(films):
    films.add(
        [Document("a", "Error ERR_4012 means a full disk."), Document("b", "Refunds take a week.", "Refunds")]
    )
    assert films.retrieve("ERR_4012", tier="subgraph").passages[0].document == "a"
    (passage,) = films.retrieve("When will I get my money back?", k=1).passages
    assert (passage.document, passage.title, passage.source) == ("b", "Refunds", "default")


def test_a_long_document_is_split_without_loss(kb):
    text = " ".join(f"Sentence number {n} is here." for n in range(300))
    kb.add([Document("long", text)])
    passages = sorted(kb.retrieve("sentence", k=100).passages, key=lambda passage: passage.start)
    assert "".join(passage.text for passage in passages) == text
    assert all(passage.text.rstrip().endswith(".") for passage in passages)


def test_each_tier_does_its_own_work(films):
    films.retrieve("Who directed Heat?")
    schema = films.retrieve("Where was Ada born?", deadline=0)
    assert (schema.tier, schema.answers, schema.facts) == ("schema", [], [])
    assert schema.render().splitlines()[1] == "<entity> born_in <entity> (2 facts)"
    subgraph = films.retrieve("Who helmed Heat, guv?", tier="subgraph")
    assert subgraph.tier == "subgraph"
    assert not [stage for stage in subgraph.timings if "encode" in stage]
    assert films.retrieve("Who directed Heat?", deadline=30).tier == "full"


def test_timings_nest_and_print_as_a_table(films):
    timings = films.retrieve("Who directed Heat?").timings
    assert timings["retrieve"] >= timings["retrieve/full"] >= timings["retrieve/full/link"] > 0
    assert "\n    link " in str(timings)


def test_tenants_do_not_see_each_other(films, answers):
    for tenant, price in (("north", 5), ("south", 9)):
        films.add([("Widget", "price", price), Document("d", f"A widget costs {price}.")], source=tenant)
    assert answers(films, "What is the price of Widget?", sources=["south"]) == ["9"]
    assert "5" not in films.retrieve("What does a widgit cost?", sources="south").render()
    for scope in ([], ["west"]):
        assert films.retrieve("Who directed Heat?", sources=scope).render() == ""


def test_an_empty_knowledge_base_has_no_answer():
    evidence = KnowledgeBase().retrieve("Who directed Heat?")
    assert (evidence.answers, evidence.confident, evidence.render()) == ([], False, "")


@pytest.mark.parametrize(
    "question", ["???", "the", "\ud800 Heat", "🙂", "Heat " * 5000, "谁导演了 Heat"], ids=range(6)
)
def test_odd_questions_are_survived(films, question):
    films.add([Document("d", "Some text.")])
    assert not films.retrieve(question).confident


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"question": " "}, "empty"),
        ({"question": None}, "must be text"),
        ({"question": "x" * 50_001}, "limit is 50,000"),
        ({"k": -1}, "k must be"),
        ({"deadline": -1}, "deadline must be"),
        ({"tier": "fast"}, "tier must be"),
        ({"sources": [1]}, "sources must be"),
    ],
)
def test_bad_arguments_are_named(kb, options, cause):
    with pytest.raises(AgentKitError, match=cause):
        kb.retrieve(**{"question": "Who?"} | options)
