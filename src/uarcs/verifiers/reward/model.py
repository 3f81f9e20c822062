"""Score a solution with a loaded reward model."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from uarcs.core.errors import UarcsError
from uarcs.verifiers.reward.formats import Encoded, Format, Outcome
from uarcs.verifiers.reward.window import plan_passes


@dataclass(frozen=True)
class Rewards:
    """Probabilities, one a step or one for the whole text. `tokens` counts every reading of a token."""

    values: tuple[float, ...]
    tokens: int
    truncated: bool


class RewardModel:
    def __init__(
        self, format: Format, run: Callable[[Encoded], list[float]], window: int, parameters: int
    ) -> None:
        self.parameters = parameters
        self.scores_steps = not isinstance(format, Outcome)
        self._format, self._run, self._window = format, run, window
        self._lock = threading.Lock()

    def score(self, question: str, steps: Sequence[str]) -> Rewards:
        """Blocks. Calls from several threads take turns."""
        plain = self._format.plain
        texts = [plain(text) for text in (steps if self.scores_steps else [_joined(steps)])]
        values: list[float] = []
        tokens, truncated = 0, False
        with self._lock:
            for planned in plan_passes(self._format, plain(question), texts, self._window):
                values += _checked(self._run(planned.encoded), planned.shown)[-planned.new :]
                tokens += len(planned.encoded.ids)
                truncated |= planned.truncated
        return Rewards(tuple(values), tokens, truncated)


def _joined(steps: Sequence[str]) -> str:
    """Steps cut from one text carry their own whitespace; bare ones need a line break between them."""
    text = ""
    for step in steps:
        text += step if text[-1:].isspace() or step[:1].isspace() else "\n" + step
    return text


def _checked(scores: list[float], steps: int) -> list[float]:
    if len(scores) != steps:
        raise UarcsError(f"The reward model gave {len(scores)} scores for {steps} steps; check format=.")
    if any(map(math.isnan, scores)):
        raise UarcsError("The reward model gave a score that is not a number; check its weights.")
    return scores
