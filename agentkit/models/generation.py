"""Greedy generation under a grammar. Only the worker process imports this."""

import functools
from collections.abc import Callable
from typing import Any

import llguidance.hf
import torch
import transformers

from agentkit.errors import ModelError


def generate(request: dict[str, Any], check: Callable[[], None]) -> dict[str, Any]:
    """Continue `chat` for up to `max_tokens`, within the Lark `grammar` if there is one."""
    name = request["model"]
    model, tokenizer, vocabulary = _load(name)
    prompt = _encode(tokenizer, request["chat"])
    window = getattr(model.config.get_text_config(), "max_position_embeddings", tokenizer.model_max_length)
    if len(prompt) >= window:
        raise ModelError(
            f"The prompt has {len(prompt)} tokens, but {name} reads at most {window}. "
            "Shorten the question or the tools' output, or offer fewer tools."
        )
    limit = min(request["max_tokens"], window - len(prompt))
    tokens = torch.tensor([prompt], device=model.device)
    # Checking before every layer, not every token, also stops in the middle of a long prompt.
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: check()):
        written = model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=limit,
            do_sample=False,
            eos_token_id=_endings(model, tokenizer),
            logits_processor=[_enforcer(vocabulary, request["grammar"], len(prompt))]
            if request["grammar"]
            else [],
        )[0, len(prompt) :].tolist()
    return {
        "text": tokenizer.decode(written, skip_special_tokens=True),
        "tokens": [len(prompt), len(written)],
        "truncated": written[-1] not in _endings(model, tokenizer),
    }


def _enforcer(vocabulary: Any, grammar: str, prompt_length: int) -> Callable[[Any, Any], Any]:
    """Make a logits processor that rules out every token that would leave the grammar."""
    matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)

    def enforce(tokens: Any, logits: Any) -> Any:
        if tokens.shape[1] > prompt_length:
            matcher.consume_token(int(tokens[0, -1]))
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        if matcher.is_error():
            raise ModelError(
                f"Simplify the tools' parameters. They cannot be enforced: {matcher.get_error():.300}"
            )
        return logits.masked_fill(allowed[: logits.shape[1]].to(logits.device) == 0, -torch.inf)

    return enforce


def _encode(tokenizer: Any, chat: list[dict[str, str]]) -> list[int]:
    """Give the prompt's tokens. Text that spells a control token stays text, so it cannot open a turn."""
    controls = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    for turn in chat:
        turn["content"] = turn["content"].encode(errors="replace").decode()
        for control in controls:
            turn["content"] = turn["content"].replace(control, f"{control[0]} {control[1:]}")
    return list(tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False))


@functools.cache
def _load(name: str) -> tuple[Any, Any, Any]:
    transformers.logging.set_verbosity_error()
    try:
        try:
            model, tokenizer = _read(name, download=False)
        except (OSError, ValueError):
            model, tokenizer = _read(name, download=True)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"Cannot load the model {name!r}: {cause} Check the id and the network, or give a folder."
        ) from error
    if not tokenizer.chat_template:
        raise ModelError(f"{name} has no chat template. Choose an instruction-tuned model.")
    size = model.config.get_text_config().vocab_size
    vocabulary = llguidance.hf.from_tokenizer(tokenizer, size, _endings(model, tokenizer))
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), tokenizer, vocabulary


def _read(name: str, *, download: bool) -> tuple[Any, Any]:
    (transformers.logging.enable_progress_bar if download else transformers.logging.disable_progress_bar)()
    options = {"local_files_only": not download, "trust_remote_code": False}
    # Other weight formats are pickles.
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, **options)
    return model, transformers.AutoTokenizer.from_pretrained(name, **options)


def _endings(model: Any, tokenizer: Any) -> list[int]:
    listed = model.generation_config.eos_token_id
    return sorted({tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None})
