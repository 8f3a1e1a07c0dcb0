"""Matching a question's words to names: whole, in part, or with a slip of the finger."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.reading import english
from agentkit.knowledge.reading.question import Question
from agentkit.knowledge.reading.vocabulary import Vocabulary
from agentkit.knowledge.reading.weights import Features
from agentkit.knowledge.search.names import LONGEST, NameIndex, bare, find, word_key
from agentkit.knowledge.search.words import is_unspaced, words

_SPELLINGS = 256  # Terms whose words are the same.
_HOLDERS = 120  # A word in more names than this does not point at one of them.
_LOOSE_WORDS = 6
_SHORTEST_TYPO = 4  # Letters. One edit away from a shorter word lie too many others.
_SUFFIXES = {"inc", "ltd", "llc", "gmbh", "corp", "co", "plc", "sa", "ag", "fc", "dr", "mr", "mrs", "prof"}


class Match(NamedTuple):
    """Words `start` to `end`, and a term that they resemble."""

    start: int
    end: int
    term: int
    features: Features
    certain: bool
    may_be_person: bool = False


def whole_matches(
    question: Question, indexes: Sequence[NameIndex], graph: Graph, vocabulary: Vocabulary
) -> list[Match]:
    """Match every run of words to whole names, whatever their case, accents, punctuation and number."""
    plain, spans, keys = list(map(bare, question.words)), [], []
    for start, key in enumerate(plain):
        spans.append((start, start + 1))
        keys.append(key)
        for end in range(start + 1, min(start + LONGEST, len(plain))):
            spans.append((start, end + 1))
            keys.append(key := f"{key} {plain[end]}")
    owners, terms = find(indexes, keys, _SPELLINGS)
    texts, found = graph.terms(terms), []
    for owner, term in zip(owners.tolist(), terms.tolist(), strict=True):
        (start, end), name = spans[owner], texts[term][1]
        features = span_features(question, start, end, vocabulary)
        trivial = all(
            word in english.FUNCTION or (len(word) == 1 and word.isascii() and word.isalpha())
            for word in question.words[start:end]
        )
        if trivial and not features.get("name_capital") and (end - start == 1 or name not in question.text):
            continue  # The grade `A` is not the article.
        same = words(name) == question.words[start:end]
        if same and name in question.text:
            features["name_verbatim"] = 1
            features["name_verbatim_capital"] = name != name.lower() and (end > 1 or "name_word" in features)
        elif same:
            features["name_any_case"] = name.casefold() in question.text.casefold()
        if question.uses_capitals and name != name.lower() and not features.get("name_capital") and start:
            features["name_case_dropped"] = 1
        # `Alien` is not `Aliens`, but "pilots" are those whose job is `pilot`.
        found.append(
            Match(
                start,
                end,
                term,
                features,
                same
                or (
                    question.written[end - 1].islower()
                    and len(" ".join(question.words[start:end])) > len(name)
                ),
            )
        )
    return found


def span_features(question: Question, start: int, end: int, vocabulary: Vocabulary) -> Features:
    """Describe how much of the question a name would explain."""
    features: Features = {"mention": 1}
    for at in range(start, end):
        word = question.words[at]
        if word in english.FUNCTION or at < question.start:
            kind = "name_function_word"
        elif (
            word in english.COMMON
            or vocabulary.names_something(word)
            or (not question.is_capital(at) and vocabulary.touched(word))
        ):
            kind = "name_schema_word"
        else:
            kind = "name_more_words" if "name_word" in features else "name_word"
        features[kind] = features.get(kind, 0) + 1
        if question.is_capital(at):
            features["name_capital"] = features.get("name_capital", 0) + 1
        if word.isdigit():
            features["name_number"] = 1
    return features


def near_matches(
    question: Question,
    loose: Sequence[int],
    indexes: Sequence[NameIndex],
    graph: Graph,
    vocabulary: Vocabulary,
) -> list[Match]:
    """Match names that hold one of the `loose` words, or a word one edit away from it."""
    loose = [
        at
        for at in loose
        if len(word := question.words[at]) > 1
        and (question.is_capital(at) or not (word in english.COMMON or vocabulary.knows(word)))
    ][:_LOOSE_WORDS]
    if not loose:
        return []
    holders = _holders([[word_key(question.words[at])] for at in loose], indexes, graph)
    unknown = [
        at for at, own in zip(loose, holders, strict=True) if not own and _may_be_typo(question.words[at])
    ]
    keys = [
        [key for edit in set(_edits(bare(question.words[at]))) for key in (edit, "~" + edit)]
        for at in unknown
    ]
    pairs = [*zip(loose, holders, strict=True), *zip(unknown, _holders(keys, indexes, graph), strict=True)]
    texts = graph.terms(np.array([term for _, own in pairs for term in own], np.int64))
    found = {}
    for at, own in pairs:
        for term in own:
            match = _aligned(question, at, term, words(texts[term][1]), vocabulary)
            if match.features["name_part"] or match.features["name_typo"]:
                found[match[:3]] = match
    return list(found.values())


def _holders(keys: Sequence[Sequence[str]], indexes: Sequence[NameIndex], graph: Graph) -> list[list[int]]:
    """Give the visible terms under each group of keys; a word of very many names gives a few of them."""
    groups = np.arange(len(keys)).repeat([len(group) for group in keys])
    owners, terms = find(indexes, (key for group in keys for key in group), _HOLDERS)
    found: list[list[int]] = [[] for _ in keys]
    if len(terms):
        keep = graph.present(terms) if graph.scope is not None else slice(None)
        for group, term in zip(groups[owners[keep]].tolist(), terms[keep].tolist(), strict=True):
            found[group].append(term)
    return [own if len(own) < _HOLDERS else own[:1] for own in found]


def _aligned(
    question: Question,
    at: int,
    term: int,
    name: list[str],
    vocabulary: Vocabulary,
) -> Match:
    """Grow a span from one word for as long as its neighbours are other words of the name."""
    left, typos = [bare(word) for word in name], 0

    def takes(position: int) -> bool:
        nonlocal typos
        word = bare(question.word(position))
        slip = (
            None
            if word in left or word in english.FUNCTION
            else next((own for own in left if _is_slip(word, own)), None)
        )
        if word not in left and slip is None:
            return False
        left.remove(slip or word)
        typos += slip is not None
        return True

    takes(at)
    start, end = at, at + 1
    while takes(end):
        end += 1
    while takes(start - 1):
        start -= 1
    missing = [
        word
        for word in left
        if not (word in english.FUNCTION or word in _SUFFIXES or vocabulary.is_kind(word))
    ]
    features = span_features(question, start, end, vocabulary)
    features |= {"name_part": bool(left), "name_part_missing": min(len(missing), 3), "name_typo": typos}
    outer = len(name) <= 3 and bare(question.words[at]) in (bare(name[0]), bare(name[-1]))
    return Match(start, end, term, features, not typos and not missing, outer and not typos)


def _may_be_typo(word: str) -> bool:
    return _SHORTEST_TYPO <= len(word) <= 20 and word.isalpha() and not is_unspaced(word)


def _is_slip(word: str, meant: str) -> bool:
    """Say whether `meant` is among a word's edits, without listing them."""
    same = next((at for at, letter in enumerate(word) if meant[at : at + 1] != letter), len(word))
    word, meant, long = word[same:], meant[same:], len(meant) >= _SHORTEST_TYPO and meant.isalpha()
    swapped = word[1:2] + word[:1] + word[2:]
    return long and same > 0 and (meant in (word[1:], swapped) or meant[1:] in (word, word[1:]))


def _edits(word: str) -> Iterator[str]:
    """Give the words with one letter dropped, added, changed or swapped. The first is seldom wrong."""
    for cut in range(1, len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
