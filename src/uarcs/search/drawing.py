"""Extend one node by calls to its model, and give it more room if a default cap cut it off."""

import asyncio
from typing import TYPE_CHECKING, cast

from uarcs.core.errors import BudgetSpent, CallFailed, PromptTooLongUpstream
from uarcs.core.node import Node, Prefix
from uarcs.core.segmenter import first_cut
from uarcs.core.span import Span
from uarcs.search.ledger import Grant
from uarcs.search.pool import fewest_useful_tokens

if TYPE_CHECKING:
    from uarcs.search.context import Context

_REMOTE_STEP_TOKENS = 40


class _CapRose(Exception):
    """While a call waited its turn, another showed that it would be cut off."""


async def draw(context: Context, node: Node, one_step: bool) -> Node:
    tip = await _generate(context, node, one_step)
    if tip in context.cut_off and tip.position < context.tree.sources[node.root].cap:
        return await redraw(context, tip)
    return tip


async def redraw(context: Context, cut: Node) -> Node:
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
