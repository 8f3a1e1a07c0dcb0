import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import Document, Entity, KnowledgeBase

PLANTS = ["Arlo", "Brenna", "Corvid", "Dunmore", "Eskdale", "Fenwick", "Garnet", "Halcyon"]
MAKERS = ["Quillon", "Rastrick", "Selvedge", "Tamarack", "Umberto", "Vantage", "Wexford", "Yarrow"]
TOWNS = ["Ashby", "Belmont", "Colwyn", "Denholm", "Elgin", "Farrow", "Glenrock", "Hawick"]


def library(titled=True):
    """Eight chains of three documents that differ only in their names, so that words alone cannot choose."""
    texts = {}
    for at, (pump, maker, town) in enumerate(zip(PLANTS, MAKERS, TOWNS, strict=True)):
        texts[f"{pump} Pump"] = f"{pump} Pump is a water pump that is made by {maker} Works."
        texts[f"{maker} Works"] = f"{maker} Works is a company. It was founded in {1900 + at} in {town}."
        texts[town] = f"{town} is a market town with a population of {1000 + at}."
    return [Document(title, text, title if titled else "") for title, text in texts.items()]


def found(kb, question, k=5, **options):
    return [passage.document for passage in kb.retrieve(question, k=k, **options).passages]


@pytest.mark.parametrize("encoder", [..., None], ids=["encoder", "no encoder"])
@pytest.mark.parametrize("titled", [True, False], ids=["titled", "untitled"])
def test_chains_reach_passages_that_the_question_does_not_name(encoder, titled):
    with KnowledgeBase(encoder=encoder) as kb:
        kb.add(library(titled))
        for pump, maker, town in zip(PLANTS, MAKERS, TOWNS, strict=True):
            two = found(kb, f"When was the maker of the {pump} Pump founded?", k=2)
            assert two == [f"{pump} Pump", f"{maker} Works"]
            question = f"What is the population of the town where the maker of the {pump} Pump was founded?"
            assert {*two, town} <= set(found(kb, question))


def test_a_comparison_follows_both_sides(kb):
    kb.add(library())
    both = found(kb, "Which pump's maker was founded first, Arlo Pump or Garnet Pump?", k=4)
    assert set(both) == {"Arlo Pump", "Quillon Works", "Garnet Pump", "Wexford Works"}


def test_links_follow_changes_in_either_order(tmp_path):
    question = "When was the maker of the Zephyr Pump founded?"
    with KnowledgeBase(tmp_path / "kb", encoder=None) as kb:
        kb.add(library())
        kb.compact()
        kb.add([Document("z", "Zephyr Pump is made by Selvedge Works.", "Zephyr Pump")])
        assert found(kb, question, k=2) == ["z", "Selvedge Works"]
        kb.add([Document("z", "Zephyr Pump is made by Novik Works.", "Zephyr Pump")])
        kb.add(
            [Document("n", "Novik Works is a company. It was founded in 1950.", "Novik Works")], source="new"
        )
        assert found(kb, question, k=2) == ["z", "n"]
        assert "n" not in found(kb, question, k=30, sources="default")
        kb.remove(documents=["n"])
        assert "n" not in found(kb, question, k=30)


@pytest.mark.parametrize("tier", ["full", "subgraph"])
@pytest.mark.parametrize(
    ("asked", "right", "wrong"),
    [
        ("ERR_4012", "ERR_4012", ["ERR_40120", "ERR_4021", "ERR 500 on port 4012", "WARN_4012"]),
        ("what does err_4012 mean", "ERR_4012", ["ERR_4013", "ERR 500 on port 4012"]),
        ("ERR4012", "ERR_4012", ["ERR_4013", "ERR 500 on port 4012"]),
        ("v2.3.10", "2.3.10", ["3.10.2", "2.10.3"]),
        ("plan-yew", "plan-yew", ["a yew plan", "plan-oak"]),
        ("환불", "환불은", ["배송은", "불만"]),
        ("max_wal_size", "max_wal_size", ["min_wal_size", "the max size of the WAL", "wal_size_max"]),
        ("Who calls os.path.join?", "os.path.join()", ["os.join", "the join of a path in the OS"]),
        ("version 2.10.3", "version 2.10.3", ["version 3.10.2", "version 2.3.10"]),
    ],
)
def test_an_exact_identifier_comes_first(films, tier, asked, right, wrong):
    texts = [*wrong, right]
    films.add(Document(text, f"The log may show {text} when the service starts.") for text in texts)
    assert found(films, asked, tier=tier)[0] == right


def test_text_without_spaces_is_found_and_followed(kb):
    texts = {
        "星河科技": "星河科技是一家软件公司，总部位于杭州。",
        "青山电器": "青山电器是一家家电公司，总部位于成都。",
        "云雀相机": "云雀相机是青山电器生产的一款相机。",
        "海燕手机": "海燕手机是星河科技生产的一款手机。",
        "退款": "退款会在三个工作日内退回原支付账户。",
        "款式": "这个款式已经退出市场。",
    }
    kb.add(Document(title, text, title) for title, text in texts.items())
    assert found(kb, "退款要多久？")[0] == "退款"
    assert found(kb, "云雀相机的厂家在哪个城市？", k=2) == ["云雀相机", "青山电器"]


@pytest.mark.parametrize("question", ["the", "?!", "it is of the", "x " * 20_000, "🙂", "\0", "Zzyzx"])
def test_a_question_with_little_to_search_for_is_survived(films, question):
    films.add([*library(), Document("marks", "?! … --"), Document("it", "It is the one.")])
    assert all(0 <= passage.score <= 1 for passage in films.retrieve(question).passages)


def test_more_passages_than_a_chain_holds_are_still_ranked(films):
    films.add(library())
    scores = [passage.score for passage in films.retrieve("water pump company town", k=24).passages]
    assert len(scores) == 24
    assert scores == sorted(scores, reverse=True)


WORDS = st.sampled_from(["oak", "elm", "fir", "ash", "yew", "pine", "lime"])
TEXTS = st.lists(st.lists(WORDS, min_size=1, max_size=9).map(", ".join), min_size=1, max_size=8, unique=True)


@given(TEXTS, st.sets(WORDS, min_size=1, max_size=3))
@settings(max_examples=30)
def test_term_search_is_bm25(texts, asked):
    from agentkit.knowledge.chains.asked import Asked
    from agentkit.knowledge.retrieval.passages import corpus_of, records

    counts = {text: Counter(text.split(", ")) for text in texts}
    average = sum(map(Counter.total, counts.values())) / len(texts)

    def worth(text, word):
        holders, count = sum(word in own for own in counts.values()), counts[text][word]
        rarity = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5)) / math.log(len(texts) + 1)
        return rarity * count / (count + 1.2 * (0.25 + 0.75 * counts[text].total() / average))

    with KnowledgeBase(encoder=None) as kb:
        for text in texts:
            kb.add([Document(text, text)])
        snapshot = kb._replica.snapshot
        scene = kb._server.retriever(snapshot).scene(snapshot, None)
        for passage in records(scene, dict(enumerate(Asked(corpus_of(scene), " ".join(asked)).scores)), 9):
            assert passage.score == pytest.approx(sum(worth(passage.text, word) for word in asked), abs=1e-3)


@given(st.permutations(library()), st.integers(3, 20), st.sampled_from(PLANTS))
@settings(max_examples=15)
def test_hidden_passages_change_no_score(documents, shown, pump):
    question = f"Where was the company that made the {pump} Pump founded?"
    with KnowledgeBase(encoder=None) as mixed, KnowledgeBase(encoder=None) as alone:
        mixed.add(documents[shown:], source="theirs")
        for kb in (mixed, alone):
            kb.add(documents[:shown], source="ours")
        mixed.compact()
        limited, expected = mixed.retrieve(question, 30, sources="ours"), alone.retrieve(question, 30)
        assert limited.passages == expected.passages


@pytest.fixture
def shop(films):
    products = [Entity(f"{pump} Pump", f"p{at}", "Product", f"PX-{at}0") for at, pump in enumerate(PLANTS)]
    films.add(
        (product, "supplier", f"{maker} Works") for product, maker in zip(products, MAKERS, strict=True)
    )
    films.add((product, "price", 100 + at) for at, product in enumerate(products))
    films.add((f"{maker} Works", "country", "Norway" if "a" in maker else "Chile") for maker in MAKERS)
    films.add(
        Document(maker, f"{maker} Works gives a warranty of {6 + at} months.")
        for at, maker in enumerate(MAKERS)
    )
    faults = ["a cracked housing", "a faulty plug", "a leaking valve"]
    films.add(
        (
            Document(fault, f"All units of PX-{at}0 were recalled for {fault}.")
            for at, fault in enumerate(faults)
        ),
        source="recalls",
    )
    return films


def test_a_question_starts_in_the_graph_and_ends_in_a_document(shop):
    evidence = shop.retrieve("What warranty does the Eskdale Pump's supplier give?", k=2)
    assert evidence.passages[0].document == "Umberto"
    assert "Eskdale Pump supplier: Umberto Works" in evidence.render()
    assert all(answer.confidence < 0.5 for answer in evidence.answers)  # The supplier is only a step.
    assert found(shop, "What warranty does the supplier of the cheapest product offer?")[0] == "Quillon"


def test_a_passage_is_linked_through_an_alias(shop):
    assert found(shop, "Why was the Brenna Pump recalled?")[0] == "a faulty plug"


def test_a_question_starts_in_a_document_and_ends_in_the_graph(shop):
    facts = shop.retrieve("What is the price of the product recalled for a leaking valve?").facts
    assert str(facts[0]) == "Corvid Pump price 102"
    text = shop.retrieve("In which country is the supplier of what was recalled for a faulty plug?").render(
        80
    )
    assert "Brenna Pump supplier: Rastrick Works" in text
    assert "Rastrick Works country: Norway" in text


def test_a_passage_leads_to_no_hidden_fact(shop):
    evidence = shop.retrieve(
        "What is the price of the product recalled for a leaking valve?", sources="recalls"
    )
    assert evidence.passages
    assert evidence.facts == []


@pytest.mark.parametrize(
    "question", ["Where is the supplier of the Arlo Pump?", "What does the supplier of the Arlo Pump sell?"]
)
def test_a_step_towards_a_document_is_not_a_confident_answer(films, question):
    films.add(
        [("Arlo Pump", "supplier", "Quillon Works"), Document("q", "Quillon Works sells brass in Ashby.")]
    )
    evidence = films.retrieve(question)
    assert not evidence.confident
    assert evidence.passages[0].document == "q"


def test_what_a_code_means_is_no_average(shop):
    shop.add([Document("errors", "ERR_4012 shows that the pump ran dry.")])
    evidence = shop.retrieve("What does ERR_4012 mean?", k=1)
    assert (evidence.answers, evidence.passages[0].document) == ([], "errors")


def test_copies_of_a_passage_leave_room_for_the_next_hop(kb):
    kb.add([*library(), *(Document(f"copy {at}", library()[0].text, "Arlo Pump") for at in range(8))])
    assert "Quillon Works" in found(kb, "When was the maker of the Arlo Pump founded?", k=3)


def test_so_do_its_revisions(kb):
    revisions = (Document(f"v{at}", f"{library()[0].text} Revision {at}.", "Arlo Pump") for at in range(8))
    kb.add([*library(), *revisions])
    assert "Quillon Works" in found(kb, "When was the maker of the Arlo Pump founded?", k=3)


def test_an_ordinary_word_is_not_a_mention(films):
    films.add([Document("a", "The oven lost heat overnight."), Document("b", "We screened Heat on Monday.")])
    assert not films.retrieve("What happened to the oven overnight?", k=1).facts
    assert "Michael Mann" in films.retrieve("Who directed what we screened on Monday?", k=1).render()
