"""Text as comparable words."""

import re
import threading
import unicodedata

import Stemmer

# Scripts that are written without spaces (Thai, Lao, kana, Han) give a word for each character.
_UNSPACED = "\u0e00-\u0eff\u3041-\u30fa\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_UNSPACED_WORD = re.compile(f"[{_UNSPACED}]")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_SPLIT, _ASCII_SPLIT = (re.compile(f"({word.pattern})") for word in (_WORD, _ASCII_WORD))
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_local = threading.local()


def spans(text: str) -> list[tuple[int, int]]:
    """Give where each word of a text in Unicode's form NFKC starts and ends."""
    return [found.span() for found in (_ASCII_WORD if text.isascii() else _WORD).finditer(text)]


def with_gaps(text: str) -> list[str]:
    """Give a text's words as written, each between what stands before and after it."""
    return _ASCII_SPLIT.split(text) if text.isascii() else _SPLIT.split(unicodedata.normalize("NFKC", text))


def is_unspaced(word: str) -> bool:
    """Say whether a word is in a script that is written without spaces."""
    return not word.isascii() and bool(_UNSPACED_WORD.match(word))


def fold(text: str) -> str:
    """Drop case and accents."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold())).translate(_PLAIN)


def words(text: str) -> list[str]:
    """Give the words of a text, without case or accents."""
    return (
        _ASCII_WORD.findall(text.lower())
        if text.isascii()
        else list(map(fold, _WORD.findall(unicodedata.normalize("NFKC", text))))
    )


def label_words(label: str) -> list[str]:
    """Give the words of an identifier in any style: `directed_by`, `worksFor`, `/film/film/genre`."""
    return words(_CAMEL.sub(" ", label))


def stems(folded: list[str]) -> list[str]:
    """Give each word's English stem."""
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")  # A stemmer must not be shared between threads.
    return list(_local.stemmer.stemWords(folded))
