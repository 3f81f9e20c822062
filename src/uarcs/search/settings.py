from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from uarcs.core.backend import Backend
from uarcs.core.cue import Cue
from uarcs.core.segmenter import first_cut
from uarcs.search.ledger import Price


@dataclass(frozen=True)
class Settings:
    """What is fixed for one question's search."""

    question: str
    kind: str
    budget: int
    max_tokens: int
    """One solution is cut off at this length."""
    temperature: float
    temperature_given: bool = False
    seed: int = 0
    mean_budget: int | None = None
    max_cost: float | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    """Each price is under its model's name."""
    cue: Cue | None = None
    """With this a solution that was cut off is asked for its answer."""
    comparable: bool = True
    """Right answers tend to be equal, so a vote means something. Not so for prose or programs."""
    states: bool = False
    logprobs: bool = False
    cut: Callable[[str], int | None] = first_cut
    """It finds where the first step ends. It may move a cut of `first_cut` back, but adds none."""
    whole_samples: bool = False
    """Nothing will look at the steps of a solution written in one go, so it stays one node."""
    free_width: int = 1
    """So many samples take hardly longer than one, where a local model has only this question to do."""
    larger: Backend | None = None
    """A cascade falls back on this model."""
    elastic: bool = False
    """`max_tokens` is a default, and may be raised."""
    solutions_in_budget: int = 0
    """Where `budget` is a default, it grows to hold so many solutions as their cap is raised."""
    calibrated: bool = False
    """A profile's confidence depends on who answers each call."""
