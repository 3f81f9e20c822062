"""Sum up a search: its best answer, its bill and its trace."""

from uarcs.core.context import Context
from uarcs.core.node import Node
from uarcs.core.pool import Solution
from uarcs.core.result import Candidate, Progress, Usage
from uarcs.core.trace import TraceStep


def best_solution(context: Context, pick: Node | None) -> Solution:
    """The strategy's pick, else the vote's, else whatever got furthest."""
    pool = context.pool
    picked = [
        solution for solution in pool.solutions if solution.node is pick and solution.answer is not None
    ]
    leaders = [max(group, key=lambda solution: solution.score or 0) for group in pool.ranking()[:1]]
    ended = [solution for solution in pool.solutions if solution.node.ending == "finished"]
    return next(iter([*picked, *leaders, *ended]), None) or Solution(
        context.longest_attempt() or context.root, None
    )


def candidates(context: Context) -> list[Candidate]:
    return [
        Candidate(context.text_of(each.node), each.answer, each.score, each.node.ending, each.node.position)
        for each in context.pool.solutions
    ]


def votes(context: Context) -> dict[str, int]:
    return {str(group[0].answer): len(group) for group in context.pool.ranking()}


def usage(context: Context, seconds: float) -> Usage:
    ledger, scores = context.ledger, context.scores.values()
    # The prompt counts once, even where an earlier question left it cached; recomputing counts again.
    read = max(context.prompt.length + context.inserted_tokens, ledger.prefilled)
    flops = 2 * context.model.parameters * (read + ledger.generated) + sum(score.flops for score in scores)
    return Usage(
        read, ledger.generated, sum(score.tokens for score in scores), flops, None, seconds, ledger.estimated
    )


def progress(context: Context, seconds: float) -> Progress:
    writing = sorted(context.ledger.open, key=lambda grant: grant.path)
    generated = context.ledger.generated + sum(len(grant.reply.span) for grant in writing)
    branches = [
        (".".join(str(fork.number + 1) for fork in grant.path), grant.reply.span.text) for grant in writing
    ]
    return Progress(generated, context.ledger.budget, seconds, votes(context), branches)


def trace_steps(context: Context, best: Node) -> list[TraceStep]:
    nodes = sorted(context.nodes, key=lambda node: (node.path, node.position))
    index: dict[Node | None, int] = {node: number for number, node in enumerate(nodes)}
    chosen = set(best.steps)
    answers = {solution.node: solution.answer for solution in context.pool.solutions}
    return [
        TraceStep(
            parent=index.get(node.parent),
            text=node.step.text,
            tokens=len(node.step),
            uncertainty=round(node.entropy, 4),
            score=round(context.scores[node].value, 4) if node in context.scores else None,
            action=context.actions.get(node),
            pruned=node in context.pruned,
            chosen=node in chosen,
            ending=node.ending,
            answer=answers.get(node),
        )
        for node in nodes
    ]
