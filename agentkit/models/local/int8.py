"""Linear layers in 8-bit integers, for CPUs with VNNI.

Weights have a scale for each output and inputs one for each token, so a token's result does not depend
on the tokens beside it. A few input channels are far larger than the rest, and would take all 8 bits.
So each channel trades scale with its weights (SmoothQuant: Xiao et al., 2023), and then blocks of
channels are mixed by a Hadamard rotation (QuaRot: Ashkboos et al., 2024). Neither changes the product.
"""

import math
from typing import Any

import torch
from scipy.linalg import hadamard

_BLOCK = 32  # On SmolLM2-1.7B, 16 leaves 30% more error than 64, which takes three times as long.
_ROWS = 64  # Weights are converted this many rows at a time, which stay in the CPU's cache.


def is_supported() -> bool:
    """Without VNNI, sums of 8-bit products saturate."""
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_vnni") or features.get("avx_vnni"))


def quantize(model: Any, sample: list[int]) -> None:
    """Convert `model` in place. The tokens of `sample` show which channels are large."""
    linear = sum(layer.weight.numel() for layer in model.modules() if type(layer) is torch.nn.Linear)
    if linear < model.num_parameters() / 2:
        return  # A mixture of experts keeps its weights elsewhere, and they would double as float32.
    sizes: dict[Any, Any] = {}

    def measure(layer: Any, inputs: tuple[Any, ...]) -> None:
        if type(layer) is torch.nn.Linear:
            sizes[layer] = inputs[0].reshape(-1, layer.in_features).float().square().mean(0).sqrt()

    with torch.nn.modules.module.register_module_forward_pre_hook(measure):
        model(torch.tensor([sample]), use_cache=False)
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if child in sizes:
                setattr(parent, name, _Linear(child, sizes.pop(child)))
    model.float()  # Attention over one new token is several times quicker in float32 than in bfloat16.


class _Linear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any, sizes: Any) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self.weight = torch.empty(0)  # Models ask it for their type and device.
        self.bias = layer.bias
        block = math.gcd(layer.in_features, _BLOCK)
        self._rotation = torch.tensor(hadamard(block) / math.sqrt(block), dtype=torch.float32)
        trade = (sizes / sizes.median().clamp(min=1e-12)).clamp(min=0.25).sqrt()
        self._shrink = 1 / trade
        whole, self._scales = (
            torch.empty(layer.weight.shape, dtype=torch.int8),
            torch.empty(len(layer.weight)),
        )
        for start in range(0, len(whole), _ROWS):
            rows = slice(start, start + _ROWS)
            scaled, scales = self._fit(layer.weight[rows].float() * trade)
            whole[rows], self._scales[rows] = scaled.round_(), scales[:, 0]
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self._zero = torch.zeros(1, dtype=torch.long)

    def forward(self, inputs: Any) -> Any:
        scaled, scales = self._fit(inputs.reshape(-1, self.in_features) * self._shrink)
        unsigned = scaled.add_(128.5).to(torch.uint8)  # Signed inputs take a path 500 times slower.
        weights = self._packed, self._scales, self._zero
        as_it_is: Any = None, 1.0, 0, torch.float32, "none", [], ""  # No bias, rescaling or activation.
        product = torch.ops.onednn.qlinear_pointwise(unsigned, 1.0, 128, *weights, *as_it_is)
        product = product.mul_(scales).view(*inputs.shape[:-1], self.out_features)
        return product if self.bias is None else product.add_(self.bias)

    def _fit(self, rows: Any) -> tuple[Any, Any]:
        """Rotate rows and scale each to ±127. Give them and their scales."""
        rotated = (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
        scales = rotated.abs().amax(1, keepdim=True).clamp_(min=1e-12).div_(127)
        return rotated.div_(scales), scales
