"""Sequential revision (Snell et al., 2024). It can spoil a right answer, so every version may be picked."""

from contextlib import suppress

from uarcs.core.errors import PromptTooLong
from uarcs.core.node import Node
from uarcs.search.context import Context
from uarcs.search.pool import by_best_score, by_lateness
from uarcs.strategies.options import Count

_REQUEST = "Check your reply for mistakes and say what you find. Then give your whole reply again, corrected."


async def revise(context: Context, *, chains: Count = 1, length: Count = 4) -> None:
    if context.verifier:
        context.pool.weigh = by_best_score
    elif not context.settings.comparable:
        context.pool.weigh = by_lateness
    attempts = await context.sample(chains)
    for _ in range(length - 1):
        if context.passed:
            return
        roots = []
        for attempt in (attempt for attempt in attempts if attempt.ending != "failed"):
            # A chain ends where the model's context does.
            with suppress(PromptTooLong):
                roots.append(await _ask_for_revision(context, attempt))
        attempts = await context.finish(roots)


async def _ask_for_revision(context: Context, attempt: Node) -> Node:
    feedback = context.scores[attempt].feedback if attempt in context.scores else ""
    turns = [
        {"role": "assistant", "content": context.tree.text_of(attempt)},
        {
            "role": "user",
            "content": f"It failed this check:\n{feedback}\n\n{_REQUEST}" if feedback else _REQUEST,
        },
    ]
    root = await context.restart([*context.source.prompt.messages, *turns])
    context.tree.revises[root] = attempt
    context.note(attempt, "revise")
    return root
