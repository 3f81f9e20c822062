"""A server's count of a call's tokens, in whichever way it reports them."""

from typing import Any, NamedTuple

_MOST_TOKENS = 2**24


class Counts(NamedTuple):
    """0 is a count that the server did not give: no call reads or writes nothing."""

    prompt: int
    generated: int
    """The generated tokens include the reasoning."""
    reasoning: int
    stated: bool
    """Neither of the first two had to be worked out."""


def counts_in(usage: dict[str, Any]) -> Counts:
    prompt, completion, total = (
        _count(usage, f"{part}_tokens") for part in ("prompt", "completion", "total")
    )
    reasoning = _count(usage.get("completion_tokens_details"), "reasoning_tokens")
    reasoning = reasoning or _count(usage, "reasoning_tokens")
    # Some hosts count reasoning beside the completion, where it shows only in the total or by its size.
    generated = completion + reasoning * (0 < completion < reasoning)
    if prompt:
        generated = max(generated, total - prompt)
    return Counts(
        prompt or (max(total - generated, 0) if generated else 0),
        generated,
        reasoning or (generated - completion if completion else 0),
        bool(prompt and completion),
    )


def _count(counts: Any, name: str) -> int:
    count = counts.get(name) if isinstance(counts, dict) else None
    return int(count) if isinstance(count, int | float) and 0 < count < _MOST_TOKENS else 0
