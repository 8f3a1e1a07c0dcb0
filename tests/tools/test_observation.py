from datetime import date

from agentkit.tools.observation import MAX_CHARACTERS, observe, observe_failure


def test_values_are_shown_as_json_or_else_as_python():
    assert observe({"day": date(2027, 1, 2), "city": "Zürich"}).text == '{"day":"2027-01-02","city":"Zürich"}'
    assert observe(b"\xff").text == r"b'\xff'"


def test_huge_output_and_huge_errors_are_cut_visibly():
    for seen in [observe("x" * 200_000), observe_failure(ValueError("x" * 200_000))]:
        assert len(seen.text) < MAX_CHARACTERS + 100
        assert seen.text.endswith("more characters not shown)")
