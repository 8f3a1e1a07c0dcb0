"""The English that the reader knows: function words, word roots, and the lists in `words/`."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from agentkit.knowledge.search.words import label_words, stems


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _lines(name: str) -> list[str]:
    lines = (Path(__file__).parent / "words" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


SAME, SYNONYM, RELATED, DISTANT = 1.0, 0.875, 0.625, 0.5625
"""How well a word fits another: by root, by meaning, by association, or too loosely to explain it."""

WH = _words("what which who whom whose when where whats whos wheres")
BE = _words("is are was were be been being s re")
HAVE = _words("has have had having ve")
DO = _words("do does did")
AUXILIARIES = BE | HAVE | DO | _words("can could will would should may might")
ARTICLES = _words("the a an")
PREPOSITIONS = _words("of in on at to for from by with as into")
_PRONOUNS = _words("that it its they their them he his him she her there we our us")
_PARTICLES = frozenset("的是谁誰什么麼哪个個吗嗎了些请請问問呢")  # Chinese phrases are split at these.

FUNCTION = WH | BE | HAVE | DO | ARTICLES | PREPOSITIONS | _PRONOUNS | _PARTICLES | {"all", "please"}
"""Words that a reading need not explain. Negations, quantities and comparisons are not among them."""

SHARING = _words("same share shares shared sharing together co common alongside fellow other others else")
"""Words that ask for a hop and the way back: "films with the same director"."""

MAY_SHARE = _words("also with too")
PEOPLE = _words("person persons people someone somebody anyone everyone individual individuals folks")
FILLER = PEOPLE | _words(
    "name names named called thing things one ones item items entity entities listed known list something "
    "anything everything somewhere any some every exactly actually currently directly itself themselves "
    "get gets got come comes came fall falls under across among those ever again can could located based "
    "whoever whatever each different now still here stuff should would"
)
"""Words that add no condition, unless the graph has a relation or a type of that name."""

LIGHT = _words(
    "use uses used using take takes took belong belongs belonging become became go goes went turn turns up "
    "out appear appears appeared work works worked titles title direct well involve involves carry carries "
    "come_from come_out going belonged hold holds"
)
"""Words that may name a hop, and that add no condition when the hops are named by others."""

COMMON = SHARING | MAY_SHARE | FILLER | {"and", "both"}
EXCLUSIONS = _words("except excluding apart besides aside")
NEGATIONS = EXCLUSIONS | _words("not t no never without non neither nor none cannot")

VALUE_WORDS = _words(
    "name id date year time day place location total count number num amount value code main primary current "
    "address title usd eur gbp km km2 kg g mg cm mm m l ft mph kmh kw hp gb mb ms pct percent minutes min "
    "hours seconds days months years unit units official average avg"
)
"""Words in a relation's name that only say what form its value has."""

TIME_WORDS = _words("date year day birthday birthdate")
QUALIFIERS = _words(
    "former previous prior ex old next future planned target max maximum min minimum assistant deputy vice "
    "acting second secondary backup alternate parent sub non not original initial final net gross"
)
"""Words that make a relation another one: a `former_ceo` is no CEO."""

ROLES = _words("lead head coach host judge chair guard report captain boss cook guide pilot")
"""Nouns that name the doer, though they look like their verbs."""

MUTUAL = _words("spouse married sibling friend friends borders neighbour neighbor adjacent interacts partner")
"""Relations that mean the same in both directions."""

RANKS = _words("rank ranking priority position seed")
"""Numbers for which "higher" may mean smaller."""

PLACE_WORDS = _words(
    "place location located based live lives city town country state region address site venue headquarters "
    "continent office area county province district home residence birthplace origin building room "
    "warehouse factory plant store hotel museum stadium airport station "
    "borough neighbourhood destination"
)

_HUMANS = _words(
    "employee staff worker user member student teacher instructor author patient doctor player contact "
    "artist customer client"
)

IRREGULAR = {
    form: base
    for line in _lines("irregular")
    for base, *forms in map(str.split, line.split(","))
    for form in forms
}
ABBREVIATIONS = {
    short: full for line in _lines("abbreviations") for short, *full in map(str.split, line.split(","))
}
_PLURALS = _words("children people men women wives feet teeth mice")


@lru_cache(maxsize=65_536)
def root(word: str) -> str:
    """Give what a folded word shares with its verb and its agent noun: wrote, written, writers: `write`."""
    if "_" in word:
        first, _, rest = word.partition("_")
        return f"{root(first)}_{rest}"
    (stem,) = stems([IRREGULAR.get(word, word)])
    if is_patient_noun(word) and stem.endswith("e"):
        return stems([stem + "d"])[0]
    # The stemmer knows how a past tense is spelled, so `writer` keeps its e and `winner` loses an n.
    return stems([stem[:-2] + "ed"])[0] if len(stem) > 4 and stem.endswith(("er", "or")) else stem


@lru_cache(maxsize=65_536)
def singular(word: str) -> str:
    """Give a form that a noun shares with its plural, and not with its verb."""
    word = IRREGULAR[word] if word in _PLURALS else word
    return (
        re.sub(r"(ies|ie|y)$", "i", word)
        if word.endswith(("ies", "ie", "y"))
        else re.sub(r"s*e?s?$", "", word)
    )


def is_plural(word: str) -> bool:
    """Say whether a noun looks plural."""
    return word in _PLURALS or (word.endswith("s") and not word.endswith(("ss", "us")))


def is_past(word: str) -> bool:
    """Say whether a word looks like a past tense or participle."""
    regular = len(word) > 3 and word.endswith("ed") and word[-3] != "e"
    return regular or (word in IRREGULAR and word not in _PLURALS)


def is_agent_noun(word: str) -> bool:
    """Say whether a word names the one who does something, as `owner` does."""
    return len(word) > 4 and word.removesuffix("s").endswith(("er", "or", "ist"))


def is_patient_noun(word: str) -> bool:
    """Say whether a word names the one to whom something is done, as `employee` does."""
    return len(word) > 5 and word.removesuffix("s").endswith(("ee", "dependency", "dependencie"))


@cache
def thesaurus() -> dict[str, dict[str, tuple[float, bool]]]:
    """Map a question's root to relations' roots: how well each fits, and whether the roles are swapped."""
    related: dict[str, dict[str, tuple[float, bool]]] = {}
    for line in _lines("thesaurus"):
        entries = [
            (root(word.lstrip("~>!")), word[0], side)
            for side, half in enumerate(line.split("/"))
            for word in half.split()
        ]
        for asked, mark, side in entries:
            for named, other_mark, other_side in entries:
                marks = mark + other_mark
                fit = RELATED if "~" in marks or other_mark == ">" else SYNONYM
                fit = DISTANT if "!" in marks or (mark in "~>" and other_mark in "~>") else fit
                if asked != named and fit > related.setdefault(asked, {}).get(named, (0,))[0]:
                    related[asked][named] = (fit, side != other_side)
    return related


class Adjective(NamedTuple):
    """What more of it means for a number and for a date: 1 larger, -1 smaller, 0 nothing."""

    word: str
    number: int
    date: int
    nouns: tuple[str, ...]


@cache
def adjectives() -> dict[str, tuple[Adjective, int]]:
    """Map each form of an adjective to it and its degree: 0 plain, 1 comparative, 2 superlative."""
    signs = {"+": 1, "-": -1, ".": 0}
    forms: dict[str, tuple[Adjective, int]] = {}
    for spellings, number, date, *nouns in map(str.split, _lines("adjectives")):
        given = spellings.split(",")
        adjective = Adjective(given[0], signs[number], signs[date], tuple(nouns))
        forms |= {form: (adjective, degree) for degree, form in enumerate(given) if form}
    return forms


@cache
def categories() -> list[list[str]]:
    """Give common kinds of thing, each as the words that name it."""
    return [names.split() for line in _lines("categories") for names in line.split(",")]


@cache
def verbs() -> frozenset[str]:
    """Give the roots of common verbs, which tell `owns` from a plural such as `tags`."""
    return frozenset(root(word) for line in _lines("verbs") for word in line.split())


@lru_cache(maxsize=4096)
def kind_names(name: str) -> tuple[str, ...]:
    """Give the words for a declared type: the last word of its name, and that word's synonyms."""
    head = (label_words(name) or [name])[-1]
    human = ("person", "people") * (singular(head) in map(singular, _HUMANS))
    return (
        head,
        *human,
        *(word for names in categories() if singular(head) in map(singular, names) for word in names),
    )
