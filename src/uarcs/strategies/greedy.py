"""One solution, taking the likeliest token each time."""

from uarcs.search.context import Context


async def greedy(context: Context) -> None:
    await one_solution(context, temperature=0)


async def one_solution(context: Context, temperature: float) -> None:
    (context.committed,) = context.fork(context.root, temperature=temperature)
    await context.finish([context.committed])
