"""Ways to spend a budget on one question. Each is an async function of a context."""

from uarcs.strategies.registry import STRATEGIES, Spec, parse_strategy

__all__ = ["STRATEGIES", "Spec", "parse_strategy"]
