"""Time an engine in a process of its own, and find the settings that suit a peer."""

import json
import subprocess
from pathlib import Path

from benchmarks.peers import SPEED_WORKER

TRIED = {
    "openvino": [
        {},
        *(
            {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": n}
            for n in ("128", "256", "0")
        ),
    ],
    "llama_cpp": [
        {"flash_attn_type": flash, "kv_unified": unified} for flash in (0, 1) for unified in (0, 1)
    ],
}
"""A short trial picks each peer's settings."""


def run_worker(python: str | Path, engine: str, runs: list, **arguments: object) -> dict:
    """A run is its prompts, the samples of each, their length, and for `uarcs` maybe a strategy."""
    command = [python, SPEED_WORKER, engine]
    given = json.dumps({"runs": runs, **arguments}).encode()
    return json.loads(
        subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    )


def best_settings(python: Path, engine: str, trial: tuple, paths: dict) -> dict:
    return max(
        TRIED[engine], key=lambda each: run_worker(python, engine, [trial], **paths, settings=each)["rates"]
    )
