"""A request to the model: which tools it shows, making it fit, and sending it."""

from typing import Any

from agentkit.errors import ContextError, InputError, ModelError
from agentkit.loop.state import Doing, OverBudget, State
from agentkit.models.names import name_of
from agentkit.models.protocol import Delta, Reply
from agentkit.planners.prompting import asking_for
from agentkit.planners.protocol import AskModel
from agentkit.planners.routing import WHOLE
from agentkit.result import Step
from agentkit.runtime import meters, tracing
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
    try:
        reply = yield from state.record(step, _fit_and_send(state, request, step))
    except OverBudget:
        state.steps.pop()  # Nothing was sent.
        raise
    if state.purse and not step.seconds:  # It came from the journal.
        state.purse.recall(reply.usage, reply.model or state.model)
    state.spend(reply.usage)
    return reply


def _fit_and_send(state: State, request: AskModel, step: Step) -> Doing[Reply]:
    if (catalogue := state.agent.catalogue) is not None:
        request = yield from catalogue.narrow(state, request)
    router, retries, prompt = state.router, _RETRIES, 0
    whole = sent = _worded(state, request)
    if not router.plainly_fits(whole):
        sent, step.route = yield from state.aside("context", router.fit, whole)
    while True:
        if state.purse:
            prompt = yield from state.aside("context", router.measure, sent)
            if cheaper := state.purse.cheaper(prompt, state.model):
                state.model = cheaper
                router.use(cheaper)
                whole = _worded(state, request)
                sent, step.route = yield from state.aside("context", router.fit, whole)
                continue
        try:
            step.request, doing = sent, _send(state, sent)
            if tracing.tracer is not None:
                doing = tracing.tracer.model(doing, state, state.model, sent)
            return (yield from state.purse.paying(doing, prompt, state.model) if state.purse else doing)
        except ContextError as error:
            if (retries := retries - 1) < 0:
                raise
            sent, step.route = yield from state.aside("context", router.refit, whole, sent, error)


def _worded(state: State, request: AskModel) -> AskModel:
    """Ask for an output's shape in words, if the model cannot be held to it."""
    if request.output is None or getattr(state.model, "structured", False):
        return request
    return AskModel(asking_for(request.output, request.messages), request.tools)


def _send(state: State, request: AskModel) -> Doing[Reply]:
    model, deadline = state.model, state.deadline
    streams = state.deltas and hasattr(model, "stream")
    kind, method = (Flow, "stream") if streams else (Work, "complete")
    settings: dict[str, Any] = {"deadline": deadline.timeout}
    if request.output is not None:
        settings["output"] = request.output
    with state.timings.stage("model"):
        yield (work := kind.of(model, method, deadline, request.messages, request.tools, **settings))
    if not isinstance(reply := work.result(), Reply):
        raise ModelError(f"The model's {method} must end with a Reply, not {reply!r:.60}.")
    if (used := reply.usage).input_tokens or used.output_tokens:
        name = reply.model or name_of(model)
        meters.count("tokens", name, "input", amount=used.input_tokens)
        meters.count("tokens", name, "output", amount=used.output_tokens)
        meters.count("tokens", name, "cached", amount=used.cached_tokens)
    if state.deltas and not streams and reply.text:
        yield Delta(reply.text)
    return reply
