"""What one cell can mean, in each convention for writing numbers and dates."""

import json
import re
import unicodedata
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

from agentkit.knowledge.records import Literal

NUMBER, DATE, TIME, BOOLEAN, TEXT = "number", "date", "time", "boolean", "text"
PADDED = "padded"  # Digits whose spelling matters: 007, +4420.
MISSING = "missing"  # What people and spreadsheets write where there is no value.


class Reading(NamedTuple):
    """A cell's kind and its two meanings, of which one may be None.

    The first has a decimal point, or the day first. The second has a decimal comma, or the month first.
    """

    kind: str
    meanings: tuple[Any, Any] = (None, None)
    unit: str = ""


_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_MISSING = re.compile(
    r"n/?a|n\.a\.|nan|null|none|nil|unknown|tb[acd]|\\n|-?inf(inity)?|[-–—?.]+|#[a-z/0]+[!?]?"
)
_DIGIT = re.compile(r"\d")
_PADDED = re.compile(r"0\d+|\+\d{6,}|\d{20,}")
_ASCII = str.maketrans("０１２３４５６７８９．，－−’", "0123456789.,--'")
_CURRENCY = "[$€£¥₹₩₽]"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}) ?)?"
    r"(?P<number>-?[.,]?[0-9][0-9., ']*?(?:[eE][-+]?[0-9]{1,2})?)"
    rf"(?P<after> ?(?:%|{_CURRENCY}|°[CF]?)| [A-Za-zµ][A-Za-z/²³]{{0,3}})?"
)
_NOTATIONS = [
    re.compile(
        rf"(-?(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|))"
        rf"(?:[{mark}](\d+))?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
]
_SERIAL = re.compile(r"\d+E\d+")  # 12E3 is a part number more often than it is 12,000.
_FLOAT_DIGITS = 17

_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?([ap]m)?"
_TIME = re.compile(_CLOCK)
_DATED = re.compile(rf"(.+?)(?:(?:t|,? ){_CLOCK} ?(z|utc|[-+]\d\d(?::?\d\d)?)?)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\.(?=\d\d?\.\d{4}|\d\d\.\d\d$))(\d\d?)\2(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLED = [
    re.compile(rf"{first}[-. ]+{second}[-.,' ]+(?P<year>\d{{4}}|\d\d)")
    for first, second in ((_DAY, "(?P<month>[a-z]+)"), ("(?P<month>[a-z]+)", _DAY))
]
# Not from `calendar`, whose names follow the process's locale.
_YEAR = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_YEAR.split(), 1) for length in (3, 4, 9)}
_LONGEST = 40  # Characters in any number or date.
_TEXT = Reading(TEXT)


def clean(cell: object) -> Any:
    """Give a cell as a value that can be stored, or None if it is empty."""
    if type(cell) is str:
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u202f", " ")
        return cell.strip(" \t\r\n\f\v\0\ufeff").strip() or None
    if cell is None or isinstance(cell, str | bool | int):
        return cell
    if isinstance(cell, Real | Decimal | date | time):
        return cell if cell == cell else None  # NaN and NaT differ from themselves.
    if isinstance(cell, list | dict):
        return as_json(cell)
    if isinstance(cell, timedelta):
        return Literal(str(cell))
    return Literal(cell.hex()) if isinstance(cell, bytes) else str(cell)


def as_json(data: object) -> Literal:
    """Keep a structure that has no form as facts."""
    return Literal(json.dumps(data, ensure_ascii=False, default=str))


def spelling(cell: object) -> str:
    """Give a cell as it was typed. Spreadsheets hold 17 as 17.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read(cell: object) -> Reading:
    """Say what a clean cell can mean."""
    if isinstance(cell, str):
        return _parse(cell) if len(cell) <= _LONGEST and type(cell) is str else _TEXT
    kind = (
        BOOLEAN
        if isinstance(cell, bool)
        else DATE
        if isinstance(cell, date)
        else TIME
        if isinstance(cell, time)
        else NUMBER
    )
    return Reading(kind, (cell, cell))


def is_whole(value: object) -> bool:
    """Say whether a number has no fraction, or a date no time of day."""
    if isinstance(value, datetime):
        return value.tzinfo is None and value.time() == time()
    if isinstance(value, float):
        return value.is_integer() and abs(value) < 2**53
    return isinstance(value, Integral | date)


@lru_cache(maxsize=16_384)
def _parse(text: str) -> Reading:
    lower = text.lower()
    if lower in _BOOLEANS:
        return Reading(BOOLEAN, (_BOOLEANS[lower],) * 2)
    if _MISSING.fullmatch(lower):
        return Reading(MISSING)
    if not _DIGIT.search(text) or _SERIAL.fullmatch(text):
        return _TEXT
    if _PADDED.fullmatch(text):
        return Reading(PADDED)
    if text.isascii() and text.isdigit():
        return Reading(NUMBER, (int(text),) * 2)
    return _amount(text.translate(_ASCII)) or _moment(lower) or _TEXT


def _amount(text: str) -> Reading | None:
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    digits = found["sign"].lstrip("+") + found["number"]
    first, second = (_number(notation.fullmatch(digits)) for notation in _NOTATIONS)
    unit = (found["before"] or "") + (found["after"] or "").strip()
    return None if first is None and second is None else Reading(NUMBER, (first, second), unit)


def _number(found: re.Match[str] | None) -> int | float | Decimal | None:
    if not found:
        return None
    whole, fraction, exponent = re.sub("[., ']", "", found[1]), found[2] or "", found[3] or ""
    if not fraction and not exponent:
        return int(whole)
    text = f"{whole}.{fraction}{exponent}"
    return Decimal(text) if len((whole + fraction).strip("-0")) > _FLOAT_DIGITS else float(text)


def _moment(text: str) -> Reading | None:
    if found := _TIME.fullmatch(text):
        # 3:45 may be a duration or a score.
        clock = _clock(*found.groups()) if len(found[1]) == 2 or found[5] else None
        return Reading(TIME, (clock, clock)) if clock else None
    if not (found := _DATED.fullmatch(text)):
        return None
    days: list[date | None] = _days(found[1])
    if found[2]:
        hour, minute, second, fraction, half, zone = found.groups()[1:]
        clock = _clock(hour, minute, second, fraction, half, zone)
        days = [datetime.combine(day, clock) if day and clock else None for day in days]
    return Reading(DATE, (days[0], days[-1])) if any(days) else None


def _days(text: str) -> list[date | None]:
    if found := _YEAR_FIRST.fullmatch(text):
        return [_day(found[1], found[2], found[3])]
    if found := _YEAR_LAST.fullmatch(text):
        return [_day(found[4], found[3], found[1]), _day(found[4], found[1], found[3])]
    spelled = filter(None, (pattern.fullmatch(text) for pattern in _SPELLED))
    return [_day(found["year"], _MONTHS.get(found["month"], 0), found["day"]) for found in spelled]


def _day(year: str, month: str | int, day: str) -> date | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # As POSIX reads two digits.
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _clock(
    hour: str,
    minute: str,
    second: str | None,
    fraction: str | None,
    half: str | None,
    zone: str | None = None,
) -> time | None:
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    offset = "Z" if zone in ("z", "utc") else zone or ""
    try:
        return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}.{fraction or 0}{offset}")
    except ValueError:
        return None
