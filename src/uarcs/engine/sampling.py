"""Pick tokens, and measure the model's doubt, from a batch of logits."""

import hashlib

import torch
from torch import Tensor

_BLOCK = 256


def uniform(key: bytes, position: int) -> float:
    """The random number in [0, 1) of one position of one stream, whatever else is in the batch."""
    digest = hashlib.blake2b(position.to_bytes(8, "little"), key=key, digest_size=3).digest()
    return int.from_bytes(digest, "little") / 2**24


def pick(logits: Tensor, temperatures: list[float], uniforms: list[float]) -> Tensor:
    """Invert each row's distribution at its random number; at temperature 0, take the likeliest token."""
    warm = logits.new_tensor(temperatures).clamp_(min=1e-6)[:, None]
    weights = (logits - logits.amax(-1, keepdim=True)).div_(warm).softmax(-1)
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
    """In nats, over the whole vocabulary, before temperature."""
    logprobs = logits.log_softmax(-1).clamp_(min=torch.finfo(logits.dtype).min)
    return -logits.softmax(-1).mul_(logprobs).sum(-1), logprobs.gather(1, tokens[:, None])[:, 0]


def _invert(weights: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """The entry in which `share` of each row's total falls, and how far into that entry."""
    running = weights.cumsum(-1)
    target = share.clamp(0, 1 - 2**-22)[:, None] * running[:, -1:]
    index = (running <= target).sum(-1, keepdim=True).clamp_(max=weights.shape[1] - 1)
    within = 1 - (running.gather(1, index) - target) / weights.gather(1, index)
    return index[:, 0], within[:, 0]
