"""Check the kernels against torch, at one model's shape, before that model relies on them."""

from typing import Any

import numpy as np
import torch

from uarcs.engine import attention, sampling
from uarcs.engine.cuda import attention as kernels
from uarcs.engine.cuda import sampling as fused
from uarcs.engine.cuda.tasks import plan_tasks
from uarcs.engine.paged import head_size

_TOLERANCE = 0.03
"""Relative, and well above the rounding of bfloat16."""


def try_kernels(model: Any) -> None:
    config, generator = model.config, torch.Generator().manual_seed(0)
    queries, shared, size = config.num_attention_heads, config.num_key_value_heads, head_size(config)

    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator).to(model.device, model.dtype)

    def indices(values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int32, device=model.device)

    # Two forks of one prefix.
    slots = np.r_[0:90, 0:70, 90:100].astype(np.int32)
    layout = attention.Layout(slots, np.array([0, 90]), np.array([89, 79]))
    lanes = kernels.lanes_for(queries // shared, many_rows=False)
    table, parts = plan_tasks(layout, lanes // (queries // shared), 1)
    on_device = map(indices, (slots, table, [len(table)], layout.positions, [89, 99], parts))
    heads, cache = noise(2, queries + 2 * shared, size), noise(shared, 100, 2, size)
    angles, settings = noise(1, 2, size // 2).repeat(1, 1, 2), (size**-0.5, attention.NO_WINDOW)
    rotation = angles.cos(), angles.sin()
    expected = attention.attend(heads, rotation, cache.clone(), layout, *settings)
    device_layout = kernels.DeviceLayout._make((*on_device, lanes, 2))
    _compare("attention", kernels.attend(heads, rotation, cache, device_layout, *settings), expected)

    logits, choices = 4 * noise(2, config.vocab_size), [(0.0, 0.0, -1, 1.0), (0.5, 0.5, -1, 0.9)]
    drawn = fused.draw(logits, torch.tensor(choices, device=model.device), indices([0, 0]))
    for ours, theirs in zip(drawn.T, sampling.draw(logits.float(), choices), strict=True):
        _compare("sampling", ours, theirs)


def _compare(name: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    if not (ours.float() - theirs.float()).norm() <= _TOLERANCE * theirs.float().norm():
        raise ArithmeticError(f"{name} differs from torch's")
