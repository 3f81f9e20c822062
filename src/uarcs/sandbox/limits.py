"""What one run of a program may use."""

import math
from dataclasses import asdict, dataclass

from uarcs.core.errors import UarcsError


@dataclass(frozen=True)
class Limits:
    """These limits cover the program and all its tests together. It has one process with one thread."""

    seconds: float = 5.0
    memory_bytes: int = 512 * 2**20
    output_bytes: int = 2**20
    scratch_bytes: int = 16 * 2**20

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < math.inf:
                raise UarcsError(f"The sandbox limit {name} is {value}; give a positive, finite number.")
