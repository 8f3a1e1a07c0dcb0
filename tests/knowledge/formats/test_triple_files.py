import csv
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import Entity, KnowledgeBase, Literal
from agentkit.errors import InputError

TRIPLES = [("Heat", "directed_by", "Michael Mann"), ("Heat", "release_year", 1995)]


def triples(kb):
    return [fact[:3] for fact in kb.facts()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("kb.txt", "Heat|directed_by|Michael Mann\nHeat|release_year|1995\n"),
        ("kb.txt", "Heat, directed_by, Michael Mann\r\nHeat, release_year, 1995"),
        ("kb.tsv", "Heat\tdirected_by\tMichael Mann\n\nHeat\trelease_year\t1995\n"),
        (
            "kb.tsv",
            '"head"\t"relation"\t"tail"\n"Heat"\t"directed_by"\t"Michael Mann"\n"Heat"\t"release_year"\t1995',
        ),
        (
            "kb.csv",
            "Films\n\nObject;Predicate;Subject\nMichael Mann;directed_by;Heat\n1995;release_year;Heat\n",
        ),
        ("kb.json", '[["Heat", "directed_by", "Michael Mann"], ["Heat", "release_year", 1995]]'),
        (
            "kb.jsonl",
            '{"s": "Heat", "p": "directed_by", "o": "Michael Mann"}\n'
            '{"s": "Heat", "p": "release_year", "o": 1995}',
        ),
    ],
)
def test_triples_with_or_without_a_header(kb, save, name, text):
    kb.add(save(name, text))
    assert triples(kb) == TRIPLES


def test_a_frame_of_triples(kb):
    kb.add(pd.DataFrame(TRIPLES, columns=["subject", "relation", "object"]))
    assert triples(kb) == TRIPLES


def test_further_columns_are_properties(kb, save):
    kb.add(save("roads.csv", "source,relation,target,km,opened\nEly,road,Rye,212,1974-05-01\n"))
    assert kb.facts()[0].properties == {"km": 212, "opened": date(1974, 5, 1)}


def test_quotes_between_bars_are_part_of_the_name(kb, save):
    kb.add(save("kb.txt", '"Heroes"|sung_by|David Bowie\nEat It|sung_by|"Weird Al" Yankovic\n'))
    assert triples(kb) == [
        ('"Heroes"', "sung_by", "David Bowie"),
        ("Eat It", "sung_by", '"Weird Al" Yankovic'),
    ]


def test_a_number_that_names_something_stays_a_name(kb, save, column):
    lines = [
        "1941|release_year|1979",
        "Dumbo|release_year|1941",
        "Jaws|followed_by|1941",
        "Bond|badge|007",
        "Q|badge|17",
    ]
    kb.add(save("kb.txt", "\n".join(lines)))
    assert column("release_year") == {"1941": 1979, "Dumbo": 1941}
    assert (column("followed_by"), column("badge")) == ({"Jaws": "1941"}, {"Bond": "007", "Q": "17"})


def test_a_few_plain_words_between_tabs_are_triples(kb, save):
    kb.add(save("kb.tsv", "alice\tknows\tbob\ndan\tlikes\tcarol\n"))
    assert triples(kb) == [("alice", "knows", "bob"), ("dan", "likes", "carol")]


def test_numbered_entities_stay_names(kb, save):
    kb.add(save("kb.tsv", "1\tcites\t2\n3\tcites\t4\n"))
    assert triples(kb) == [("1", "cites", "2"), ("3", "cites", "4")]


@pytest.mark.parametrize(
    "text",
    [
        "name,birth_place,team\nAda,north_end,core\nBob,south_end,core\n",
        "film,genre,director\nHeat,crime,Mann\nThief,crime,Mann\n",
        "Product,Kind,Price\nApple,fruit,3\nPear,fruit,4\n",
    ],
)
def test_three_columns_under_a_header_are_a_table(kb, save, text):
    kb.add(save("things.csv", text))
    assert kb.schema().types == {"thing": 2}


def test_the_choice_can_be_overridden(kb, save):
    kb.add(save("kb.csv", "who,does,what\nada,likes,tea\n"), table={"triples": True, "header": 1})
    assert triples(kb) == [("ada", "likes", "tea")]


@pytest.mark.parametrize(
    "text",
    [
        "Well, you know, it rains.\nThen, of course, it stops.\n",
        "\tFirst line.\n\tSecond line.\n",
        "One, two, three",
    ],
)
def test_prose_is_a_document(kb, save, text):
    report = kb.add(save("notes.txt", text))
    assert (report.facts, report.documents) == (0, 1)


def test_a_bad_line_stops_the_file(kb, save):
    with pytest.raises(InputError, match=r"kb.txt, line 3: expected a subject, a relation and an object"):
        kb.add(save("kb.txt", "a|is_a|b\nc|is_a|d\ne|is_a\n"))
    assert kb.facts() == []


TEXT = st.text(st.sampled_from("aé=+-@'\",;|\t\r\n 1.\x00\u0301"), max_size=4)
NAMES = TEXT.filter(str.strip)
LABELS = st.lists(NAMES, max_size=2)
IDENTITIES = st.sampled_from([("Ada", None), ("Ada", "1"), ("Ada", "-2"), ("=Bob", None), ("=Bob", "3")])
ENTITIES = st.builds(lambda identity, *labels: Entity(*identity, *labels), IDENTITIES, LABELS, LABELS)
VALUES = st.one_of(
    NAMES,
    st.builds(Literal, TEXT, st.sampled_from([None, "fr"])),
    st.integers(),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.booleans(),
    st.dates(),
    st.datetimes(),
)
FACTS = st.tuples(NAMES | ENTITIES, NAMES, VALUES | ENTITIES, st.dictionaries(TEXT, VALUES, max_size=2))


def contents(kb):
    facts = sorted(
        repr((*fact[:4], type(fact.object), getattr(fact.object, "language", 0))) for fact in kb.facts()
    )
    return facts, sorted(repr((own, sorted(own.types), sorted({*own.aliases}))) for own in kb.entities())


@given(st.lists(FACTS | ENTITIES, max_size=6))
def test_export_then_import_loses_nothing_and_makes_no_formula(items):
    with (
        tempfile.TemporaryDirectory() as folder,
        KnowledgeBase(encoder=None) as kb,
        KnowledgeBase(encoder=None) as copy,
    ):
        kb.add(items)
        kb.export(path := Path(folder, "out.csv"))
        copy.add(path)
        assert contents(copy) == contents(kb)
        with path.open(encoding="utf-8-sig", newline="") as file:
            risky = [
                cell for row in csv.reader(file) for cell in row if cell.lstrip().startswith(tuple("=+-@"))
            ]
        assert all(float(cell) <= 0 for cell in risky)
