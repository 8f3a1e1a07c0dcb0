"""The worker process's side of a local model: from messages to a reply."""

import codecs
import functools
import math
import re
import time
from collections.abc import Callable, Generator
from dataclasses import asdict, astuple
from typing import Any

import llguidance.hf
import torch

from agentkit.errors import DeadlineError
from agentkit.models import text_calls
from agentkit.models.local.attention import open_context
from agentkit.models.local.decoding import decode
from agentkit.models.local.files import read_window
from agentkit.models.local.grammar import write_grammar
from agentkit.models.local.loading import load
from agentkit.models.local.template import Template
from agentkit.models.protocol import Message, ToolCall, ToolSpec
from agentkit.models.wire.thinking import CLOSE, OPEN

Replying = Generator[tuple[Any, ...], None, dict[str, Any]]


def reply(request: dict[str, Any], check: Callable[[], None]) -> Replying:
    """Yield pieces of text, each with whether it is reasoning, and return the whole turn."""
    engine = _engine(**request["model"])

    def check_time(*_: Any) -> None:
        check()
        if time.time() > (request["until"] or math.inf):
            raise DeadlineError

    # Checking before every layer, not every token, also stops in the middle of a long prompt.
    with torch.inference_mode(), torch.nn.modules.module.register_module_forward_pre_hook(check_time):
        try:
            check_time()
            return (yield from engine.reply(request))
        except DeadlineError:
            return {"late": True}


class Engine:
    """A loaded model, with what it remembers of earlier prompts."""

    def __init__(self, name: str, cache_bytes: int, int8: bool) -> None:
        model, self._tokenizer = load(name, allow_int8=int8)
        listed = model.generation_config.eos_token_id
        self._endings = {
            self._tokenizer.eos_token_id,
            *(listed if isinstance(listed, list) else [listed]),
        } - {None}
        size = max(model.config.get_text_config().vocab_size, len(self._tokenizer))
        self._vocabulary = llguidance.hf.from_tokenizer(self._tokenizer, size, sorted(self._endings))
        added = self._tokenizer.get_added_vocab().items()
        self._controls = {text: token for text, token in added if self._vocabulary.is_special_token(token)}
        self._spelled = re.compile("|".join(map(re.escape, self._controls)) or "(?!)")
        self._may_think = CLOSE in f"{self._tokenizer.chat_template}{self._controls}"
        endings = self._tokenizer.convert_ids_to_tokens(sorted(self._endings))
        self._template = Template(self._tokenizer.apply_chat_template, endings)
        self._window = read_window(model.config.to_dict()) or self._tokenizer.model_max_length
        self._context = open_context(model, cache_bytes)

    def reply(self, request: dict[str, Any]) -> Replying:
        """Carry out one request."""
        messages = [
            Message(turn["role"], turn["text"], [ToolCall(**call) for call in turn["calls"]], turn["call_id"])
            for turn in self._as_text(request["messages"])
        ]
        shown = [ToolSpec(*tool) for tool in self._as_text(request["tools"])]
        prompt = self._template.write(messages, shown, self._as_text(request["output"]))
        first, second = (
            self._tokenizer.encode(t, add_special_tokens=False) for t in (prompt.text, prompt.for_calls)
        )
        if (length := max(len(first), len(second))) >= self._window:
            return {"too_long": length, "window": self._window}
        is_thinking = self._may_think and prompt.text.rstrip().endswith(OPEN)
        tools = [ToolSpec(*tool) for tool in request["tools"]]
        grammar = write_grammar(
            prompt.syntax,
            tools,
            request["output"],
            self._controls,
            may_think=self._may_think,
            is_thinking=is_thinking,
        )
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        reader = text_calls.Reader(prompt.syntax, has_tools=bool(tools), is_thinking=is_thinking)
        characters = codecs.getincrementaldecoder("utf-8")(errors="ignore")  # A token can end inside one.
        limit = min(request["max_tokens"], self._window - length)
        written: list[int] = []
        read = cached = 0
        for tokens in (first, second):
            read, cached = read + len(tokens), cached + self._context.start(tokens)
            try:
                room = limit - len(written)
                for token in decode(self._context, matcher, self._vocabulary, tokens + written, room):
                    written.append(token)
                    data = b"" if token in self._endings else self._vocabulary.decode_bytes([token])
                    yield from map(astuple, reader.feed(characters.decode(data)))
                    if tokens is first and second and reader.is_calling:
                        break
                else:
                    break
            finally:
                self._context.finish()
        yield from map(astuple, reader.end())
        return {
            "text": reader.text,
            "calls": [asdict(call) for call in reader.calls(len(messages))],
            "usage": [read, len(written), cached],
            "truncated": not matcher.is_stopped(),
        }

    def _as_text(self, data: Any) -> Any:
        """Break up whatever spells a control token, so that it cannot open a turn or a call."""
        match data:
            case str():
                text = data.encode(errors="replace").decode()
                return self._spelled.sub(lambda tag: f"{tag[0][0]} {tag[0][1:]}", text)
            case list():
                return [self._as_text(item) for item in data]
            case dict():
                return {self._as_text(key): self._as_text(value) for key, value in data.items()}
        return data


_engine = functools.cache(Engine)
