import gzip
import sys
from datetime import UTC, date, datetime, time

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from agentkit import KnowledgeBase
from agentkit.cli import app
from agentkit.errors import InputError, MissingExtraError
from agentkit.knowledge import ingest
from agentkit.knowledge.formats import input as inputs
from agentkit.knowledge.formats.tables import cells, labels

PEOPLE = """\
id,name,city,salary,rating,hired,active,badge
1,Zoë Müller,Besançon,52000,4.5,2021-03-15,true,007
2,Bob Neil,"Paris, Texas",61000,3.25,2019-11-02,false,012
3,Ana Díaz,Lima,1250000,4,2024-01-28,true,NA
"""


def stated(path, **table):
    with KnowledgeBase(encoder=None) as kb:
        kb.add(path, table=table)
        return sorted(repr(fact[:3]) for fact in kb.facts())


def test_a_row_is_a_typed_entity_and_each_column_has_a_type(kb, save, column):
    report = kb.add(save("employees.csv", PEOPLE))
    assert kb.schema().types == {"employee": 3}
    ana = {fact.relation: fact.object for fact in kb.facts() if fact.subject == "Ana Díaz"}
    assert repr(ana) == repr(
        {
            "id": 3,
            "city": "Lima",
            "salary": 1250000,
            "rating": 4.0,
            "hired": date(2024, 1, 28),
            "active": True,
            "badge": "NA",
        }
    )
    assert column("badge")["Zoë Müller"] == "007"
    assert report.notes == [
        "employees.csv: 3 rows of type employee; key: id; name: name; "
        "numbers: rating, salary; dates: hired; booleans: active."
    ]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Order_Items_2024", "order item"),
        ("people", "person"),
        ("countries", "country"),
        ("campus", "campus"),
        ("drives", "drive"),
        ("export", "row"),
    ],
)
def test_the_type_is_the_singular_of_the_name(name, kind):
    assert labels.type_of(name) == kind


def test_codes_are_aliases_and_stay_askable(kb, save, answers):
    kb.add(save("airports.csv", "name,iata,icao_code,city\nHeathrow,LHR,EGLL,London\nOrly,ORY,LFPO,Paris\n"))
    assert answers(kb, "What is the ICAO code of Heathrow?") == ["EGLL"]
    assert answers(kb, "What is the city of ORY?") == ["Paris"]


def test_another_tables_code_is_no_alias(kb, save):
    kb.add(save("cities.csv", "name,country_code\nLima,PE\nOslo,NO\n"))
    assert [entity.aliases for entity in kb.entities()] == [(), ()]


def test_first_and_last_names_are_joined_and_a_job_title_is_a_fact(kb, save, column):
    kb.add(save("staff.csv", "First Name,Last Name,Title\nAda,Byron,Analyst\nAda,Byron,Engineer\n"))
    assert kb.entities() == ["Ada Byron", "Ada Byron"]
    assert len({fact.subject.id for fact in kb.facts() if fact.relation == "title"}) == 2
    assert column("last name") == {"Ada Byron": "Byron"}


def test_long_text_is_a_passage_of_its_row(kb, save):
    story = "It keeps tea warm through a night in the mountains. " * 6
    kb.add(save("products.csv", f"sku,name,description\nF-1,Flask,{story}\nM-1,Mug,Plain\n"))
    (passage,) = kb.retrieve("tea in the mountains").passages
    assert (passage.title, passage.text) == ("Flask", story.strip())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",", ";").replace("Paris;", "Paris,").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("Paris\t", "Paris,"),
        lambda text: text.replace(",", ", ").replace("Paris,  ", "Paris, "),
        lambda text: "Staff list\nExported by,Ana\n\n" + text + ",,,,,,,\n\n",
        lambda text: text.replace("id,name,city", "ID,Name ,CITY").replace("true", "TRUE"),
        lambda text: text.replace("badge\n", "badge\n,,,$,stars,,,\n"),
        lambda text: text + "Total,,,1363000,,,,\n",
        lambda text: text.replace("52000", '"52,000"').replace("1250000", '"1,250,000"'),
        lambda text: text.replace("2021-03-15", "15/03/2021").replace("2019-11-02", "02/11/2019"),
        lambda text: text.replace("2021-03-15", "15 Mar 2021").replace("2019-11-02", '"November 2, 2019"'),
        lambda text: text.replace("ë", "e\u0308").replace("Bob ", "Bob\xa0"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_facts(save, change):
    assert stated(save("b/people.csv", change(PEOPLE))) == stated(save("people.csv", PEOPLE))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_give_the_same_facts(save, encoding):
    assert stated(save("b/people.csv", PEOPLE, encoding)) == stated(save("people.csv", PEOPLE))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json", "jsonl", "csv.gz"])
def test_every_format_gives_the_same_facts(save, tmp_path, suffix):
    clean, path = save("people.csv", PEOPLE), tmp_path / f"people.{suffix}"
    frame = pd.read_csv(clean, dtype={"badge": str}, keep_default_na=False, parse_dates=["hired"])
    if suffix.startswith("json"):
        frame.to_json(path, orient="records", date_format="iso", lines=suffix == "jsonl")
    else:
        {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "csv.gz": frame.to_csv}[suffix](
            path, index=False
        )
    assert stated(path) == stated(clean)


def test_every_sheet_is_a_table_and_padded_numbers_keep_their_zeros(kb, tmp_path, column):
    book = openpyxl.Workbook()
    book.active.title = "Agents"
    for row in (["Field staff"], [], ["name", "badge", "office_id"], ["James", 7, 1]):
        book.active.append(row)
    book.active["B4"].number_format = "000"
    offices = book.create_sheet("Offices")
    for row in (["id", "name"], [1, "London"]):
        offices.append(row)
    book.create_sheet("Blank")
    book.save(tmp_path / "service.xlsx")
    kb.add(tmp_path / "service.xlsx")
    assert (column("badge"), column("office_id")) == ({"James": "007"}, {"James": "London"})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-1 234,5", -1234.5),
        ("1,23,456", 123456),
        ("0.125", 0.125),
        ("4.5e-3", 0.0045),
        ("2024-01-31T09:30:00Z", datetime(2024, 1, 31, 9, 30, tzinfo=UTC)),
        ("1/31/2024 9:30 PM", datetime(2024, 1, 31, 21, 30)),
        ("09:30", time(9, 30)),
        ("Yes", True),
        *(
            (text, text)
            for text in ["NO", "12E3", "+442079460000", "1.2.10", "10.0.0.1", "12A", "2024-13-45"]
        ),
    ],
)
def test_spellings(kb, save, column, text, value):
    kb.add(save("things.tsv", f"name\tamount\nx\t{text}\n"))
    assert repr(column("amount")["x"]) == repr(value)


@given(
    st.one_of(
        st.integers(-(10**15), 10**15), st.dates(), st.floats(-1e90, 1e90).filter(lambda x: abs(x) > 1e-90)
    )
)
def test_a_printed_value_is_read_back(value):
    assert cells.read(str(value)).meanings[0] == value


def test_units_and_stray_text_do_not_cost_a_column_its_numbers(kb, save, column):
    report = kb.add(save("parts.csv", "name,price\nBolt,$2.50\nNut,$3\nRivet,n/a\n"))
    assert column("price") == {"Bolt": 2.5, "Nut": 3.0, "Rivet": "n/a"}
    assert kb.facts()[0].properties == {"unit": "$"}
    assert "price keeps 1 of 3 values as text (line 4: 'n/a')" in report.notes[0]


def test_day_numbers_are_pointed_out(kb, save):
    assert (
        "hired may hold a spreadsheet's day numbers"
        in kb.add(save("staff.csv", "name,hired\nAda,44270\n")).notes[0]
    )


def test_a_firm_called_total_is_a_row(kb, save):
    kb.add(save("firms.csv", "name,staff\nShell,90\nEni,30\nTotal,100\n"))
    assert "Total" in kb.entities()


@pytest.mark.parametrize(
    ("cell", "table", "value"),
    [
        ("01/02/2024", {"dates": "dmy"}, date(2024, 2, 1)),
        ("01/02/2024", {"dates": "mdy"}, date(2024, 1, 2)),
        ("1.234", {"decimal": "."}, 1.234),
        ("1.234", {"decimal": ","}, 1234),
        ("1.234", {"text": ["Due"]}, "1.234"),
    ],
)
def test_an_ambiguous_cell_stops_the_file_until_it_is_settled(kb, save, column, cell, table, value):
    path = save("bills.csv", f"name;due\nRent;\nGas;{cell}\n")
    with pytest.raises(InputError, match=f"bills.csv, line 3: '{cell}' in 'due' may be .* table="):
        kb.add(path)
    assert kb.entities() == []
    kb.add(path, table=table)
    assert column("due") == {"Gas": value}


def test_another_column_settles_the_convention(kb, save, column):
    kb.add(save("bills.csv", "name;sent;due\nGas;31/01/2024;01/02/2024\n"))
    assert column("due") == {"Gas": date(2024, 2, 1)}


def test_new_options_read_an_unchanged_file_again(kb, save):
    path = save("people.csv", PEOPLE)
    kb.add(path)
    table = {"type": "spy", "key": "badge", "name": "city"}
    assert kb.add(path, table=table).replaced == ["people.csv"]
    assert kb.add(path, table=table).unchanged == ["people.csv"]
    assert {entity.id: str(entity) for entity in kb.entities()}["spy:007"] == "Besançon"


def test_options_can_name_one_table_of_a_folder(kb, save, tmp_path):
    save("people.csv", PEOPLE)
    save("pets.csv", "name,legs\nRex,4\n")
    report = kb.add(tmp_path, table={"pets": {"type": "dog"}, "pest": {"type": "rat"}})
    assert kb.schema().types == {"person": 3, "dog": 1}
    assert report.notes[-1] == "table= names 'pest', but no table has that name."


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"date": "dmy"}, "table option 'date'"),
        ({"dates": "ymd"}, "'dmy' or 'mdy'"),
        ({"key": "nome"}, "no column 'nome'"),
        ({"key": "active"}, "cannot be the key"),
        ({"header": 9}, "ends before line 9"),
        ("dmy", "must be a dict"),
    ],
)
def test_bad_options_are_refused(kb, save, table, message):
    with pytest.raises(InputError, match=message):
        kb.add(save("people.csv", PEOPLE), table=table)


def test_the_command_takes_options(save, tmp_path):
    path = save("bills.csv", "name,due\nGas,01/02/2024\n")
    arguments = ["add", str(tmp_path / "kb"), str(path), "--no-embed", "--table", '{"dates": "mdy"}']
    assert CliRunner().invoke(app, arguments).exit_code == 0
    with KnowledgeBase(tmp_path / "kb") as kb:
        assert kb.facts()[0].object == date(2024, 1, 2)


def test_a_table_without_a_header_is_noticed(kb, save, column):
    path = save("scores.csv", "Ada,17\nBob,12\n")
    with pytest.raises(InputError, match="line 1: '17' looks like data"):
        kb.add(path)
    kb.add(path, table={"header": 0})
    assert column("column 2") == {"Ada": 17, "Bob": 12}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "people.csv",
            PEOPLE + "4,Al,Rome, Italy,1,1,2020-01-01,true,9\n",
            ", line 5: 9 cells, but the header has 8",
        ),
        ("people.csv", PEOPLE + "4,Al\n", ", line 5: 2 cells, but the header has 8"),
        ("people.csv", PEOPLE + '4,"Al\n5,Bo\n', ", line 5: a quote is not closed"),
        ("people.csv", PEOPLE + "x" * 1_000_001, ", line 5: a cell has more than 1,000,000"),
        ("people.csv", "name,age\nAda,3,x\nBob,4,y\n", ", line 2: 3 cells, but the header has 2"),
        ("people.csv", "\n", ": is empty"),
        ("people.csv", "\x00\x01\x02\x03\x04\x00\x00", ": holds binary data"),
        ("people.csv.gz", PEOPLE, ": is damaged or not a .gz"),
        ("people.xlsx", PEOPLE, ": is damaged"),
        ("people.parquet", PEOPLE, ": is damaged or not a Parquet"),
    ],
    ids=lambda value: value[-30:].encode().hex() if len(value) > 99 else None,
)
def test_a_bad_file_names_the_place_and_adds_nothing(kb, save, name, text, message):
    with pytest.raises(InputError, match=f"{name}{message}.* Nothing was added"):
        kb.add(save(name, text))
    assert kb.facts() == []


def test_files_past_the_limits_are_refused(kb, save, tmp_path, monkeypatch):
    (tmp_path / "people.csv.gz").write_bytes(gzip.compress(PEOPLE.encode() * 10))
    openpyxl.Workbook().save(tmp_path / "people.xlsx")
    monkeypatch.setattr(inputs, "MAX_UNPACKED", 1000)
    for name in ("people.csv.gz", "people.xlsx"):
        with pytest.raises(InputError, match="expands to more than the limit of 1,000 bytes"):
            kb.add(tmp_path / name)
    monkeypatch.setattr(ingest, "MAX_FILE", 100)
    with pytest.raises(InputError, match="the limit is 100"):
        kb.add(save("people.csv", PEOPLE))


def test_parquet_names_its_extra(kb, save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(MissingExtraError, match="parquet"):
        kb.add(save("people.parquet", ""))


def test_frames_never_replace_or_merge_with_each_other(kb):
    first = pd.DataFrame({"id": [1, 2], "name": ["Ada", "Bob"], "age": [36, None]})
    kb.add(first)
    kb.add(pd.DataFrame({"id": [1], "name": ["Rex"], "age": pd.array([pd.NA], "Int64")}))
    assert kb.add(first.copy()).unchanged == ["DataFrame"]
    assert sorted(kb.entities()) == ["Ada", "Bob", "Rex"]
    assert [repr(fact.object) for fact in kb.facts() if fact.relation == "age"] == ["36"]
    kb.remove(source="default")
    assert kb.entities() == []


def test_a_frames_index_is_a_column_unless_it_only_counts(kb, column):
    kb.add(pd.DataFrame({"legs": [4]}, index=["Rex"]), source="pets")
    assert (column("legs"), kb.schema().types) == ({"Rex": 4}, {"pet": 1})
