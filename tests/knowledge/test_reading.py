import random
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import Entity, KnowledgeBase, Relation
from agentkit.knowledge.learning.teaching import candidates
from agentkit.knowledge.reading.english import root
from agentkit.knowledge.reading.weights import weigh

STAFF = {
    "Ada Byron": ("Research", 120_000, date(2015, 3, 1), "Lyon"),
    "Bao Nguyễn": ("Research", 90_000, date(2019, 6, 1), "Oslo"),
    "Cleo Marsh": ("Research", 90_000, date(2022, 1, 10), "Lyon"),
    "Dov Levin": ("Sales", 70_000, date(2012, 9, 3), "Lyon"),
    "Edda Holm": ("Sales", 65_000, date(2021, 2, 2), "Oslo"),
}


@pytest.fixture(scope="module")
def firm():
    with KnowledgeBase() as kb:
        for number, (name, row) in enumerate(STAFF.items()):
            person = Entity(name, id=number, types="employee", aliases=f"E-{100 + number}")
            kb.add(
                (person, column, value)
                for column, value in zip(["department", "Salary", "hireDate", "lives_in"], row, strict=True)
            )
        kb.add([("Bao Nguyễn", "reports_to", "Ada Byron"), ("Cleo Marsh", "reports_to", "Ada Byron")])
        kb.add(
            [
                ("billing_api", "owned_by", "Cleo Marsh"),
                ("Lyon", "country", "France"),
                ("Oslo", "country", "Norway"),
            ]
        )
        yield kb


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("what is BAO NGUYEN's salary", ["90000"]),
        ("Who owns billing api?", ["Cleo Marsh"]),
        ("salary of E-103", ["70000"]),
        ("When was Edda hired?", ["2021-02-02"]),
        ("Which country does the owner of billing_api live in?", ["France"]),
        ("Who in Research lives in Oslo?", ["Bao Nguyễn"]),
        ("How many people report to Ada Byron?", ["2"]),
        ("How many employees are there?", ["5"]),
        ("Who has a salary above 100,000?", ["Ada Byron"]),
        ("Which employees were hired before 2016?", ["Ada Byron", "Dov Levin"]),
        ("Who has a salary between 60k and 70k?", ["Dov Levin", "Edda Holm"]),
        ("Who has a higher salary than Cleo Marsh?", ["Ada Byron"]),
        ("Who was hired first, Ada Byron or Dov Levin?", ["Dov Levin"]),
        ("Who has the highest salary?", ["Ada Byron"]),
        ("What is the lowest salary?", ["65000"]),
        ("Which employee in Research has the lowest salary?", ["Bao Nguyễn", "Cleo Marsh"]),
        ("What is the average salary of the employees in Research?", ["100000"]),
        ("Does Cleo Marsh report to Ada Byron?", ["yes"]),
        ("Does Dov Levin live in Oslo?", ["no"]),
        ("Which employees in Research do not live in Lyon?", ["Bao Nguyễn"]),
        ("Who else lives in the same place as Edda Holm?", ["Bao Nguyễn"]),
        ("Who reports to Ada Byron, apart from Cleo Marsh?", ["Bao Nguyễn"]),
    ],
)
def test_questions_are_read_without_teaching(firm, answers, question, expected):
    assert answers(firm, question) == expected


def test_a_typo_is_forgiven_but_never_confident(firm):
    evidence = firm.retrieve("What is the salary of Dov Levn?")
    assert (evidence.answers[0].text, evidence.confident) == ("70000", False)
    assert firm.retrieve("What is the salary of Dov Levin?").confident


@pytest.mark.parametrize(
    ("question", "left_out"),
    [
        ("What is the salary of Ada Byron in euros?", ["euros"]),
        ("What was the salary of Ada Byron in 2017?", ["2017"]),
        ("Who reports to Ada Byron? Answer in French.", ["Answer", "French"]),
        ("¿Cuál es el salary de Ada Byron?", ["Cuál", "es", "el", "de"]),
    ],
)
def test_what_is_not_explained_is_listed(firm, question, left_out):
    evidence = firm.retrieve(question)
    assert not evidence.confident
    assert evidence.unexplained == left_out or not evidence.answers


@pytest.mark.parametrize(
    "question",
    [
        "Raise the salary of Ada Byron",
        "Hire Ada Byron",
        "Report Ada Byron",
        "Can you hire Dov Levin?",
        "What is the salary of Ada Byron * 2?",
        "Who does Dov Levin report to?",
        "Who should not report to Ada Byron?",
        "Who lives in Lyon and Oslo?",
        "What is a good salary?",
        "Who has the highest salary and the earliest hire date?",
    ],
)
def test_orders_gaps_and_chat_are_not_confident(firm, question):
    assert not firm.retrieve(question).confident


def test_a_negation_that_is_not_understood_gives_no_answer(firm, answers):
    assert answers(firm, "Where does Ada Byron not live?") == []


def test_the_rest_of_the_question_settles_namesakes(kb, answers):
    wales, oregon = (Entity("Newport", id=n, types=kind) for n, kind in enumerate(["city", "town"]))
    kb.add([(wales, "located_in", "Wales"), (oregon, "located_in", "Oregon")])
    kb.add([(wales, "population", 160_000), (oregon, "population", 10_000), (wales, "mayor", "Gwen")])
    assert answers(kb, "What is the population of Newport in Oregon?") == ["10000"]
    assert answers(kb, "Who is the mayor of Newport?") == ["Gwen"]
    evidence = kb.retrieve("What is the population of Newport?")
    assert not evidence.confident
    assert {entity.id for entity in evidence.ambiguous} == {"0", "1"}


def test_a_blank_cell_does_not_settle_namesakes(kb):
    first, second = (Entity("Sam Lee", id=n, types="employee") for n in (1, 2))
    kb.add([(first, "salary", 5), (first, "office", "Lyon"), (second, "office", "Oslo")])
    assert len(kb.retrieve("What is the salary of Sam Lee?").ambiguous) == 2


@pytest.mark.parametrize(
    "family", ["write wrote written writers", "win won winner", "employ employer employees", "act actors"]
)
def test_a_verb_and_its_nouns_share_a_root(family):
    assert len(set(map(root, family.split()))) == 1


def test_words_that_differ_by_a_silent_e_do_not():
    assert all(root(word) != root(word + "e") for word in ("win", "plan", "sit", "car"))


def test_an_article_is_not_a_grade(kb, answers):
    kb.add([("Loft", "rent", 900), ("Loft", "grade", "A"), ("Villa", "rent", 2000), ("Villa", "grade", "B")])
    assert answers(kb, "What has a rent above 500?") == ["Loft", "Villa"]
    assert answers(kb, "What has grade A?") == ["Loft"]


def test_a_description_gives_an_opaque_relation_its_meaning(kb, answers):
    kb.add([("Heat", "P57", "Michael Mann"), ("Heat", "P161", "Al Pacino"), ("Heat", "rel_t", 170)])
    assert not kb.retrieve("Who directed Heat?").confident
    kb.add([Relation("P57", "director"), Relation("rel_t", "duration")], source="glossary")
    assert answers(kb, "Who directed Heat?") == ["Michael Mann"]
    assert answers(kb, "How long is Heat?") == ["170"]
    kb.remove("glossary")
    assert not kb.retrieve("Who directed Heat?").confident
    kb.compact()
    assert len(kb.facts()) == 3


def test_chinese_is_linked_and_followed_but_never_confident(kb):
    kb.add([("霸王别姬", "导演", "陈凯歌"), ("霸王别姬", "主演", "张国荣"), ("陈凯歌", "出生地", "北京")])
    for question, expected in [
        ("霸王别姬的导演是谁？", "陈凯歌"),
        ("霸王别姬的导演的出生地是哪个？", "北京"),
    ]:
        evidence = kb.retrieve(question)
        assert (evidence.answers[0].text, evidence.confident) == (expected, False)


@pytest.fixture
def shop(kb, tmp_path):
    (tmp_path / "dishes.csv").write_text(
        "id,name,vegan,price_usd,rank\n1,Soup,yes,5,1\n2,Steak,no,20,2\n3,Salad,yes,8,3\n"
    )
    (tmp_path / "customers.csv").write_text("id,name\n1,Hal Moss\n2,Ivy Lane\n")
    (tmp_path / "orders.csv").write_text(
        "id,customer_id,order_date\n101,1,2024-01-05\n102,1,2023-02-05\n103,2,2024-03-05\n"
    )
    kb.add(tmp_path)
    return kb


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is Steak vegan?", ["no"]),
        ("Is Soup vegan?", ["yes"]),
        ("Which dishes are vegan?", ["Salad", "Soup"]),
        ("Which dishes are not vegan?", ["Steak"]),
        ("What is the cheapest vegan dish?", ["Soup"]),
        ("Which customer has the most orders?", ["Hal Moss"]),
        ("What is the latest order?", ["order 103"]),
    ],
)
def test_tables_are_read(shop, answers, question, expected):
    assert answers(shop, question) == expected


@pytest.mark.parametrize(
    "question",
    ["Are all dishes vegan?", "Which dishes have a price under £9?", "Which dish has the highest rank?"],
)
def test_table_questions_that_could_mean_otherwise_are_not_confident(shop, question):
    assert not shop.retrieve(question).confident


@pytest.mark.parametrize(
    ("facts", "question"),
    [
        ([("Chicago", "located_in", "Illinois")], "Is Illinois in Chicago?"),
        ([("Cake", "contains", "Butter"), ("Butter", "contains", "Milk")], "Does Cake contain Milk?"),
        ([("Ann", "works_at", "Acme", {"from": 2010, "to": 2015})], "Does Ann work at Acme?"),
        (
            [("Bolt", "price", 9), ("Gear", "price", "1200 (approx)"), ("Nut", "price", 3)],
            "What has the highest price?",
        ),
        ([("Twister", "topic", "weather")], "Tell me about the weather"),
        ([("Alien", "directed_by", "Scott")], "Who directed Aliens?"),
        ([("Heat", "directed_by", "Mann")], "Who should direct Heat?"),
        ([("Lions", "beat", "Tigers"), ("Tigers", "beat", "Bears")], "Who beat the Tigers?"),
        (
            [("AF3", "origin", "Paris"), ("AF3", "destination", "Rome"), ("AF3", "price", 90)],
            "What is the price from Rome to Paris?",
        ),
    ],
)
def test_doubtful_answers_are_not_confident(kb, facts, question):
    kb.add(facts)
    assert not kb.retrieve(question).confident


def test_hops_that_could_be_swapped_keep_the_order_of_the_words(kb, answers):
    kb.add(
        [
            ("Alpha", "owns", "Beta"),
            ("Alpha", "located_in", "Gamma"),
            ("Beta", "located_in", "Delta"),
            ("Omega", "owns", "Delta"),
        ]
    )
    assert answers(kb, "Where is the owner of Beta located?") == ["Gamma"]


WORDS = [
    "who",
    "what",
    "which",
    "when",
    "how",
    "many",
    "much",
    "is",
    "the",
    "of",
    "in",
    "and",
    "or",
    "not",
    "except",
    "than",
    "more",
    "highest",
    "first",
    "last",
    "top",
    "3",
    "100k",
    "2016",
    "between",
    "before",
    "total",
    "average",
    "same",
    "other",
    "'s",
    "salary",
    "hired",
    "reports",
    "lives",
    "country",
    "employees",
    "teammates",
    "Ada",
    "Byron",
    "Cleo",
    "Marsh",
    "Lyon",
    "Research",
    "Levn",
    "does",
    "no",
    ">",
    "1990s",
]


@settings(max_examples=600)
@given(st.integers(0, 10**9))
def test_any_run_of_words_is_survived_and_supported_by_stated_facts(firm, seed):
    chooser = random.Random(seed)
    evidence = firm.retrieve(" ".join(chooser.choices(WORDS, k=chooser.randint(1, 12))))
    assert (
        {fact for answer in evidence.answers for fact in answer.facts}
        <= set(evidence.facts)
        <= set(firm.facts())
    )
    assert all(0 <= answer.confidence <= 1 for answer in evidence.answers)


@given(st.integers(0, 10**9))
def test_the_features_that_fitting_sees_add_up_to_the_score(firm, seed):
    scene = firm._server._retriever.scene(firm._replica.snapshot, None)
    question = " ".join(["who", *random.Random(seed).choices(WORDS, k=7), "Ada Byron"])
    for reading in candidates(question, firm._server._retriever, scene, 12)[1]:
        assert weigh(reading.features()) == pytest.approx(reading.score, abs=1e-2)
