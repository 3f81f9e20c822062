"""What an evaluation compares: strategies, each at a budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from uarcs.answers import Kind
from uarcs.api.options import Options
from uarcs.core.errors import UarcsError
from uarcs.reports.analysis import sizes_up_to
from uarcs.search.running import Strategy
from uarcs.strategies import Spec, parse_strategy
from uarcs.strategies.registry import STEERED

DEFAULT_DEPTH = 8
NO_CAP = 2**40


@dataclass(frozen=True)
class Arm:
    strategy: str | Strategy
    budget: int | None = None
    mean_budget: int | None = None

    @property
    def spec(self) -> Spec:
        return parse_strategy(self.strategy)

    def options(self, kind: Kind | None) -> Options:
        return {
            "strategy": self.strategy,
            "budget": self.budget,
            "mean_budget": self.mean_budget,
            "kind": kind,
        }


def crossed(
    strategies: Sequence[str | Strategy], budgets: Sequence[int], mean_budgets: Sequence[int]
) -> list[Arm]:
    """Every strategy at every budget, and those that a mean budget can steer at each of those too."""
    arms = []
    for strategy in strategies:
        steered = parse_strategy(strategy).steerable
        means: Sequence[int | None] = mean_budgets if steered and mean_budgets else [None]
        caps: Sequence[int | None] = budgets or [None]
        arms += [Arm(strategy, budget, mean) for budget in caps for mean in means]
    if mean_budgets and not any(arm.mean_budget is not None for arm in arms):
        raise UarcsError(f"--mean-budget steers only {', '.join(STEERED)}; add one, or use --budget.")
    return list(dict.fromkeys(arms))


def usual_strategies(depth: int, scored: bool, greedy: bool, budgeted: bool) -> list[str]:
    """With budgets, those make each strategy's curve. Without, its sizes do."""
    sizes = sizes_up_to(depth)[-1 if budgeted else 0 :]
    names = ["vote", "adaptive-vote", "auto", *(["weighted-vote", "best-of-n"] * scored)]
    return ["greedy"] * greedy + [
        f"{name}:n={size}" for name in names for size in sizes if size > 1 or name == "vote"
    ]
