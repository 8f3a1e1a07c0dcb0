import json

import pytest

from agentkit.errors import InputError

MANN = {"name": "Michael Mann", "born": 1943}
FILMS = [
    {
        "title": "Heat",
        "director": MANN,
        "genres": ["crime", "drama"],
        "box": {"gross": 187},
        "set": [34.1, -118.2],
    },
    {"title": "Thief", "director": MANN, "cast": [{"name": "James Caan"}, {"name": "Tuesday Weld"}]},
]


def test_objects_and_lists_inside_records_lose_nothing(kb, save):
    kb.add(save("films.json", json.dumps(FILMS)))
    assert sorted(map(str, kb.facts())) == [
        "Heat box.gross 187",
        "Heat director Michael Mann",
        "Heat genres crime",
        "Heat genres drama",
        "Heat set [34.1, -118.2]",
        "Michael Mann born 1943",
        "Thief cast James Caan",
        "Thief cast Tuesday Weld",
        "Thief director Michael Mann",
    ]
    assert kb.schema().types == {"film": 2, "cast": 2, "director": 1}


def test_equal_lines_of_an_order_stay_apart(kb, save):
    kb.add(save("orders.jsonl", json.dumps({"id": 1, "items": [{"name": "Pen", "qty": 2}] * 2})))
    assert kb.schema().types == {"item": 2, "order": 1}


@pytest.mark.parametrize(
    "text",
    [
        '{"data": [{"name": "Rex", "legs": 4}, {"name": "Tom", "legs": 3}], "page": 1}',
        '{"a": {"name": "Rex", "legs": 4}, "b": {"name": "Tom", "legs": 3}}',
        '[["name", "legs"], ["Rex", 4], ["Tom", 3]]',
        '{"name": "Rex", "legs": 4}\n{"name": "Tom", "legs": 3}\n',
    ],
)
def test_the_usual_layouts_of_records(kb, save, column, text):
    kb.add(save("pets.json", text))
    assert (column("legs"), kb.schema().types["pet"]) == ({"Rex": 4, "Tom": 3}, 2)


def test_lists_under_keys_are_tables_that_link(kb, save, column):
    shop = {"orders": [{"id": 9, "customer_id": 1}], "customers": [{"id": 1, "name": "Ada"}]}
    kb.add(save("shop.json", json.dumps(shop)))
    assert column("customer_id") == {"order 9": "Ada"}


def test_a_collection_of_documents_keeps_its_ids(kb, save):
    kb.add(save("faq.jsonl", '{"id": "q7", "title": "Refunds", "text": "Within thirty days."}'))
    assert [(p.document, p.title) for p in kb.retrieve("thirty days").passages] == [("q7", "Refunds")]


def test_linked_data_goes_to_its_own_reader(kb, save):
    data = {"@context": {"@vocab": "http://example.org/"}, "@id": "http://example.org/Heat", "year": 1995}
    kb.add(save("heat.json", json.dumps(data)))
    assert kb.facts()[0].subject.id == "http://example.org/Heat"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"x": 1}\n\n{"x": }\n', "a.jsonl, line 3: is not valid JSON at column 7"),
        ("a.json", '[{"x": 1},\n{"x": 2}', "a.json, line 2: is not valid JSON"),
        ("a.json", '{"x": 1, "x": 2}', "has the key 'x' twice"),
        ("a.json", '{"x":' * 150 + "1" + "}" * 150, "nested more than 100 levels"),
        ("a.json", "[" * 5000 + "]" * 5000, "nested more than 100 levels"),
        ("a.jsonl", '{"x": "' + "y" * 1_000_001 + '"}', "line 1: a value has 1,000,001 characters"),
    ],
    ids=["line", "cut short", "repeated key", "deep", "very deep", "long"],
)
def test_bad_json_names_the_place(kb, save, name, text, message):
    with pytest.raises(InputError, match=message):
        kb.add(save(name, text))
    assert kb.facts() == []
