import time
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit.errors import InputError
from agentkit.tools import calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("floor(1 / 49 * 49)", "1"),
        ("2 * 3 ^ 2", "18"),
        ("-2 ** 2", "-4"),
        ("2 ** -2", "0.25"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("10 ** 20 / 3", "33333333333333333333.333333"),
        ("2 / 3", "0.666666666666667"),
        ("12 × 3 ÷ 8", "4.5"),
        ("math.sqrt(2) ** 2", "2"),
        ("sqrt(10000)", "100"),
        ("round(2.675, 2) + round(-0.5)", "1.68"),
        ("round(1000 * (1 + 0.05 / 365) ** (365 * 30), 2)", "4481.23"),
        ("comb(1000000, 2) + factorial(5) + max(1, 2)", "499999500122"),
        ("1e-9 * 1.5", "1.5e-9"),
        ("(-1) ** (10 ** 100)", "1"),
        ("0 * pi", "0"),
    ],
)
def test_arithmetic_is_exact_where_it_can_be(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *(
            "open('notes.txt')",
            "(1).real",
            "'a' * 3",
            "[1] * 9",
            "x",
            "1,000 + 1",
            "True",
            "1 << 9",
            "2j",
            "",
        ),
        *("1 / 0", "sqrt(-1)", "(-8) ** 0.5", "sqrt()", "factorial(-1)", "factorial(2.5)", "1 +", "1\0"),
        *("9 ** 9 ** 9", "1e999999999", "1e-999999999", "0.5 ** 10 ** 9", "factorial(10 ** 9)", "exp(1e9)"),
        *("comb(10 ** 9, 10 ** 8)", "perm(10 ** 9)", "round(1, 10 ** 9)", "*".join(["9**999"] * 100)),
        *("(" * 400 + "1" + ")" * 400, "-" * 999 + "x", "1+" * 10**6 + "1"),
    ],
    ids=lambda expression: expression[:20].replace("\0", ""),
)
def test_all_else_is_refused_quickly(expression):
    start = time.thread_time()
    with pytest.raises(InputError):
        calculate(expression)
    assert time.thread_time() - start < 0.5


def joined(parts):
    (left, a), sign, (right, b) = parts
    return f"({left} {sign} {right})", {"+": a + b, "-": a - b, "*": a * b}[sign]


NUMBERS = st.decimals(-999, 999, places=2).map(lambda number: (f"({number})", Fraction(number)))


@given(
    st.recursive(
        NUMBERS, lambda part: st.tuples(part, st.sampled_from("+-*"), part).map(joined), max_leaves=6
    )
)
def test_sums_of_decimals_equal_those_of_fractions(case):
    assert Fraction(calculate(case[0])) == case[1]


@pytest.mark.parametrize("expression", ["1if", "1.or 2", "0xfor 1", "'\\d'"])
def test_the_parser_prints_no_warning(expression, recwarn):
    with pytest.raises(InputError):
        calculate(expression)
    assert not recwarn
