"""Checks on tiny random models. They run in a worker process, since torch must stay apart from FAISS."""

import contextlib
import random

import llguidance
import torch
import transformers

from agentkit.errors import DeadlineError
from agentkit.models.local import attention, decoding, int8

SIZES = {"vocab_size": 262, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.1}
SIZES |= {"eos_token_id": 1, "bos_token_id": 1, "pad_token_id": 1}
KINDS = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": 24},
    "gemma3_text": {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def run(request, _check):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    name, kind = request
    config = transformers.AutoConfig.for_model(kind, **SIZES, **KINDS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    with torch.inference_mode():
        return globals()[name](model)


def letters(count, seed):
    return random.Random(seed).choices(b"abcd", k=count)


def write(context, prompt, count=12, grammar="start: /[a-d]{500}/"):
    """Give the tokens written, and the number of the prompt's that were reused."""
    vocabulary = llguidance.LLTokenizer("byte")
    reused = context.start(prompt)
    try:
        matcher = llguidance.LLMatcher(vocabulary, grammar)
        return list(decoding.decode(context, matcher, vocabulary, prompt, count)), reused
    finally:
        context.finish()


def slowly(model, prompt, count=12):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(97 + int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1, 97:101].argmax()))
    return tokens[len(prompt) :]


def reuse(model):
    context, first = attention.open_context(model, 2**24), letters(300, 1)
    prompts = [first, first + letters(9, 2), letters(70, 3), first[:100] + letters(20, 4), first]
    results = [write(context, prompt) for prompt in prompts]
    return [
        [tokens == slowly(model, p), reused] for p, (tokens, reused) in zip(prompts, results, strict=True)
    ]


def bound(model):
    token = 2 * 2 * 2 * 16 * 4  # Layers, keys and values, heads, their size, bytes.
    context, first = attention.open_context(model, 100 * token), letters(300, 1)
    return [write(context, prompt)[1] for prompt in (first, [0] * 9, first, [0] * 200, first)]


def interruption(model):
    def stop(*_):
        raise DeadlineError

    context, prompt = attention.open_context(model, 2**24), letters(90, 1)
    for known in (0, 40):
        with model.model.layers[1].register_forward_pre_hook(stop), contextlib.suppress(DeadlineError):
            write(context, prompt)
        if write(context, prompt[: known + 40])[0] != slowly(model, prompt[: known + 40]):
            return False
    return write(context, prompt)[0] == slowly(model, prompt)


def loop(_model):
    class Stuck:
        def start(self, prompt): ...
        def finish(self): ...
        def logits(self, tokens, guess):
            return 3.0 * (torch.arange(262) == ord(","))

    return bytes(write(Stuck(), [0], 900, 'start: "[7" ",7"* "]"')[0]).decode()


def rounding(model):
    if not int8.is_supported():
        return None
    for layer in model.model.layers:  # Trained models have a few channels that dwarf the rest.
        layer.input_layernorm.weight[3] = 100
        for projection in (layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj):
            projection.weight[:, 3] /= 100
    tokens = torch.tensor([letters(50, 1)])
    exact = model(tokens).logits
    int8.quantize(model, letters(50, 2))
    return float((model(tokens).logits - exact).norm() / exact.norm())
