"""Replace a model's linear layers with 8-bit ones."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn

from uarcs.core.cache import Cache
from uarcs.engine.cpu import product
from uarcs.engine.cpu.quantise import GROUP, Quantised, quantise
from uarcs.engine.cpu.tile import PANEL

_OUTPUTS_AT_ONCE = 8 * PANEL
_LAYOUT_VERSION = 1
"""Part of a cached file's name. It changes with the rotation, the limits or the packing."""
_MOST_CACHED_BYTES = 16 * 2**30


class LastInput:
    """Query, key and value layers read one tensor in turn, as do gate and up; it is quantised once."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, Quantised] | None = None

    def quantised(self, inputs: Tensor) -> Quantised:
        if self._last is None or self._last[0] is not inputs:
            self._last = inputs, quantise(inputs.contiguous().numpy().reshape(-1, inputs.shape[-1]))
        return self._last[1]


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, weights: product.Packed, last_input: LastInput) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self._bias = None if layer.bias is None else layer.bias.detach().float()
        self._weights = weights
        self._last_input = last_input

    def forward(self, inputs: Tensor) -> Tensor:
        padded = product.multiply(self._last_input.quantised(inputs), self._weights)
        outputs = torch.from_numpy(
            padded[:, : self.out_features].reshape(*inputs.shape[:-1], self.out_features)
        )
        return outputs if self._bias is None else outputs + self._bias


def quantise_linears(model: nn.Module, cache_key: str | None = None) -> None:
    """With a key that names these weights, the result is kept on disk for the next start."""
    layers = {
        name: layer
        for name, layer in model.named_modules()
        if type(layer) is nn.Linear and layer.in_features % GROUP == 0
    }
    shapes = [(layer.out_features, layer.in_features) for layer in layers.values()]
    cache, file_name = Cache("weights", _MOST_CACHED_BYTES), f"{cache_key}-{_LAYOUT_VERSION}.int8"
    size, memory = product.bytes_needed(shapes), None
    if cache_key:
        with suppress(OSError, ValueError):
            memory = np.asarray(np.memmap(cache.folder / file_name, np.uint8, "r", shape=size))
    if memory is None:
        memory = torch.zeros(size, dtype=torch.uint8).numpy()
        for layer, packed in zip(layers.values(), product.lay_out(memory, shapes), strict=True):
            _pack(layer.weight.detach(), packed)
        if cache_key:
            cache.save(file_name, memory.tofile)
        memory.flags.writeable = False
    last_input = LastInput()
    for (name, layer), packed in zip(layers.items(), product.lay_out(memory, shapes), strict=True):
        model.set_submodule(name, Int8Linear(layer, packed, last_input))


def _pack(weight: Tensor, into: product.Packed) -> None:
    floats = torch.empty(_OUTPUTS_AT_ONCE, weight.shape[1])
    for index, part in enumerate(torch.split(weight, _OUTPUTS_AT_ONCE)):
        rows = floats[: len(part)].copy_(part).numpy()
        product.pack(quantise(rows, weights=True), into, index * _OUTPUTS_AT_ONCE)
