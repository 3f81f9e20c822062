"""A pool of any size, for timing a replay."""

import json
import random
from pathlib import Path

SAMPLES = 64


def write_pool(file: Path, questions: int) -> None:
    rng = random.Random(0)
    with file.open("w") as lines:
        for number in range(questions):
            rate = rng.betavariate(0.7, 0.9)
            answers = [number + (rng.random() > rate) * int(rng.paretovariate(0.7)) for _ in range(SAMPLES)]
            samples = [
                {
                    "answer": each,
                    "tokens": rng.randint(50, 400),
                    "score": rng.betavariate(2 + (each == number), 2),
                }
                for each in answers
            ]
            print(
                json.dumps({"question": f"What is {number} + 0?", "answer": number, "samples": samples}),
                file=lines,
            )
