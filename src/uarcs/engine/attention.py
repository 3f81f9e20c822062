"""Attention over the shared cache, hooked into transformers' own model code."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AttentionInterface

IMPLEMENTATION = "uarcs"
NO_WINDOW = 2**30


class Layout(NamedTuple):
    """Where the context of each row of a packed batch lies. The rows of one sequence are adjacent."""

    slots: NDArray[np.int32]
    """The cache slot of every position of every sequence, one sequence after another."""
    row_starts: NDArray[np.int64]
    """Each row's sequence starts at this index of `slots`."""
    positions: NDArray[np.int64]


Rotation = tuple[Tensor, Tensor] | None
"""The cosines and sines by which queries and keys are still to be turned."""
Attend = Callable[[Tensor, Rotation, Tensor, Any, float, int], Tensor]


class PagedBatch(NamedTuple):
    cache: list[Tensor]
    """The cache is indexed by layer, head, slot, key or value, channel."""
    layout: Any
    """The layout has the form that `attend` takes."""
    attend: Attend


def attend(
    heads: Tensor, rotation: Rotation, cache: Tensor, layout: Layout, scale: float, window: int
) -> Tensor:
    """Store the rows' keys and values, then attend. Any device.

    `heads` is indexed by row, head, channel: the queries' heads, then the keys', then the values'.
    """
    turned, value = heads[:, : -len(cache)], heads[:, -len(cache) :]
    if rotation:
        cos, sin = (each[0, :, None] for each in rotation)
        low, high = turned.chunk(2, -1)
        turned = turned * cos + torch.cat((-high, low), -1) * sin
    query, key = turned[:, : -len(cache)], turned[:, -len(cache) :]
    slots = torch.from_numpy(layout.slots).to(cache.device, torch.long)
    written = slots[torch.from_numpy(layout.row_starts + layout.positions).to(cache.device)]
    cache[:, written] = torch.stack((key, value), dim=2).transpose(0, 1).to(cache.dtype)
    out = query.new_empty(query.shape)
    for start, first, count in zip(
        *np.unique(layout.row_starts, return_index=True, return_counts=True), strict=True
    ):
        rows = slice(first, first + count)
        lowest, end = max(0, layout.positions[first] - window + 1), layout.positions[rows][-1] + 1
        context = cache[None, :, slots[start + lowest : start + end]].to(query.dtype)
        mask = None
        if count > 1:
            distance = torch.from_numpy(layout.positions[rows, None] - np.arange(lowest, end)).to(
                cache.device
            )
            mask = (distance >= 0) & (distance < window)
        mixed = nn.functional.scaled_dot_product_attention(
            query[None, rows].transpose(1, 2),
            context[..., 0, :],
            context[..., 1, :],
            attn_mask=mask,
            scale=scale,
            enable_gqa=True,
        )
        out[rows] = mixed[0].transpose(0, 1)
    return out


def _hook(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    paged_batch: PagedBatch,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    heads = torch.cat([tensor[0].transpose(0, 1) for tensor in (query, key, value)], 1).contiguous()
    cache, layout, attend = paged_batch
    mixed = attend(heads, None, cache[module.layer_idx], layout, scaling, sliding_window or NO_WINDOW)
    return mixed[None], None


AttentionInterface.register(IMPLEMENTATION, _hook)
