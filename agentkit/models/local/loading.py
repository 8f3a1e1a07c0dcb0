"""Reading a model's weights, and putting them where they run fastest."""

from pathlib import Path
from typing import Any

import torch
import transformers

from agentkit.errors import ModelError
from agentkit.models.local import int8
from agentkit.models.local.files import cannot_load

_SAMPLE = Path(__file__).parent.parent / "prompts" / "sample.txt"


def load(name: str, *, allow_int8: bool) -> tuple[Any, Any]:
    """Give a model and its tokenizer. One that is already on this machine needs no network."""
    transformers.logging.set_verbosity_error()
    try:
        try:
            model, tokenizer = _read(name, download=False)
        except (OSError, ValueError):
            model, tokenizer = _read(name, download=True)
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error
    if not tokenizer.chat_template:
        raise ModelError(f"{name} has no chat template. Choose an instruction-tuned model.")
    model.requires_grad_(False)
    if torch.cuda.is_available():
        model.to("cuda")
    elif allow_int8 and int8.is_supported():
        chat = [{"role": "user", "content": _SAMPLE.read_text(encoding="utf-8")}]
        int8.quantize(
            model, tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        )
    return model, tokenizer


def _read(name: str, *, download: bool) -> tuple[Any, Any]:
    (transformers.logging.enable_progress_bar if download else transformers.logging.disable_progress_bar)()
    options = {"local_files_only": not download, "trust_remote_code": False}
    # Other weight formats are pickles.
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, **options)
    return model, transformers.AutoTokenizer.from_pretrained(name, **options)
