from dataclasses import dataclass


@dataclass(eq=False)
class Sequence:
    """Tokens on their way through the model."""

    tokens: list[int]
    wanted: int
    """The first position whose prediction is still needed. Every later one is needed too."""
    prefilled: int = 0
    """Positions computed only to fill the cache: the prompt, and whatever was evicted."""
