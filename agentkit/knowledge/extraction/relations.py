"""The relations in use, so that extracted facts join them instead of adding synonyms."""

from heapq import nlargest

import numpy as np

from agentkit.knowledge.graph.view import Graph
from agentkit.knowledge.reading import english
from agentkit.knowledge.search.words import label_words, stems, words
from agentkit.knowledge.store import terms
from agentkit.knowledge.store.terms import Term

_OFFERED = 20  # Names in a prompt: about half a passage's worth of tokens.


class Relations:
    """A graph's relations, commonest first, and then those that extraction adds."""

    def __init__(self, graph: Graph) -> None:
        self._terms: dict[tuple[str, ...], Term] = {}
        self._stems: dict[str, set[str]] = {}
        stated = graph.terms(np.array([r for r in graph.counts if r > terms.LAST_BUILTIN], np.int64))
        for relation in sorted(stated, key=lambda relation: -graph.counts[relation]):
            self._known(stated[relation])
        self._common = set([*self._stems][: _OFFERED // 2])

    def offered(self, text: str) -> list[str]:
        """Give names whose words a text uses, and the commonest. A small model uses any that it sees."""
        used = set(stems(words(text)))
        fitting = [name for name, own in self._stems.items() if own & used or name in self._common]
        return nlargest(_OFFERED, fitting, key=lambda name: len(self._stems[name] & used))

    def term(self, name: str) -> Term:
        """Give the relation with these words, however it is styled: `works for` is `worksFor`."""
        return self._known((terms.RELATION, "_".join(name.split())))

    def _known(self, term: Term) -> Term:
        if (key := tuple(label_words(term[1]))) not in self._terms:
            self._terms[key] = term
            self._stems[term[1]] = set(stems([word for word in key if word not in english.FUNCTION]))
        return self._terms[key]
