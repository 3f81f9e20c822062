from dataclasses import dataclass


@dataclass(eq=False)
class Sequence:
    """Tokens on their way through the model."""

    tokens: list[int]
    """A negative one, `~row`, stands in for whatever that row of the last step is about to choose."""
    wanted: int
    """The first position whose prediction is still needed. Every later one is needed too."""
    prefilled: int = 0
    """Positions computed only to fill the cache: the prompt, and whatever was evicted."""
