from collections.abc import Callable
from typing import NamedTuple


class Cue(NamedTuple):
    """Words that prompt a model for its answer, wherever its solution has got to."""

    text: str
    is_answered_by: Callable[[str], bool]
