import json

import pytest

from agentkit import AgentKitError, KnowledgeBase

SHIPS = [
    (f"Ship {name}", relation, f"{value} {n}")
    for n, name in enumerate("ABCDEF")
    for relation, value in (("rel_1", "Captain"), ("rel_2", "Port"), ("built_by", "Yard"))
]
LESSONS = [(f"Who is the skipper aboard Ship {name}?", [f"Captain {n}"]) for n, name in enumerate("ABC")]
LESSONS += [(f"Where does Ship {name} drop anchor?", [f"Port {n}"]) for n, name in enumerate("ABC")]


def test_lessons_are_used_at_once_stored_and_shared(tmp_path, answers):
    with KnowledgeBase(tmp_path) as kb, KnowledgeBase(tmp_path) as other:
        kb.add(SHIPS)
        assert not kb.retrieve("Who is the skipper aboard Ship F?").confident
        assert kb.teach(LESSONS).unmatched == []
        assert (
            answers(kb, "Where does Ship F drop anchor?")
            == answers(other, "Where does Ship F drop anchor?")
            == ["Port 5"]
        )
    with KnowledgeBase(tmp_path) as kb:
        evidence = kb.retrieve("Who is the skipper aboard Ship F?")
        assert (evidence.answers[0].text, evidence.confident) == ("Captain 5", True)
        assert answers(kb, "skipper of Ship E") == ["Captain 4"]  # A taught word carries to other wordings.
        assert not kb.retrieve("Dismiss the skipper aboard Ship F").confident
        assert sorted(kb.lessons()) == sorted(LESSONS)
        kb.teach([], replace=True)
        assert not kb.retrieve("Who is the skipper aboard Ship F?").confident


def test_teaching_leaves_other_wordings_as_they_were(films):
    others = [
        "Who directed Thief?",
        "Who starred in Heat?",
        "When was Heat released?",
        "Where was Heat's director born?",
    ]
    before = [films.retrieve(question) for question in others]
    films.teach(
        [("Who is in Heat?", ["Al Pacino", "Robert De Niro"]), ("Who did Thief?", ["Michael Mann"])] * 3
    )
    assert [films.retrieve(question) for question in others] == before


def test_a_lesson_that_no_path_explains_is_reported(kb):
    assert kb.teach(LESSONS[:1]).unmatched == [LESSONS[0][0]]
    kb.add(SHIPS)
    report = kb.teach([("Who built Ship A?", ["Nobody"])])
    assert (report.lessons, report.unmatched) == (2, ["Who built Ship A?"])


def test_evaluation_counts_and_puts_confident_misses_first(films):
    report = films.evaluate(
        [
            ("Who directed Heat?", ["michael mann"]),
            {"question": "When was Thief released?", "answers": [1981]},
            ("Who edited Alien?", ["Terry Rawlings"]),
            ("Who directed Thief?", ["Somebody Else"]),
            ("Email the director of Heat", []),
        ]
    )
    assert (report.accuracy, report.coverage, report.precision, report.false_answers) == (0.5, 0.75, 2 / 3, 0)
    assert [miss.question for miss in report.misses] == ["Who directed Thief?", "Who edited Alien?"]
    assert "Gave Michael Mann (confident); expected Somebody Else" in str(report)


def test_bad_examples_are_named_and_nothing_is_stored(kb, tmp_path):
    file = tmp_path / "lessons.jsonl"
    file.write_text(json.dumps({"question": "Who?", "answers": ["x"]}) + "\n\n{broken\n")
    for examples, cause in [
        (file, r"lessons\.jsonl, line 3"),
        ([LESSONS[0], ("", ["x"])], "Example 2"),
        (["Who?"], "Example 1"),
        ("none.jsonl", "no file"),
    ]:
        with pytest.raises(AgentKitError, match=cause):
            kb.teach(examples)
    assert kb.teach([]).lessons == 0
