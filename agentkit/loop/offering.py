"""With many tools, a model is shown a few, and can look for the others."""

import json
from collections.abc import Sequence
from dataclasses import replace

from agentkit.loop.state import Doing, State
from agentkit.models.protocol import ToolSpec
from agentkit.planners.protocol import AskModel
from agentkit.tools.function import Tool
from agentkit.tools.search import FIND_TOOLS
from agentkit.tools.shortlist import Shortlist

_FIRST = 10  # The length of list on which the ranking is measured.


class Catalogue:
    """An agent's tools, when there are more than `most`."""

    def __init__(self, specs: Sequence[ToolSpec], most: int) -> None:
        self._specs, self._shortlist = {spec.name: spec for spec in specs}, Shortlist(specs)
        self._most, self._few = most, min(most, _FIRST)
        self.finder = Tool(self._find, FIND_TOOLS, safe=True)

    def _find(self, need: str) -> dict[str, str]:
        """There are more tools than are listed. If none fits, say what you need to do, to be given others."""
        return {spec.name: spec.description[:100] for spec in self._shortlist.pick(need, self._few)}

    def narrow(self, state: State, request: AskModel) -> Doing[AskModel]:
        """Offer the tools that suit the question, then those that the run has found or used.

        The list only grows, and at its end, so a prompt cache serves all but the next request after a find.
        """
        given = {spec.name: spec for spec in request.tools}
        if len(given.keys() & self._specs.keys()) <= self._most:
            return request
        if not state.offered:
            texts = [state.run.question, *[m.text for m in state.run.history if m.role == "user"][-1:]]
            for text in texts:
                picked = yield from state.aside("shortlist", self._shortlist.pick, text, self._few)
                state.offered.update(dict.fromkeys(spec.name for spec in picked))
        for step in state.steps:
            if step.kind == "tool" and step.result and not step.result.failed:  # type: ignore[union-attr]
                name, text = step.request.name, step.result.text  # type: ignore[union-attr]
                state.offered.update(dict.fromkeys(json.loads(text) if name == FIND_TOOLS else [name]))
        others = [spec for name, spec in given.items() if name not in self._specs]
        few = [given[name] for name in state.offered if name in given and name in self._specs]
        return replace(request, tools=[*others, self.finder.spec, *few])
