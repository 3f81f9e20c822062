"""Pick tokens, and measure the model's doubt, from a batch of logits."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor

_BLOCK = 256
_USUAL_NUCLEUS = 64
LEAST_TEMPERATURE = 1e-6
LARGEST_SHARE = 1 - 2**-22

Choice = tuple[float, float, int, float]
"""A row's temperature, random number, token and top-p. A negative token is still to be sampled."""


def uniform(key: bytes, position: int) -> float:
    """The random number in [0, 1) of one position of one stream, whatever else is in the batch."""
    digest = hashlib.blake2b(position.to_bytes(8, "little"), key=key, digest_size=3).digest()
    return int.from_bytes(digest, "little") / 2**24


def draw(logits: Tensor, choices: list[Choice]) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's token, entropy and logprob."""
    temperatures, uniforms, given, top_ps = map(list, zip(*choices, strict=True))
    tokens = torch.tensor(given, device=logits.device)
    tokens = tokens.where(tokens >= 0, pick(logits, temperatures, uniforms, top_ps))
    return tokens, *entropy_and_logprob(logits, tokens)


def pick(
    logits: Tensor, temperatures: list[float], uniforms: list[float], top_ps: Sequence[float] = ()
) -> Tensor:
    """Invert each row's distribution at its random number; at temperature 0, take the likeliest token."""
    warm = logits.new_tensor(temperatures).clamp_(min=LEAST_TEMPERATURE)[:, None]
    weights = (logits - logits.amax(-1, keepdim=True)).div_(warm).softmax(-1)
    if min(top_ps, default=1) < 1:
        weights.masked_fill_(weights < _least_in_nucleus(weights, logits.new_tensor(top_ps)[:, None]), 0)
    if spare := -logits.shape[1] % _BLOCK:
        weights = torch.nn.functional.pad(weights, (0, spare))
    # Two short running sums are quicker and more exact than one over the whole vocabulary.
    blocks = weights.view(len(weights), -1, _BLOCK)
    block, within = _invert(blocks.sum(-1), logits.new_tensor(uniforms))
    offset, _ = _invert(blocks[torch.arange(len(block), device=block.device), block], within)
    tokens = block * _BLOCK + offset
    if greedy := [row for row, temperature in enumerate(temperatures) if not temperature]:
        tokens[greedy] = logits[greedy].argmax(-1)
    return tokens


def entropy_and_logprob(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Both are in nats, over the whole vocabulary, before temperature."""
    logprobs = logits.log_softmax(-1).clamp_(min=torch.finfo(logits.dtype).min)
    return -logits.softmax(-1).mul_(logprobs).sum(-1), logprobs.gather(1, tokens[:, None])[:, 0]


def _least_in_nucleus(weights: Tensor, top_p: Tensor) -> Tensor:
    """The weight at which each row's likeliest tokens reach `top_p`. Tokens that tie with it are kept too."""
    wanted = top_p.where(top_p < 1, 0)
    # Sorting a whole vocabulary is slow, and seldom needed.
    count = min(_USUAL_NUCLEUS, weights.shape[1])
    while True:
        largest = weights.topk(count).values
        short = (largest.cumsum(-1) < wanted).sum(-1, keepdim=True)
        if count == weights.shape[1] or short.max() < count:
            return largest.gather(1, short.clamp_(max=count - 1)).where(top_p < 1, 0)
        count = min(count * _USUAL_NUCLEUS, weights.shape[1])


def _invert(weights: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """The entry in which `share` of each row's total falls, and how far into that entry."""
    running = weights.cumsum(-1)
    target = share.clamp(0, LARGEST_SHARE)[:, None] * running[:, -1:]
    index = (running <= target).sum(-1, keepdim=True).clamp_(max=weights.shape[1] - 1)
    within = 1 - (running.gather(1, index) - target) / weights.gather(1, index)
    return index[:, 0], within[:, 0]
