"""A request to the model: which tools it shows, making it fit, and sending it."""

from typing import Any

from agentkit.errors import ContextError, InputError, ModelError
from agentkit.loop.state import Doing, State
from agentkit.models.protocol import Delta, Reply
from agentkit.planners.prompting import asking_for
from agentkit.planners.protocol import AskModel
from agentkit.planners.routing import WHOLE
from agentkit.result import Step
from agentkit.runtime import tracing
from agentkit.runtime.flow import Flow
from agentkit.runtime.work import Work

_RETRIES = 2  # Smaller requests to try, after a model says that one is too long.


def ask(state: State, request: AskModel) -> Doing[Reply]:
    """Give the model's reply."""
    if state.agent.model is None:
        raise InputError('This planner needs a model. Give one, as in Agent("local", ...).')
    state.requests += 1
    state.asked = request
    step = Step("model", request, route=WHOLE)
    reply = yield from state.record(step, _fit_and_send(state, request, step))
    state.spend(reply.usage)
    return reply


def _fit_and_send(state: State, request: AskModel, step: Step) -> Doing[Reply]:
    router, catalogue = state.router, state.agent.catalogue
    if catalogue is not None:
        request = yield from catalogue.narrow(state, request)
    if request.output is not None and not getattr(state.agent.model, "structured", False):
        request = AskModel(asking_for(request.output, request.messages), request.tools)
    sent, retries = request, _RETRIES
    if not router.plainly_fits(request):
        sent, step.route = yield from state.aside("context", router.fit, request)
    while True:
        try:
            step.request = sent
            doing = _send(state, sent)
            if tracing.tracer is not None:
                doing = tracing.tracer.model(doing, state, state.agent.model, sent)
            return (yield from doing)
        except ContextError as error:
            if (retries := retries - 1) < 0:
                raise
            sent, step.route = yield from state.aside("context", router.refit, request, sent, error)


def _send(state: State, request: AskModel) -> Doing[Reply]:
    model, deadline = state.agent.model, state.deadline
    streams = state.deltas and hasattr(model, "stream")
    kind, method = (Flow, "stream") if streams else (Work, "complete")
    settings: dict[str, Any] = {"deadline": deadline.timeout}
    if request.output is not None:
        settings["output"] = request.output
    with state.timings.stage("model"):
        yield (work := kind.of(model, method, deadline, request.messages, request.tools, **settings))
    if not isinstance(reply := work.result(), Reply):
        raise ModelError(f"The model's {method} must end with a Reply, not {reply!r:.60}.")
    if state.deltas and not streams and reply.text:
        yield Delta(reply.text)
    return reply
