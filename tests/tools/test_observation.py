import json
from datetime import date

from agentkit.tools.observation import MAX_CHARACTERS, observe, observe_failure, shortened


def test_values_are_shown_as_json_or_else_as_python():
    assert observe({"day": date(2027, 1, 2), "city": "Zürich"}).text == '{"day":"2027-01-02","city":"Zürich"}'
    assert observe(b"\xff").text == r"b'\xff'"


def test_huge_output_and_huge_errors_are_shortened_visibly():
    for whole in [observe("x" * 200_000), observe_failure(ValueError("x" * 200_000))]:
        seen = shortened(whole, "Why?", {})
        assert len(seen.text) < MAX_CHARACTERS + 100
        assert seen.text.startswith(whole.text[:100]) and seen.text.endswith("more characters not shown)")


def test_the_record_that_was_asked_for_is_kept_whole():
    orders = [{"id": f"A{n}", "state": "sent", "city": f"Town {n % 50}"} for n in range(5000)]
    wanted = json.dumps(orders[4321], separators=(",", ":"))
    assert wanted in shortened(observe(orders), "Where did order A4321 go?", {}).text
    assert wanted in shortened(observe(orders), "Where did it go?", {"order": "A4321"}).text


def test_a_log_that_repeats_itself_loses_nothing():
    log = "starting\n" + "retrying the connection\n" * 5000 + "disk full"
    assert (
        shortened(observe(log), "Why?", {}).text
        == "starting\nretrying the connection (5,000 times)\ndisk full"
    )
