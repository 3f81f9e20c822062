from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from uarcs.core.backend import Backend
from uarcs.core.segmenter import first_cut
from uarcs.search.ledger import Price


@dataclass(frozen=True)
class Settings:
    """What is fixed for one question's search."""

    question: str
    kind: str
    budget: int
    max_tokens: int
    """The length at which one solution is cut off."""
    temperature: float
    temperature_given: bool = False
    seed: int = 0
    mean_budget: int | None = None
    max_cost: float | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    """By model name."""
    cue: str = ""
    """Text that opens a brace for the answer, with which to end a solution that was cut off."""
    comparable: bool = True
    """Right answers tend to be equal, so a vote means something. Not so for prose or programs."""
    states: bool = False
    logprobs: bool = False
    cut: Callable[[str], int | None] = first_cut
    """Where the first step ends. It may move a cut of `first_cut` back, but adds none."""
    whole_samples: bool = False
    """Nothing will look at the steps of a solution written in one go, so it stays one node."""
    free_width: int = 1
    """Samples that take hardly longer than one, where a local model has nothing to do but this question."""
    larger: Backend | None = None
    """The model that a cascade falls back on."""
    elastic: bool = False
    """`max_tokens` is a default, and may be raised."""
    solutions_in_budget: int = 0
    """Where `budget` is a default, how many solutions it grows to hold as their cap is raised."""
    calibrated: bool = False
    """A profile's confidence depends on who answers each call."""
