"""Any Python function as a verifier."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.core.tasks import settle
from uarcs.search.verifier import Score, SearchView, Verifier


class Function(Verifier):
    """`function(question, text)`, plain or async, returns a number from 0 to 1, or True or False.

    True accepts a finished solution outright. A search over steps also calls it with unfinished text.
    """

    scores_steps = True
    exact = True
    """Until it returns a number for this question, so that a first True saves the other samples."""

    def __init__(self, function: Callable[[str, str], Any]) -> None:
        self._function = function

    def check(self, context: SearchView) -> None:
        # What it returns for one question must not change how another is searched.
        context.verifier = Function(self._function)

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        return await settle(self._score(context, node) for node in nodes)

    async def _score(self, context: SearchView, node: Node) -> Score:
        value = await asyncio.to_thread(self._function, context.settings.question, context.tree.text_of(node))
        value = await value if inspect.isawaitable(value) else value
        if isinstance(value, bool | np.bool_):
            return Score(float(value), passed=bool(value and node.ending))
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise UarcsError(
                f"The verifier returned {value!r:.60}; return a number from 0 to 1, or True or False."
            )
        self.exact = False
        return Score(float(value))
