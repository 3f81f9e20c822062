"""Attention over the shared cache, hooked into transformers' own model code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AttentionInterface

IMPLEMENTATION = "uarcs"
_NO_WINDOW = 2**31


@dataclass(frozen=True)
class Layout:
    """Where the context of each row of a packed batch lies. The rows of one sequence are adjacent."""

    slots: NDArray[np.int64]
    """The cache slot of every position of every sequence, one sequence after another."""
    row_starts: NDArray[np.int64]
    """Per row: where its sequence starts in `slots`."""
    positions: NDArray[np.int64]


Attend = Callable[[Tensor, Tensor, Tensor, Tensor, Layout, float, int], Tensor]


@dataclass(frozen=True)
class PagedBatch:
    cache: Tensor
    """Indexed by layer, head, slot, key or value, channel."""
    layout: Layout
    attend: Attend


def attend(
    query: Tensor, key: Tensor, value: Tensor, cache: Tensor, layout: Layout, scale: float, window: int
) -> Tensor:
    """Store the rows' keys and values, then attend. Rows are indexed by row, head, channel. Any device."""
    slots = torch.from_numpy(layout.slots).to(cache.device)
    written = slots[torch.from_numpy(layout.row_starts + layout.positions).to(cache.device)]
    cache[:, written] = torch.stack((key, value), dim=2).transpose(0, 1).to(cache.dtype)
    out = torch.empty_like(query)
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
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    cache, window = paged_batch.cache[module.layer_idx], sliding_window or _NO_WINDOW
    return paged_batch.attend(query, key, value, cache, paged_batch.layout, scaling, window)[None], None


AttentionInterface.register(IMPLEMENTATION, _hook)
