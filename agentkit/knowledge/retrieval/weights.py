"""The weights of the question reader. Scores are log-odds: a reading's probability is their softmax."""

from dataclasses import dataclass


@dataclass(slots=True)
class Weights:
    """Set by hand on development questions."""

    mention: float = -2.0
    name_word: float = 4.0
    name_schema_word: float = 1.0
    name_function_word: float = 0.3
    name_capital: float = 1.0
    name_verbatim: float = 1.0
    name_verbatim_capital: float = 2.5
    name_any_case: float = 0.5
    name_guess: float = 6.0

    cue: float = -1.0
    relation_fit: float = 9.0
    kind_fit: float = 3.5
    kind_aside: float = 2.5
    start_kind: float = 2.0
    no_cue: float = -2.0
    sharing: float = 6.5
    sharing_aside: float = 2.0
    may_share: float = 1.0
    direction: float = 1.5
    two_way_direction: float = 2.0
    preposition: float = 1.0
    whole_name: float = 1.0
    inversion: float = -1.5
    focus_last: float = 2.0
    focus_kind: float = 2.5
    asked: float = 2.0
    hop: float = -2.0
    doubling_back: float = -0.5
    ghost: float = -2.5
    rare_step: float = 0.3
    nothing: float = -1.0


WEIGHTS = Weights()
