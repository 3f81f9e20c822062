"""Draw solutions by calls to a model, and give one more room if a default cap cut it off."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import cast

from uarcs.core.errors import BudgetSpent, CallFailed, Fruitless, PromptTooLongUpstream
from uarcs.core.node import Node, Prefix
from uarcs.core.segmenter import first_cut
from uarcs.core.span import Span
from uarcs.core.tasks import settle
from uarcs.search.context import Context
from uarcs.search.ledger import Grant
from uarcs.search.pool import Solution, fewest_useful_tokens

_SAMPLES_TO_GIVE_UP = 3
_REMOTE_STEP_TOKENS = 40


class _CapRose(Exception):
    """While a call waited its turn, another showed that it would be cut off."""


class LiveSampler:
    async def sample(
        self, context: Context, count: int, temperature: float | None, below: float
    ) -> list[Node]:
        if count and len(context.pool) >= _SAMPLES_TO_GIVE_UP:
            hopeless = ("failed", "truncated") if context.source.elastic else ("failed",)
            if all(each.node.ending in hopeless for each in context.pool.solutions):
                raise Fruitless
        forks = context.fork(context.root, count, temperature)
        if not below:
            return await self.extend(context, forks, one_step=False)
        return await _together(context, [_extend_while_valued(context, fork, below) for fork in forks])

    async def extend(self, context: Context, nodes: Iterable[Node], one_step: bool) -> list[Node]:
        return await _together(context, [_extend(context, node, one_step) for node in nodes])

    async def redraw(self, context: Context, cut_off: Iterable[Node]) -> list[Node]:
        return await _together(context, [_redraw(context, node) for node in cut_off])

    def require_model(self) -> None:
        pass


def abandoned_at(step: Node, value: float, below: float) -> Solution | None:
    """The sample as it is left at a step whose value is under the bar. None if it goes on."""
    return Solution(step, None, value) if value < below else None


async def _together(context: Context, calls: list[Awaitable[Node]]) -> list[Node]:
    tips = await settle(calls)
    await context.pool.group_answers()
    return tips


async def _extend_while_valued(context: Context, node: Node, below: float) -> Node:
    while not (node := await _extend(context, node, one_step=True)).ending:
        (value,) = await context.score([node])
        if abandoned := abandoned_at(node, value, below):
            context.pool.put(abandoned)
            break
    return node


async def _extend(context: Context, node: Node, one_step: bool) -> Node:
    if node.ending:
        return node
    context.pool.discard(node)
    tip = await _generate(context, context.fork(node)[0] if node.parent is None else node, one_step)
    if tip in context.cut_off and tip.position < context.tree.sources[node.root].cap:
        tip = await _redraw(context, tip)
    # Scored at once, so that the best answer so far is known at any moment.
    if tip.ending == "finished" and context.verifier and not context.verifier.generated_tokens:
        await context.score([tip])
    return tip


async def _redraw(context: Context, cut: Node) -> Node:
    """A server cannot resume a chain of thought, so it starts again. What was cut off stays in the bill."""
    start = context.cut_off.pop(cut)
    tip = await _generate(context, start, one_step=False, fewest=cut.position - start.position + 1)
    context.tree.prune(step for step in cut.steps if step.position > start.position)
    return tip


async def _generate(context: Context, node: Node, one_step: bool, fewest: int = 0) -> Node:
    tree, ahead = context.tree, node.ahead
    source, shown = tree.sources[node.root], context.watched and context.committed is node
    source.make_room(at_once=shown)
    stop = (lambda new: first_cut(ahead.text + new) is not None) if one_step else None
    cap = source.cap
    room = cap - node.position - len(ahead)
    if ahead.final or room <= 0 or (stop and stop("")):
        return tree.grow(node, ahead, one_step)
    # A server cannot be stopped at a step's end without losing its count, so it is asked for a little.
    begun = bool(node.position or ahead)
    piecemeal = bool(stop) and source.remote and (begun or not source.thinks)
    wanted = min(room, _REMOTE_STEP_TOKENS) if piecemeal else max(room, source.first_call_tokens())
    tip, unfinished = node, False

    def proceed() -> None:
        source.make_room()
        if source.cap > cap:
            raise _CapRose

    def receive(grant: Grant) -> None:
        nonlocal tip, unfinished
        written = grant.reply.span
        cancelled = bool(cast(asyncio.Task[Node], asyncio.current_task()).cancelling())
        stepped = bool(stop and stop(written.text))
        if len(written) == wanted < room and not (written.final or stepped or cancelled):
            unfinished = True
            # Thinking that is not in the text cannot be sent back to be continued.
            if begun or written.text or not source.thinks:
                parent = node if node.step else node.parent
                tip = Node(parent, node.path, position=node.position, ahead=ahead + written)
            return
        at_cap = len(written) >= room
        cut_off = at_cap or (len(written) < grant.tokens and not (stepped or cancelled))
        tip = tree.grow(node, ahead + written, one_step and not cancelled, cut_off)
        if tip.ending == "truncated" and at_cap and source.elastic and not (stop or (shown and written.text)):
            context.cut_off[tip] = node
        if not (tip.ending or stepped or cancelled):
            raise BudgetSpent

    def least() -> int:
        return fewest or (1 if node.position else fewest_useful_tokens(context.pool.solutions))

    # A deadline needs the text of only one solution, and only while none has an answer.
    follow = context.timed and not (context.followed or context.pool.tally())
    context.followed |= follow
    states = context.settings.states and source.backend is context.source.backend
    try:
        await source.call(
            node.path, Prefix(node, ahead), wanted, receive, least, stop, states, shown, follow, proceed
        )
    except _CapRose:
        unfinished = True
    except (CallFailed, PromptTooLongUpstream) as failure:
        if begun and isinstance(failure, PromptTooLongUpstream):
            return tree.add(node.child(ahead, "truncated"))
        context.failures.append(failure)
        return tree.add(node.child(Span(), "failed"))
    finally:
        context.followed &= not follow
    return await _generate(context, tip, one_step, fewest) if unfinished else tip
