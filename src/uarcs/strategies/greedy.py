"""One solution, taking the likeliest token each time."""

from uarcs.core.context import Context


async def greedy(context: Context) -> None:
    (context.committed,) = context.fork(context.root, temperature=0)
    await context.finish([context.committed])
