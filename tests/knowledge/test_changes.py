import asyncio
import sys
import time

import pytest

from agentkit import AgentKitError, Document, Entity, KnowledgeBase

HEAT = ("Heat", "directed_by", "Michael Mann")


def write(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def triples(kb):
    return sorted(tuple(map(str, fact[:3])) for fact in kb.facts())


def test_removed_source_no_longer_answers(films, answers):
    films.add([("Heat", "genre", "Crime")], source="other")
    assert answers(films, "Who directed Heat?") == ["Michael Mann"]
    assert films.remove(source="catalogue") == 15
    evidence = films.retrieve("Who directed Heat?")
    assert evidence.answers == []
    assert "Mann" not in evidence.render()
    assert "directed" not in films.retrieve("Who directed Heat?", deadline=0).render()


def test_a_fact_that_another_source_states_stays(kb):
    kb.add([HEAT], source="a")
    kb.add([HEAT], source="b")
    kb.add([HEAT], source="c")
    kb.remove(source="a")
    kb.remove(source="b", facts=[HEAT])
    assert [fact.sources for fact in kb.facts()] == [("c",)]
    assert kb.remove(facts=[HEAT, ("Heat", "directed_by", "nobody")]) == 1
    assert kb.facts() == []


def test_removing_picks_out_one_parallel_edge_or_all(kb):
    kb.add([("A", "paid", "B", {"amount": amount}) for amount in (1, 2, 3)])
    kb.remove(facts=kb.facts()[:1])
    assert [fact.properties["amount"] for fact in kb.facts()] == [2, 3]
    kb.remove(facts=[("A", "paid", "B")])
    assert kb.facts() == []


def test_removing_by_a_shared_name_is_refused(kb):
    kb.add([(Entity("Newport", id=n), "is", "town") for n in (1, 2)])
    with pytest.raises(AgentKitError, match="namesakes"):
        kb.remove(facts=[("Newport", "is", "town")])
    kb.remove(facts=[(Entity("Newport", id=1), "is", "town")])
    assert [fact.subject.id for fact in kb.facts()] == ["2"]


def test_remove_needs_an_argument(kb):
    with pytest.raises(AgentKitError, match="what to remove"):
        kb.remove()


def test_a_document_replaces_the_one_with_its_id_in_its_source(kb):
    def found():
        return sorted((passage.source, passage.text) for passage in kb.retrieve("refunds", k=20).passages)

    kb.add([Document("faq", "Refunds take five days. " * 100)], source="a")
    kb.add([Document("faq", "Refunds are slow.")], source="b")
    kb.add([Document("faq", "Refunds are old."), Document("faq", "Refunds take a day.")], source="a")
    assert found() == [("a", "Refunds take a day."), ("b", "Refunds are slow.")]
    kb.remove(source="b", documents=["faq"])
    assert found() == [("a", "Refunds take a day.")]


def test_adding_a_file_again_replaces_only_what_it_gave(kb, tmp_path):
    first, second = (write(tmp_path / folder / "facts.tsv", f"{folder}\tknows\tAda") for folder in "ab")
    kb.add(first)
    kb.add(second)
    kb.add([("c", "knows", "Ada")], source="facts.tsv")
    report = kb.add(write(first, "a\tknows\tGrace"))
    assert report.replaced == ["facts.tsv"]
    assert triples(kb) == [("a", "knows", "Grace"), ("b", "knows", "Ada"), ("c", "knows", "Ada")]


def test_an_unchanged_file_is_skipped_unless_its_facts_were_removed(kb, tmp_path):
    path = write(tmp_path / "facts.tsv", "\t".join(HEAT))
    kb.add(path)
    assert kb.add(path).unchanged == ["facts.tsv"]
    kb.remove(facts=[HEAT])
    kb.add(path)
    assert triples(kb) == [HEAT]


def test_a_folder_drops_files_that_are_gone_and_survives_a_bad_one(kb, tmp_path):
    keep, gone = (write(tmp_path / f"{name}.tsv", f"{name}\tknows\tAda") for name in ("keep", "gone"))
    write(tmp_path / "photo.jpg", "x")
    assert list(kb.add(tmp_path).skipped) == ["photo.jpg"]
    gone.unlink()
    assert kb.add(tmp_path).dropped == ["gone.tsv"]
    write(keep, "a\tknows\tb", "c\tknows\td", "e\tknows\tf\tg\th")
    write(tmp_path / "new.tsv", "new\tknows\tAda")
    with pytest.raises(AgentKitError, match=r"keep\.tsv, line 3"):
        kb.add(tmp_path)
    assert triples(kb) == [("keep", "knows", "Ada"), ("new", "knows", "Ada")]


@pytest.fixture
def later(monkeypatch):
    start = time.time()
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: start + seconds)


def test_expiring_facts_and_documents_stop_answering(kb, answers, later):
    acme = Entity("Acme", id="acme")
    kb.add([(acme, "founded_by", "Ada")])
    kb.add([(acme, "price", 12.5), Document("news", "Acme price rises.")], expires=60)
    assert answers(kb, "What is the price of Acme?") == ["12.5"]
    later(61)
    evidence = kb.retrieve("What is the price of Acme?")
    assert (evidence.answers, evidence.passages) == ([], [])
    kb.add([HEAT])
    assert answers(kb, "Who founded Acme?") == ["Ada"]  # Its name did not lapse with the price.


def test_stating_a_fact_again_sets_its_expiry(kb, later):
    kb.add([HEAT], expires=10)
    kb.add([HEAT], expires=100)
    later(50)
    assert triples(kb) == [HEAT]
    kb.add([HEAT], expires=1)
    later(52)
    assert triples(kb) == []


def test_removed_text_leaves_the_disk_after_compaction(tmp_path):
    with KnowledgeBase(tmp_path, encoder=None) as kb:
        kb.add(
            [(f"n{n}", "knows", "Xylophonist") for n in range(400)] + [Document("d", "Xylophonist")],
            source="a",
        )
        kb.add([HEAT], source="b")
        kb.remove(source="a")
        kb.compact()
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and b"Xylophonist" in file.read_bytes()
    ]


def test_sync_and_async_calls_work_inside_an_event_loop(kb):
    async def use():
        kb.add([HEAT])
        await kb.aadd([("Thief", "directed_by", "Michael Mann")], source="more")
        before = await kb.aretrieve("Who directed Thief?")
        await kb.aremove(source="more")
        return before, await kb.aretrieve("Who directed Thief?")

    assert [len(evidence.answers) for evidence in asyncio.run(use())] == [1, 0]


def test_files_of_one_name_in_two_subfolders_are_two_sources(kb, tmp_path):
    for folder in ("private", "public"):
        write(tmp_path / folder / "notes.md", f"A {folder} memo.")
    kb.add(tmp_path)
    assert [p.text.strip() for p in kb.retrieve("memo", sources="public/notes.md").passages] == [
        "A public memo."
    ]


def test_an_export_never_overwrites_an_input(kb, tmp_path):
    kb.add(path := write(tmp_path / "films.csv", "name,year", "Heat,1995"))
    with pytest.raises(AgentKitError, match="own inputs"):
        kb.export(path)
    assert path.read_text() == "name,year\nHeat,1995\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_file_name_in_another_encoding_stops_only_that_file(kb, tmp_path):
    for name in ("caf\udce9.tsv", "good.tsv"):
        write(tmp_path / name, "\t".join(HEAT))
    with pytest.raises(AgentKitError, match="Rename it"):
        kb.add(tmp_path)
    assert list(kb.schema().sources) == ["good.tsv"]
