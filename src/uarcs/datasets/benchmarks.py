"""Public benchmarks by name, fetched from their publishers once."""

import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.datasets.problems import Problem, read_problems
from uarcs.storage.cache import Cache

_TIMEOUT_SECONDS = 30
_MOST_CACHED_BYTES = 2**30


class Split(NamedTuple):
    url: str
    rows: slice = slice(None)


_GITHUB = "https://raw.githubusercontent.com"
_GSM8K = f"{_GITHUB}/openai/grade-school-math/master/grade_school_math/data"
_MATH = "https://media.githubusercontent.com/media/openai/prm800k/main/prm800k/math_splits"
_MBPP = f"{_GITHUB}/google-research/google-research/master/mbpp/mbpp.jsonl"
_ARC = "https://huggingface.co/datasets/allenai/ai2_arc/resolve/main/ARC-Challenge"

BENCHMARKS: dict[str, dict[str, Split]] = {
    "gsm8k": {name: Split(f"{_GSM8K}/{name}.jsonl") for name in ("train", "test")},
    "math500": {name: Split(f"{_MATH}/{name}.jsonl") for name in ("train", "test")},
    "humaneval": {"test": Split(f"{_GITHUB}/openai/human-eval/master/data/HumanEval.jsonl.gz")},
    "mbpp": {"train": Split(_MBPP, slice(600, None)), "test": Split(_MBPP, slice(10, 510))},
    "arc-challenge": {name: Split(f"{_ARC}/{name}-00000-of-00001.parquet") for name in ("train", "test")},
    "bbh-logic": {
        "test": Split(f"{_GITHUB}/suzgunmirac/BIG-Bench-Hard/main/bbh/logical_deduction_three_objects.json")
    },
}
_ALIASES = {"bbh": "bbh-logic", "math-500": "math500", "math": "math500", "arc": "arc-challenge"}


def load_problems(
    data: str | Path, split: str, question_column: str | None = None, answer_column: str | None = None
) -> list[Problem]:
    """A file, or a benchmark's name. `gsm8k:train` takes another split than `split`."""
    if Path(data).is_file():
        return read_problems(data, question_column, answer_column)
    name, _, chosen = str(data).lower().partition(":")
    if (splits := BENCHMARKS.get(_ALIASES.get(name, name))) is None:
        raise UarcsError(f"Cannot read {data}; give a data file, or one of {', '.join(BENCHMARKS)}.")
    if (chosen or split) not in splits:
        raise UarcsError(f"{name} has no {chosen or split} split; use {name}:{next(iter(splits))}.")
    url, rows = splits[chosen or split]
    return _fetched(url)[rows]


def _fetched(url: str) -> list[Problem]:
    cache, name = Cache("benchmarks", _MOST_CACHED_BYTES), f"{digest(url)}-{url.rpartition('/')[2]}"
    if not (cache.folder / name).is_file():
        advice = "download it elsewhere and give its path"
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read()
        except (OSError, HTTPException) as error:
            raise UarcsError(f"Cannot fetch {url} ({error}); {advice}.") from None

        def write(file: Path) -> None:
            file.write_bytes(content)
            # A proxy's error page must not be kept as the benchmark.
            try:
                read_problems(file)
            except UarcsError as error:
                raise UarcsError(f"{url} did not give the benchmark; {advice}.") from error

        cache.save(name, write)
        if not (cache.folder / name).is_file():
            raise UarcsError(f"Cannot keep {url} in {cache.folder}; make room, or set UARCS_CACHE.")
    return read_problems(cache.folder / name)
