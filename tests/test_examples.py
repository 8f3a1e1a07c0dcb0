import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.slow
def test_the_tour_answers_falls_back_and_calls_a_tool():
    output = subprocess.check_output([sys.executable, EXAMPLES / "world.py"], encoding="utf-8")
    for expected in (
        "Canberra",
        "Euro",
        "Beijing",
        "Europe/Madrid",
        "full tier: Yen",
        "schema tier",
        "America/Lima",
    ):
        assert expected in output


@pytest.mark.slow
def test_chinese_is_answered_by_meaning():
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", EXAMPLES / "chinese.py"], encoding="utf-8"
    )
    assert [line.split("→ ")[1] for line in output.splitlines()] == [
        "张国荣",
        "西安",
        "张艺谋",
        "开场前一小时可以全额退款。",
    ]
