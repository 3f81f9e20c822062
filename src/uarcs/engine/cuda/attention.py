# mypy: disable-error-code="untyped-decorator"
"""Attention over the slot table in three Triton kernels: store, run the tasks, merge their parts."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from uarcs.engine.attention import Rotation

_PROGRAMS = 1024
"""About as many as a large GPU runs at once. Each takes its share of however many tasks there are."""
_BLOCK_BYTES = 16384
_NOTHING = tl.constexpr(-1e30)


class DeviceLayout(NamedTuple):
    """What changes from step to step lies in tensors, so that a captured graph can be replayed."""

    slots: Tensor
    tasks: Tensor
    task_count: Tensor
    positions: Tensor
    written: Tensor
    """Each row writes to this slot, which is -1 for a row that only pads the batch."""
    parts: Tensor
    lanes: int
    """Queries in a task's matrix products."""
    most_parts: int


def lanes_for(group: int, many_rows: bool) -> int:
    """Wide products pay for prompts and for grouped queries. Otherwise most lanes would be empty."""
    return max(64 if many_rows or group > 1 else 16, 1 << (group - 1).bit_length())


def attend(
    heads: Tensor, rotation: Rotation, cache: Tensor, layout: DeviceLayout, scale: float, window: int
) -> Tensor:
    heads = heads.contiguous()
    (rows, total, size), (shared, slots) = heads.shape, cache.shape[:2]
    queries, width = total - 2 * shared, max(triton.next_power_of_2(size), 16)
    shape = {"queries": queries, "shared": shared, "size": size, "width": width}
    cos, sin = (each.contiguous() for each in rotation) if rotation else (heads, heads)
    members = triton.next_power_of_2(queries // shared + 1)
    _store[rows, shared](
        heads, cos, sin, cache, layout.written, slots, bool(rotation), members, **shape, num_warps=1
    )
    mixes = heads.new_empty((rows, queries, layout.most_parts, size), dtype=torch.float32)
    totals = heads.new_empty((rows, queries, layout.most_parts), dtype=torch.float32)
    block = max(min(_BLOCK_BYTES // (width * cache.element_size()), 64), 16)
    _run_tasks[min(rows * layout.most_parts, triton.cdiv(_PROGRAMS, shared)), shared](
        *(heads, cache, layout.slots, layout.tasks, layout.task_count, layout.positions, mixes, totals),
        *(slots, scale, window, layout.lanes, block, layout.most_parts),
        **shape,
        num_stages=2,
    )
    out = heads.new_empty((rows, queries, size))
    _merge[rows, queries](
        mixes, totals, layout.parts, out, layout.most_parts, queries, size, width, num_warps=1
    )
    return out


@triton.jit
def _store(
    heads: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    cache: tl.tensor,
    written: tl.tensor,
    slot_count: int,
    turns: tl.constexpr,
    members: tl.constexpr,
    queries: tl.constexpr,
    shared: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Turn one key and the queries that read it, in place, and put the key and its value in the cache."""
    row, head = tl.program_id(0), tl.program_id(1)
    group: tl.constexpr = queries // shared
    half: tl.constexpr = size // 2
    own = heads + row * ((queries + 2 * shared) * size)
    member, channel = tl.arange(0, members)[:, None], tl.arange(0, width // 2)[None, :]
    at = own + tl.where(member < group, head * group + member, queries + head) * size + channel
    real = (member <= group) & (channel < half)
    low, high = tl.load(at, real, 0.0), tl.load(at + half, real, 0.0)
    if turns:
        cosine = tl.load(cos + row * size + channel, channel < half, 0.0).to(tl.float32)
        sine = tl.load(sin + row * size + channel, channel < half, 0.0).to(tl.float32)
        first, second = low.to(tl.float32), high.to(tl.float32)
        low = (first * cosine - second * sine).to(heads.dtype.element_ty)
        high = (second * cosine + first * sine).to(heads.dtype.element_ty)
        tl.store(at, low, real & (member < group))
        tl.store(at + half, high, real & (member < group))
    slot = tl.load(written + row)
    if slot >= 0:
        entry = cache + (head.to(tl.int64) * slot_count + slot) * (2 * size)
        tl.store(entry + channel + 0 * member, low, real & (member == group))
        tl.store(entry + half + channel + 0 * member, high, real & (member == group))
        whole = tl.arange(0, width)
        value = tl.load(own + (queries + shared + head) * size + whole, whole < size, 0.0)
        tl.store(entry + size + whole, value, whole < size)


@triton.jit
def _run_tasks(
    heads: tl.tensor,
    cache: tl.tensor,
    slots: tl.tensor,
    tasks: tl.tensor,
    task_count: tl.tensor,
    positions: tl.tensor,
    mixes: tl.tensor,
    totals: tl.tensor,
    slot_count: int,
    scale: float,
    window: int,
    lanes: tl.constexpr,
    block: tl.constexpr,
    most_parts: tl.constexpr,
    queries: tl.constexpr,
    shared: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """For each query of a task: its mix of the values, and the log of its weights' total."""
    group: tl.constexpr = queries // shared
    lane, channel = tl.arange(0, lanes), tl.arange(0, width)[None, :]
    head = tl.program_id(1) * group + lane % group
    entries = cache + tl.program_id(1).to(tl.int64) * slot_count * (2 * size)
    for number in range(tl.program_id(0), tl.load(task_count), tl.num_programs(0)):
        task = tasks + number * 6
        row, used = tl.load(task) + lane // group, lane // group < tl.load(task + 1)
        table, begin, end = slots + tl.load(task + 2), tl.load(task + 3), tl.load(task + 4)
        position = tl.load(positions + row, used, end - 1)
        real = used[:, None] & (channel < size)
        query = tl.load(heads + (row * (queries + 2 * shared) + head)[:, None] * size + channel, real, 0.0)
        peak, total = tl.full((lanes,), _NOTHING, tl.float32), tl.zeros((lanes,), tl.float32)
        mix = tl.zeros((lanes, width), tl.float32)
        for first in range(tl.maximum(begin, tl.min(position, 0) - window + 1), end, block):
            seen = first + tl.arange(0, block)
            slot = tl.load(table + seen, seen < end, 0).to(tl.int64)
            at, stored = (
                entries + slot[:, None] * (2 * size) + channel,
                (seen < end)[:, None] & (channel < size),
            )
            scores = tl.dot(query, tl.trans(tl.load(at, stored, 0.0)), input_precision="ieee") * scale
            distance = position[:, None] - seen[None, :]
            visible = (seen < end)[None, :] & (distance >= 0) & (distance < window)
            scores = tl.where(visible, scores, float("-inf"))
            higher = tl.maximum(peak, tl.max(scores, 1))
            weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
            values = tl.load(at + size, stored, 0.0)
            mix = tl.dot(weights.to(values.dtype), values, mix * fade[:, None], input_precision="ieee")
            peak, total = higher, total * fade + tl.sum(weights, 1)
        part = (row * queries + head) * most_parts + tl.load(task + 5)
        # The heaviest weight is 1, so this changes only the total of a query that saw nothing.
        total = tl.maximum(total, 0.5)
        tl.store(mixes + part[:, None] * size + channel, mix / total[:, None], real)
        tl.store(totals + part, peak + tl.log(total), used)


@triton.jit
def _merge(
    mixes: tl.tensor,
    totals: tl.tensor,
    parts: tl.tensor,
    out: tl.tensor,
    most_parts: tl.constexpr,
    queries: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    query = tl.program_id(0) * queries + tl.program_id(1)
    part, channel = query * most_parts + tl.arange(0, most_parts), tl.arange(0, width)
    used = tl.arange(0, most_parts) < tl.load(parts + tl.program_id(0))
    total = tl.load(totals + part, used, _NOTHING)
    weights = tl.exp(total - tl.max(total, 0))
    mix = tl.load(
        mixes + part[:, None] * size + channel[None, :], used[:, None] & (channel < size)[None, :], 0.0
    )
    merged = tl.sum(mix * weights[:, None], 0) / tl.sum(weights, 0)
    tl.store(out + query * size + channel, merged.to(out.dtype.element_ty), channel < size)
