"""One solution, taking the likeliest token each time."""

from uarcs.core.context import Context


async def greedy(context: Context) -> None:
    await context.sample(1, temperature=0)
