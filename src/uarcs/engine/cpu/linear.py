"""Replace a model's linear layers with 8-bit ones."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uarcs.engine.cpu import product
from uarcs.engine.cpu.quantise import GROUP, NO_NORM, quantise, random_signs
from uarcs.engine.cpu.tile import PANEL
from uarcs.engine.layers import Projection
from uarcs.storage.cache import Cache

_OUTPUTS_AT_ONCE = 8 * PANEL
_LAYOUT_VERSION = 3
"""Part of a cached file's name. It changes with the rotation, the limits or the packing."""
_MOST_CACHED_BYTES = 16 * 2**30
_CHECKSUM_BYTES, _WORDS_IN_A_BLOCK = 32, 512


class Int8Projection(nn.Module):
    def __init__(self, layer: Projection, weights: product.Packed) -> None:
        super().__init__()
        self._outputs, width = _shape(layer)
        bias, signs, epsilon = layer.joined("bias"), random_signs(width), NO_NORM
        if layer.norm is not None:
            signs, epsilon = signs * layer.norm.weight.detach().float().numpy(), layer.norm.variance_epsilon
        self._bias = None if bias is None else bias.detach().float()
        self.constants = (signs, float(epsilon), *weights)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = np.ascontiguousarray(inputs.numpy())
        padded = product.project(rows.reshape(-1, rows.shape[-1]), *self.constants)
        outputs = torch.from_numpy(padded[:, : self._outputs].reshape(*rows.shape[:-1], self._outputs))
        return outputs if self._bias is None else outputs + self._bias


def quantise_linears(model: nn.Module, cache_key: str | None = None) -> None:
    """With a key that names these weights, the result is kept on disk for the next start."""
    layers = {name: layer for name, layer in _projections(model) if _shape(layer)[1] % GROUP == 0}
    shapes = list(map(_shape, layers.values()))
    cache, file_name = Cache("weights", _MOST_CACHED_BYTES), f"{cache_key}-{_LAYOUT_VERSION}-{PANEL}.int8"
    size, memory = product.bytes_needed(shapes), None
    if cache_key:
        with suppress(OSError, ValueError):
            memory = np.asarray(
                np.memmap(cache.folder / file_name, np.uint8, "r", shape=size + _CHECKSUM_BYTES)
            )
    if memory is None or (memory[size:] != _checksum(memory[:size])).any():
        memory = torch.zeros(size + _CHECKSUM_BYTES, dtype=torch.uint8).numpy()
        for layer, packed in zip(layers.values(), product.lay_out(memory, shapes), strict=True):
            _pack(layer.joined("weight").detach(), packed)
        if cache_key:
            memory[size:] = _checksum(memory[:size])
            cache.save(file_name, memory.tofile)
        memory.flags.writeable = False
    for (name, layer), packed in zip(layers.items(), product.lay_out(memory, shapes), strict=True):
        model.set_submodule(name, Int8Projection(layer, packed))


def _checksum(memory: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Of the sums of blocks, which take no longer than reading the memory. A hash of it all takes seconds."""
    words = memory[: len(memory) // 8 * 8].view(np.uint64)
    sums = np.add.reduceat(words, np.arange(0, len(words), _WORDS_IN_A_BLOCK))
    return np.frombuffer(hashlib.sha256(sums).digest(), np.uint8)


def _projections(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, Projection]]:
    for name, child in module.named_children():
        if isinstance(child, Projection):
            yield prefix + name, child
        elif type(child) is nn.Linear:
            yield prefix + name, Projection(child)
        else:
            yield from _projections(child, f"{prefix}{name}.")


def _shape(layer: Projection) -> tuple[int, int]:
    return sum(part.out_features for part in layer.parts), layer.parts[0].in_features


def _pack(weight: Tensor, into: product.Packed) -> None:
    floats = torch.empty(_OUTPUTS_AT_ONCE, weight.shape[1])
    for index, part in enumerate(torch.split(weight, _OUTPUTS_AT_ONCE)):
        rows = floats[: len(part)].copy_(part).numpy()
        product.pack(quantise(rows, weights=True), into, index * _OUTPUTS_AT_ONCE)
