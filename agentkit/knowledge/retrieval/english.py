"""The English that the question reader knows: function words, word roots and a thesaurus."""

import re
from functools import cache, lru_cache
from pathlib import Path

from agentkit.knowledge.search.words import label_words, stems


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


WH = _words("what which who whom whose when where")
BE = _words("is are was were be been being s")
HAVE = _words("has have had having")
AUXILIARIES = BE | HAVE | _words("do does did can could will would should may might")
ARTICLES = _words("the a an")
PREPOSITIONS = _words("of in on at to for from by with as into")

FUNCTION = WH | BE | HAVE | ARTICLES | PREPOSITIONS | _words(
    "do does did that it its they their them he his him she her there all please"
)  # fmt: skip
"""Words that a reading need not explain. Negations, quantities and comparisons are not among them."""

SHARING = _words("same share shares shared sharing together co common alongside fellow")
"""Words that ask for a hop and the way back: "films with the same director"."""

MAY_SHARE = _words("also other else with too")

GENERIC = _words("name names named called thing things one ones item items entity entities listed known")
PEOPLE = _words("person persons people someone somebody anyone individual individuals")
COMMON = SHARING | MAY_SHARE | GENERIC | PEOPLE

VALUE_WORDS = _words(
    "name id date year time day place location total count number num amount value code main primary current "
    "usd eur gbp km km2 kg cm mm m ft mph kmh pct percent minutes min hours seconds days years"
)
"""Words in a relation's name that only say what form its value has."""

PLACE_WORDS = _words(
    "place location located based live lives city town country state region address site venue headquarters "
    "continent office area county province district home residence birthplace origin"
)


def _lines(file: str) -> list[str]:
    lines = Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


IRREGULAR = {
    form: base
    for line in _lines("irregular.txt")
    for base, *forms in map(str.split, line.split(","))
    for form in forms
}
_PLURALS = _words("children people men women wives feet teeth mice")


@lru_cache(maxsize=65_536)
def root(word: str) -> str:
    """Give what a folded word shares with its verb and its agent noun: wrote, written, writers: `writ`."""
    (stem,) = stems([IRREGULAR.get(word, word)])
    if len(stem) > 4 and stem.endswith(("er", "or")):
        stem = stem[:-2]
        stem = stem[:-1] if stem[-1] == stem[-2] and stem[-1] not in "lsf" else stem
    return stem.rstrip("e") if len(stem) > 3 else stem


def is_past(word: str) -> bool:
    """Say whether a word looks like a past tense or participle."""
    return (word in IRREGULAR and word not in _PLURALS) or (
        len(word) > 4 and word.endswith("ed") and word[-3] != "e"
    )


def is_agent_noun(word: str) -> bool:
    """Say whether a word names the one who does something, as `owner` does."""
    return len(word) > 4 and word.removesuffix("s").endswith(("er", "or", "ist"))


def is_patient_noun(word: str) -> bool:
    """Say whether a word names the one to whom something is done, as `employee` does."""
    return len(word) > 5 and word.removesuffix("s").endswith("ee")


@cache
def thesaurus() -> dict[str, dict[str, tuple[bool, bool]]]:
    """Map a root to related roots, each with whether it means the same and whether the roles are swapped."""
    related: dict[str, dict[str, tuple[bool, bool]]] = {}
    for line in _lines("thesaurus.txt"):
        entries = [
            (root(word.lstrip("~")), not word.startswith("~"), side)
            for side, half in enumerate(line.split("/"))
            for word in half.split()
        ]
        for one, exact, side in entries:
            for other, also_exact, other_side in entries:
                known = related.setdefault(one, {}).get(other, (False, False))
                if one != other and not known[0]:
                    related[one][other] = (exact and also_exact, side != other_side)
    return related


@cache
def categories() -> list[list[str]]:
    """Give common kinds of thing, each as the words that name it."""
    return [names.split() for line in _lines("categories.txt") for names in line.split(",")]


@cache
def verbs() -> frozenset[str]:
    """Give the roots of common verbs, which tell `owns` from a plural such as `tags`."""
    return frozenset(root(word) for line in _lines("verbs.txt") for word in line.split())


@lru_cache(maxsize=65_536)
def singular(word: str) -> str:
    """Give a form that a noun shares with its plural, and not with its verb."""
    word = IRREGULAR[word] if word in _PLURALS else word
    return (
        re.sub(r"(ies|ie|y)$", "i", word)
        if word.endswith(("ies", "ie", "y"))
        else word.rstrip("s").rstrip("e").rstrip("s")
    )


def kind_names(name: str) -> list[str]:
    """Give the words for a declared type: the last word of its name, and that word's synonyms."""
    head = (label_words(name) or [name])[-1]
    return [
        head,
        *(word for names in categories() if singular(head) in map(singular, names) for word in names),
    ]
