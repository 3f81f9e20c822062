# mypy: disable-error-code="untyped-decorator"
"""`engine.sampling.draw` in Triton kernels, which read the logits once unless top-p cuts them."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from uarcs.engine import sampling

_BLOCK, _WIDE_BLOCK = 2048, 8192
_FIELDS = tl.constexpr(4)
"""Of a `Choice`."""
_DEEPEST, _HALVINGS = tl.constexpr(32.0), tl.constexpr(20)
"""The nucleus ends within so many nats of the peak, and the end is found to a millionth of that."""
_NOTHING = tl.constexpr(-1e30)
_LEAST_TEMPERATURE = tl.constexpr(sampling.LEAST_TEMPERATURE)
_LARGEST_SHARE = tl.constexpr(sampling.LARGEST_SHARE)


def draw(logits: Tensor, choices: Tensor, tokens: Tensor) -> Tensor:
    """Each row's token, entropy and logprob, as floats. The tokens are also written to `tokens`."""
    logits = logits.contiguous()
    rows, vocabulary = logits.shape
    blocks = triton.cdiv(vocabulary, _BLOCK)
    sums = logits.new_empty((rows, blocks, 4), dtype=torch.float32)
    out = logits.new_empty((rows, 3), dtype=torch.float32)
    floors = logits.new_empty(rows, dtype=torch.float32)
    _find_floor[(rows,)](logits, choices, floors, vocabulary, _WIDE_BLOCK, num_warps=16)
    _summarise[rows, blocks](logits, choices, floors, sums, vocabulary, _BLOCK)
    _choose[(rows,)](
        logits,
        choices,
        floors,
        sums,
        tokens,
        out,
        vocabulary,
        _BLOCK,
        blocks,
        max(triton.next_power_of_2(blocks), 32),
    )
    return out


@triton.jit
def _block_of(
    logits: tl.tensor, number: tl.tensor, vocabulary: tl.constexpr, block: tl.constexpr
) -> tl.tensor:
    token = number * block + tl.arange(0, block)
    row = logits + tl.program_id(0).to(tl.int64) * vocabulary
    return tl.load(row + token, token < vocabulary, float("-inf")).to(tl.float32)


@triton.jit
def _tempered(below_peak: tl.tensor, temperature: tl.tensor) -> tl.tensor:
    warm = tl.exp(below_peak / tl.maximum(temperature, _LEAST_TEMPERATURE))
    return tl.where(temperature > 0, warm, (below_peak == 0).to(tl.float32))


@triton.jit
def _mass_from(
    logits: tl.tensor,
    floor: tl.tensor,
    peak: tl.tensor,
    temperature: tl.tensor,
    vocabulary: tl.constexpr,
    block: tl.constexpr,
) -> tl.tensor:
    mass = tl.zeros((block,), tl.float32)
    for number in range(tl.cdiv(vocabulary, block)):
        values = _block_of(logits, number, vocabulary, block)
        mass += tl.where(values >= floor, _tempered(values - peak, temperature), 0.0)
    return tl.sum(mass, 0)


@triton.jit
def _find_floor(
    logits: tl.tensor, choices: tl.tensor, floors: tl.tensor, vocabulary: tl.constexpr, block: tl.constexpr
) -> None:
    """The least logit that top-p keeps. Bisection is quicker than sorting."""
    choice = choices + tl.program_id(0) * _FIELDS
    temperature, top_p = tl.load(choice), tl.load(choice + 3)
    low = tl.full((), float("-inf"), tl.float32)
    if (top_p < 1) & (temperature > 0):
        peaks = tl.full((block,), _NOTHING, tl.float32)
        for number in range(tl.cdiv(vocabulary, block)):
            peaks = tl.maximum(peaks, _block_of(logits, number, vocabulary, block))
        peak = tl.max(peaks, 0)
        wanted = top_p * _mass_from(logits, low, peak, temperature, vocabulary, block)
        low, high = peak, peak
        # The peak weighs 1, and is often enough.
        if wanted > 1:
            low = peak - _DEEPEST * temperature
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                enough = _mass_from(logits, middle, peak, temperature, vocabulary, block) >= wanted
                low, high = tl.where(enough, middle, low), tl.where(enough, high, middle)
    tl.store(floors + tl.program_id(0), low)


@triton.jit
def _summarise(
    logits: tl.tensor,
    choices: tl.tensor,
    floors: tl.tensor,
    sums: tl.tensor,
    vocabulary: tl.constexpr,
    block: tl.constexpr,
) -> None:
    values = _block_of(logits, tl.program_id(1), vocabulary, block)
    peak = tl.maximum(tl.max(values, 0), _NOTHING)
    weights = tl.exp(values - peak)
    at = sums + (tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)) * 4
    tl.store(at, peak)
    tl.store(at + 1, tl.sum(weights, 0))
    tl.store(at + 2, tl.sum(weights * tl.maximum(values - peak, _NOTHING), 0))
    tempered = _tempered(values - peak, tl.load(choices + tl.program_id(0) * _FIELDS))
    tl.store(at + 3, tl.sum(tl.where(values < tl.load(floors + tl.program_id(0)), 0.0, tempered), 0))


@triton.jit
def _invert(weights: tl.tensor, share: tl.tensor, count: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    # A parallel running sum can rise at an entry that weighs nothing.
    running, index = tl.where(weights > 0, tl.cumsum(weights, 0), 0.0), tl.arange(0, count)
    target = tl.minimum(tl.maximum(share, 0.0), _LARGEST_SHARE) * tl.max(running, 0)
    found = tl.min(tl.where(running > target, index, count - 1), 0)
    past = tl.sum(tl.where(index == found, running - target, 0.0), 0)
    return found, 1 - past / tl.sum(tl.where(index == found, weights, 0.0), 0)


@triton.jit
def _choose(
    logits: tl.tensor,
    choices: tl.tensor,
    floors: tl.tensor,
    sums: tl.tensor,
    tokens: tl.tensor,
    out: tl.tensor,
    vocabulary: tl.constexpr,
    block: tl.constexpr,
    blocks: tl.constexpr,
    width: tl.constexpr,
) -> None:
    row, number = tl.program_id(0), tl.arange(0, width)
    choice = choices + row * _FIELDS
    temperature, given = tl.load(choice), tl.load(choice + 2).to(tl.int32)
    at, real = sums + (row * blocks + number) * 4, number < blocks
    peaks = tl.load(at, real, _NOTHING)
    peak = tl.max(peaks, 0)
    fade, weights = tl.exp(peaks - peak), tl.load(at + 1, real, 0.0)
    total = tl.sum(fade * weights, 0)
    mean = tl.sum(fade * tl.load(at + 2, real, 0.0) + (fade * weights) * (peaks - peak), 0) / total
    share = tl.where(temperature > 0, tl.load(choice + 1), 0.0)
    found, within = _invert(tl.load(at + 3, real, 0.0) * _tempered(peaks - peak, temperature), share, width)
    values = _block_of(logits, found, vocabulary, block)
    inside = tl.where(values < tl.load(floors + row), 0.0, _tempered(values - peak, temperature))
    offset, _ = _invert(inside, within, block)
    # Logits that are not numbers must still give a token that the next step can look up.
    token = tl.minimum(tl.where(given < 0, found * block + offset, given), vocabulary - 1)
    logit = tl.load(logits + row.to(tl.int64) * vocabulary + token).to(tl.float32)
    tl.store(tokens + row, token)
    tl.store(out + row * 3, token.to(tl.float32))
    tl.store(out + row * 3 + 1, tl.log(total) - mean)
    tl.store(out + row * 3 + 2, tl.maximum(logit - peak - tl.log(total), _NOTHING))
