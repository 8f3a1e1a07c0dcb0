import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import Document, KnowledgeBase
from agentkit.errors import InputError
from agentkit.knowledge.store.database import FILE
from agentkit.knowledge.store.splitting import Splitter, estimate
from agentkit.knowledge.store.statements import MAX_DOCUMENT


def prose(topic, sentences=8):
    return " ".join(f"The {topic} has part number {n} in it." for n in range(sentences))


def split(text, title="", **encoder):
    return list(Splitter(SimpleNamespace(**encoder)).split(text, title))


def places(text, title=""):
    return list(dict.fromkeys(tuple(piece.place.split("\t")[1:]) for piece in split(text, title)))


def stored(kb, word):
    return sorted(kb.retrieve(word, k=1000).passages, key=lambda passage: passage.start)


def test_a_passage_keeps_its_title_headings_page_and_offsets(kb):
    text = f"# Guide\n\n{prose('box')}\n\n## Pump\n\n### Seal\n\n{prose('seal', 60)}\f{prose('seal')}"
    kb.add([Document("guide", text, "Guide")])
    passages = stored(kb, "part")
    assert [text[passage.start : passage.end] for passage in passages] == [p.text for p in passages]
    assert "".join(passage.text for passage in passages) == text
    assert (passages[0].title, passages[0].headings, passages[0].page) == ("Guide", (), 1)
    assert [(p.headings, p.page) for p in passages[-2:]] == [(("Pump", "Seal"), 1), (("Pump", "Seal"), 2)]


def test_a_later_passage_is_found_by_its_heading(kb):
    filler = prose("box", 60)
    text = f"## Boiler\n\n{filler} It is reset by hand.\n\n## Pump\n\n{filler} It is reset by key."
    kb.add([Document("manual", text)])
    assert "by key" in kb.retrieve("How is the pump reset?").passages[0].text
    assert "by hand" in kb.retrieve("How is the boiler reset?").passages[0].text


@pytest.mark.parametrize(
    "marks",
    [
        ("# A", "## B ##", "# C"),
        ("A\n===", "B\n---", "C\n==="),
        ("# A", "B\n---", "# C"),
        ("****\n A\n****", "B\n~~~~", "****\n C\n****"),
        ("==\nA\n==", "B\n==", "==\nC\n=="),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_style_of_heading_nests(marks, newline):
    text = "".join(f"{mark}\n\n{prose('box', 12)}\n\n" for mark in marks)
    assert places(text.replace("\n", newline)) == [("A",), ("A", "B"), ("C",)]


@pytest.mark.parametrize(
    "lookalike",
    [
        "```sh\n\n# comment\n\nls\n```",
        "~~~\n# comment\n~~~",
        "````\n```\n# comment\n```\n````",
        "    # indented code",
        "# a comment that\n# goes on",
        "#hashtag",
        "Text\n\n---",
        "# | Name\n1 | Ada",
    ],
)
def test_what_only_looks_like_a_heading_is_none(lookalike):
    filler = prose("box", 20)
    text = f"---\ntitle: Front\n---\n{filler}\n\n{lookalike}\n\n{filler}\n\n# Real\n\n{filler}"
    assert places(text) == [(), ("Real",)]


def test_a_text_that_fits_is_one_passage():
    text = f"# A\n\n## B\n\n{prose('box', 5)}\n\n## C\n\n{prose('box', 5)}"
    assert split(text, "Title") == [("Title\tA", text, 0, None)]


@pytest.mark.parametrize("sentences", range(20, 80, 7))
def test_passages_are_of_even_size(sentences):
    sizes = [estimate(piece.text) for piece in split(prose("box", sentences))]
    assert min(sizes) > 0.8 * max(sizes)


def test_headings_and_tiny_sections_do_not_stand_alone():
    text = f"# A\n\n## B\n\n{prose('box', 30)}\n\n## C\n\nNone.\n\n# D\n\n{prose('box', 30)}\n\n# End"
    pieces = split(text)
    assert min(estimate(piece.text) for piece in pieces) > 100
    assert [piece.place for piece in pieces if "None." in piece.text] == ["\tA"]


@pytest.mark.parametrize(
    "sentence",
    [
        "Dr. J. Smith left, e.g. by bus, at 3.5 km. ",
        "他说：“水泵坏了，需要修理。”",
        "पंप खराब है। ",
        "هل المضخة معطلة؟ ",
    ],
)
def test_cuts_fall_between_sentences(sentence):
    pieces = split(sentence * 90)
    assert len(pieces) > 2
    assert {piece.text.replace(sentence, "") for piece in pieces} == {""}


@pytest.mark.parametrize(
    "whole",
    [
        "```\n" + "Stop. Go on.\n\n" * 25 + "```",
        "| Pump | It hums. It leaks. It stops. Then it is mended. |",
        "Part: Pump; Notes: It hums. It leaks. It stops. Then it is mended.",
    ],
)
def test_code_blocks_and_rows_stay_whole(whole):
    pieces = split(prose("box", 13) + f"\n{whole}" * 40)
    assert sum(piece.text.count(whole) for piece in pieces) == 40


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("| Plan | Price |\n|:---|---:|\n", "| plan{0} | {0} |\n"),
        ("Plan | Price\r\n--- | ---\r\n", "plan{0} | {0}\r\n"),
        ("+---+---+\n| Plan | Price |\n+===+===+\n", "| plan{0} | {0} |\n+---+---+\n"),
    ],
)
def test_a_passage_that_starts_inside_a_table_has_its_header_as_a_heading(top, row):
    text = f"# Fees\n\n{prose('box', 14)}\n\n{top}{''.join(map(row.format, range(150)))}\n{prose('box', 60)}"
    pieces = split(text)
    rows = [piece for piece in pieces if "plan" in piece.text]
    assert len(rows) > 2 and "Price" in rows[0].text and "Price" not in rows[0].place
    assert {piece.place for piece in rows[1:]} == {"\tFees\tPlan | Price"}
    assert pieces[-1].place == "\tFees" and "".join(piece.text for piece in pieces) == text


def test_a_row_is_found_and_shown_with_its_columns(kb):
    names = [
        tree + end
        for tree in ("oak", "elm", "fir", "ash", "yew")
        for end in ("ton", "by", "wood", "ley", "ham", "ford")
    ]
    rows = "".join(
        f"| {name} | {n + 2} | {n * 7 + 11} | It is sold by post. |\n" for n, name in enumerate(names)
    )
    kb.add(
        [
            Document(
                "plans", f"# Plans\n\nWe sell these.\n\n| Plan | Seats | Price | Note |\n|-|-|-|-|\n{rows}"
            )
        ]
    )
    for n, name in enumerate(names):
        shown = kb.retrieve(f"What is the price of {name}?", k=1).render(70)
        assert "Plan | Seats | Price" in shown and f"{name} | {n + 2} | {n * 7 + 11} |" in shown


PARTS = (
    st.sampled_from(
        [
            "# Head\n",
            "## " + "long " * 50 + "\n",
            "Name\n----\n",
            "```\n",
            "\n",
            "\n\n",
            "\f",
            " ",
            "a | b\n",
            "a | b\n--|--\n",
            "long | " * 40 + "\n--|--\n" + "1 | 2\n" * 30,
            "字" * 70,
        ]
    )
    | st.sampled_from([prose("box", 3), "Term\n:   Means\n", "    ", "x" * 300, "Go. ", "- item\n"])
    | st.text(max_size=20)
)


@settings(max_examples=300)
@given(st.lists(PARTS, max_size=40).map("".join), PARTS, st.sampled_from([32, 100, 8192]))
@pytest.mark.parametrize("count", [estimate, lambda text: len(text) // 3, lambda text: len(text.split()) + 2])
def test_passages_fit_the_window_and_lose_nothing(count, text, title, window):
    at = 0
    for piece in split(text, title, window=window, count_tokens=count):
        assert count(f"{piece.place}\n{piece.text}") <= min(window, 256)
        assert piece.start >= at
        assert not text[at : piece.start].strip()
        at = piece.start + len(piece.text)
        assert piece.text.strip()
        assert text[piece.start : at] == piece.text
    assert not text[at:].strip()


def test_the_default_encoder_reads_all_of_every_passage():
    from huggingface_hub import try_to_load_from_cache
    from tokenizers import Tokenizer

    codes, unspaced = ("".join(map(form.format, range(150))) for form in ("0x7f{}_9c, ", "水泵{}坏了"))
    text = f"# Codes\n\n{codes}\n\n# 水泵\n\n{unspaced}\n\n{prose('box', 50)}"
    with KnowledgeBase() as kb:
        kb.add([Document("mixed", text, "Manual " * 500)])
        passages = stored(kb, "manual")
    tokenizer = Tokenizer.from_file(try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_truncation()
    assert "".join(passage.text for passage in passages) == text
    assert max(len(tokenizer.encode(" ".join([p.title, *p.headings, p.text]))) for p in passages) <= 256


def test_each_character_is_counted_about_once():
    counted = []
    text = "".join(f"## Part {n}\n\n{prose('box', 40)}\n\n" for n in range(50)) + "word " * 20_000
    split(text, count_tokens=lambda text: counted.append(len(text)) or estimate(text))
    assert sum(counted) < 1.1 * len(text)


def test_a_document_that_opens_with_a_long_blank_replaces_its_namesake(kb):
    kb.add([Document("a", "Old pump.")])
    assert kb.add([Document("a", " " * 9000 + "New pump.")]).documents == 1
    assert [passage.text.strip() for passage in stored(kb, "pump")] == ["New pump."]


def test_an_unchanged_file_is_split_again_only_for_a_smaller_window(kb, tmp_path):
    def encoder(window):
        return SimpleNamespace(
            name="flat", window=window, count_tokens=estimate, encode=lambda texts: [[1.0, 0.0]] * len(texts)
        )

    (file := tmp_path / "a.md").write_text(prose("box", 60))
    kb.add(file)
    kb.reindex(encoder(512))
    assert kb.add(file).unchanged == ["a.md"]
    kb.reindex(encoder(64))
    assert kb.add(file).replaced == ["a.md"]
    assert max(estimate(passage.text) for passage in stored(kb, "box")) <= 64
    assert kb.add(file).unchanged == ["a.md"]


@pytest.mark.parametrize("attribute", ["window", "max_seq_length"])
def test_an_encoders_window_holds_though_it_cannot_count(attribute):
    own = SimpleNamespace(name="flat", encode=lambda texts: [[1.0, 0.0]] * len(texts), **{attribute: 64})
    with KnowledgeBase(encoder=own) as kb:
        kb.add([Document("a", prose("box", 60))])
        assert max(estimate(passage.text) for passage in stored(kb, "box")) <= 64


def test_a_file_that_was_split_for_no_window_is_split_again(tmp_path):
    (files := tmp_path / "files").mkdir()
    (files / "a.md").write_text(prose("box"))
    (files / "b.csv").write_text("name,size\nBox,3\nBag,4\n")
    with KnowledgeBase(tmp_path / "kb", encoder=None) as kb:
        kb.add(files)
        with closing(sqlite3.connect(tmp_path / "kb" / FILE, isolation_level=None)) as store:
            store.execute("UPDATE origins SET details = json_remove(details, '$.window')")
        report = kb.add(files)
    assert (report.replaced, report.unchanged) == (["a.md"], ["b.csv"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: " \n\f", "has no text"),
        (lambda: float("nan"), "has no text"),
        (lambda: "half a pair \ud83d", "is not valid Unicode"),
        (lambda: "x" * (MAX_DOCUMENT + 1), "has 50,000,001 characters; the limit"),
    ],
)
def test_a_bad_document_is_named_and_nothing_is_lost(kb, text, cause):
    kb.add([Document("a", "Old pump.")])
    with pytest.raises(InputError, match=f"Item 2: document 'b' {cause}"):
        kb.add([Document("a", "New pump."), Document("b", text())])
    assert [passage.text for passage in stored(kb, "pump")] == ["Old pump."]
