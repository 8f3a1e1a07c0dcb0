"""Arithmetic from its syntax tree, in exact fractions where it can be, at a bounded cost."""

import ast
import math
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from agentkit.errors import InputError
from agentkit.tools.function import tool

Number = Fraction | float

_LENGTH = 1000  # Characters.
_BITS = 4000  # Of an exact number: 1,200 digits, where any step takes microseconds.
_EXACT, _ROUGH = Context(prec=40), Context(prec=15)  # Digits shown. A float's 16th is noise.
_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})
# Python's parser prints a warning for these, and to silence it is not safe across threads.
_WARNED = re.compile(r"\\|\b\d[\w.]*?(?:and|else|for|i[fns]|not|or)")


@tool(safe=True)
def calculate(expression: str) -> str:
    """Work out arithmetic, such as (17.5 * 3) / 2 or sqrt(2) ** 3.

    Args:
        expression: Numbers, + - * / // % **, pi, e, and functions such as sqrt, log, sin, round, min.
    """
    if len(expression) > _LENGTH:
        raise InputError(f"The expression is longer than the limit of {_LENGTH:,} characters.")
    text = expression.translate(_SIGNS).strip()
    try:
        if _WARNED.search(text):
            raise SyntaxError
        return _shown(_value(ast.parse(text, mode="eval").body, text))
    except ZeroDivisionError:
        raise InputError("It divides by zero.") from None
    except ArithmeticError:
        raise InputError("A number in it is too large or too small.") from None
    except (SyntaxError, RecursionError, MemoryError):  # The parser raises the last when it nests too deep.
        raise InputError(f"{expression!r:.80} is not arithmetic that can be read.") from None
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError("A function or power in it has no real value for what it is given.") from None


def _value(node: ast.expr, text: str) -> Number:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return _bounded(number)
        case ast.Constant(float()):  # From its digits, so that 0.1 is a tenth.
            digits = Decimal(text.encode()[node.col_offset : node.end_col_offset].decode())
            if abs(digits.adjusted()) > _BITS:
                raise OverflowError
            return _bounded(Fraction(digits))
        case ast.Name(name) | ast.Attribute(ast.Name("math"), name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _value(operand, text) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _bounded(_OPERATORS[type(op)](_value(left, text), _value(right, text)))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), given, []) if (
            name in _FUNCTIONS
        ):
            values = (_value(each, text) for each in given)
            return _bounded(_FUNCTIONS[name](*(int(v) if _is_whole(v) else v for v in values)))
    raise InputError(
        f"{ast.unparse(node)!r:.60} is not allowed. Use numbers with no commas or units, + - * / // % **, "
        f"and {', '.join([*_CONSTANTS, *_FUNCTIONS])}."
    )


def _is_whole(number: Number) -> bool:
    return isinstance(number, Fraction) and number.denominator == 1


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _bounded(number: Any) -> Number:
    if isinstance(number, int | Fraction):
        if _bits(exact := Fraction(number)) <= _BITS:
            return exact
        number = float(number) or math.inf  # It is not zero, so it must not pass for that.
    if not math.isfinite(number):
        raise OverflowError
    return float(number)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, int | Fraction) and exponent == int(exponent):
        exact, times = Fraction(base), int(exponent)
        if (_bits(exact) - 1) * abs(times) <= _BITS:  # No bound for 0, 1 and -1, which never grow.
            return exact**times
    if (rough := math.pow(base, exponent)) == 0 != base:
        raise OverflowError
    return rough


def _round(number: Number, places: int = 0) -> Number:
    """Round halves away from zero, as people do."""
    if abs(places) > _BITS:
        raise OverflowError
    scale = Fraction(10) ** operator.index(places)
    return math.floor(abs(Fraction(str(number))) * scale + Fraction(1, 2)) / scale * (-1 if number < 0 else 1)


def _counting(function: Callable[..., int]) -> Callable[..., int]:
    def bounded(*numbers: int) -> int:
        # The last is how many factors are multiplied, and the first the largest of them.
        if numbers and min(numbers[0], numbers[-1]) * math.log2(max(numbers[0], 2)) > 4 * _BITS:
            raise OverflowError
        return function(*numbers)

    return bounded


def _shown(number: Number) -> str:
    if _is_whole(number):
        return str(number)
    exact = Fraction(number)
    digits = _EXACT.divide(exact.numerator, exact.denominator)
    if isinstance(number, float) or digits != exact:
        # Rounding never reaches the whole part of a number that is known exactly.
        whole = 0 if isinstance(number, float) else digits.adjusted() + 7
        digits = Context(prec=min(max(_ROUGH.prec, whole), _EXACT.prec)).plus(digits)
    digits = digits.normalize(_EXACT)
    return format(digits, "f" if -7 < digits.adjusted() < (15 if isinstance(number, float) else 34) else "e")


_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_OF_MATH = "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan radians degrees floor ceil gcd"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in _OF_MATH.split()},
    **{name: _counting(getattr(math, name)) for name in ("factorial", "comb", "perm")},
    **{"ln": math.log, "pow": _power, "abs": abs, "round": _round, "min": min, "max": max},
}
