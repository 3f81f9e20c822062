"""A finished evaluation, and its file format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from uarcs.core.errors import UarcsError
from uarcs.reports.statistics import mean_interval
from uarcs.storage.files import Content, replace_run

FILE = "results.json"
Column = NDArray[np.float64]

_SIZE_OPTIONS = {"n", "price", "threshold", "length", "chains", "waits"}
_RULES = {"every", "below"}


class Setup(BaseModel, frozen=True):
    data: str
    model: str
    parameters: int = 0
    """It is 0 where a server does not say."""
    serve_options: dict[str, Any] = {}
    """The options of `uarcs serve` that every row shared."""
    prices: dict[str, tuple[float, float]] = {}
    depth: int = 0
    unit: Literal["tokens", "samples"] = "tokens"
    """A pool that gives no lengths counts each sample as one."""
    imported: bool = False
    notes: list[str] = []


class Question(BaseModel, frozen=True):
    """One question with its independent samples, where any were drawn."""

    digest: str
    right: list[bool] = []
    scores: list[float | None] = []
    tokens: float = 0.0
    """The mean length of a sample."""
    commonest_wrong: int = 0
    """How many samples gave the commonest wrong answer."""


class Timing(BaseModel, frozen=True):
    """How long a search took that replayed nothing."""

    seconds: float
    serial_tokens: int
    generated_tokens: int
    alone: bool
    """No other question was running."""


class Row(BaseModel, frozen=True):
    """One strategy at one budget."""

    strategy: str
    budget: int | None
    mean_budget: int | None
    orders: int
    columns: dict[str, list[float]]
    """A value for each question, averaged over the orders. A column that is absent is all 0."""
    timings: list[Timing] = []

    def __getitem__(self, name: str) -> Column:
        return np.array(self.columns[name]) if name in self.columns else np.zeros(len(self.columns["right"]))

    @property
    def label(self) -> str:
        caps = [(self.budget, "cap"), (self.mean_budget, "mean")]
        return ", ".join([self.strategy, *(f"{word} {tokens}" for tokens, word in caps if tokens)])

    @property
    def as_measured(self) -> str:
        """The spec with which `solve` and `serve` spend what this row did, even on a lone question."""
        name, _, inline = self.strategy.partition(":")
        if "widens" not in self.columns or name.strip() != "auto":
            return self.strategy
        return f"auto:{','.join(filter(None, (inline.strip(' ,'), 'width=1')))}"

    @property
    def family(self) -> str:
        """Rows that differ only in how much they spend lie on one curve."""
        name, _, inline = self.strategy.replace(" ", "").partition(":")
        options = {item.partition("=")[0]: item for item in inline.split(",") if item}
        kept = [key if key in _RULES else item for key, item in options.items() if key not in _SIZE_OPTIONS]
        return f"{name}:{','.join(kept)}" if kept else name


def width_notes(rows: Sequence[Row]) -> list[str]:
    specs = [row.as_measured for row in rows if row.as_measured != row.strategy]
    return [
        "auto was measured at width 1. For a lone question on a local model, `solve` and `serve` draw 4 "
        "samples at a time on a CPU and 16 on a GPU, which spends more tokens. To run what was measured, "
        f"give them width=1, as in --strategy {spec}; or measure theirs, with width=4 or width=16."
        for spec in specs[-1:]
    ]


class Evaluation(BaseModel, frozen=True):
    format: Literal["uarcs-evaluation"] = "uarcs-evaluation"
    version: Literal[1] = 1
    setup: Setup
    questions: list[Question]
    rows: list[Row]

    def cost(self, row: Row) -> Column | None:
        """None unless every model that the row used has a price."""
        prices, total = self.setup.prices, np.zeros(len(self.questions))
        others = {name.partition(" of ")[2] for name in row.columns} - {""}
        if not prices.keys() >= {self.setup.model, *others}:
            return None
        for side, name in enumerate(("prompt_tokens", "generated_tokens")):
            own = prices[self.setup.model][side]
            total += own * row[name] + sum(
                (prices[each][side] - own) * row[f"{name} of {each}"] for each in others
            )
        return total / 1e6

    def summary(self) -> list[dict[str, Any]]:
        """A plain row for each strategy and budget, with means over the questions."""
        counts = (
            "wrong",
            "truncated",
            "failed",
            "generated_tokens",
            "prompt_tokens",
            "verifier_tokens",
            "flops",
        )
        return [
            {
                "strategy": row.strategy,
                "budget": row.budget,
                "mean_budget": row.mean_budget,
                "n": len(self.questions),
                "accuracy": float(row["right"].mean()),
                "interval": list(mean_interval(row["right"])),
                **{name: float(row[name].mean()) for name in counts},
                "cost": None if (cost := self.cost(row)) is None else float(cost.mean()),
                "orders": row.orders,
                "limited": float(row["limited"].mean()),
            }
            for row in self.rows
        ]

    def save(self, folder: Path, beside: Mapping[str, Content] = {}) -> list[str]:
        """Returns a note if the folder held another evaluation, which is kept."""
        return replace_run(folder, {FILE: self.model_dump_json().encode(), **beside})

    @staticmethod
    def load(folder: str | Path) -> Evaluation:
        file = Path(folder) if Path(folder).is_file() else Path(folder, FILE)
        try:
            loaded = Evaluation.model_validate_json(file.read_text("utf-8-sig", errors="replace"))
        except OSError:
            raise UarcsError(
                f"Cannot read {file}; give a folder in which `uarcs eval` has finished."
            ) from None
        except ValidationError as error:
            if any(each["loc"] == ("version",) for each in error.errors()):
                raise UarcsError(f"{file} was written by a later uarcs; upgrade to read it.") from None
            loaded = None
        if not (loaded and loaded.rows and loaded.questions and loaded._is_whole()):
            raise UarcsError(f"{file} is damaged; run `uarcs eval` again, which replays what it recorded.")
        return loaded

    def _is_whole(self) -> bool:
        lengths = {len(column) for row in self.rows for column in row.columns.values()}
        return lengths == {len(self.questions)} and all("right" in row.columns for row in self.rows)
