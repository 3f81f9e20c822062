"""Sum up a search: its best answer, its bill and its trace."""

from collections.abc import Iterable

from uarcs.core.errors import UpstreamError
from uarcs.core.node import Node
from uarcs.search.context import Context
from uarcs.search.pool import Solution, best_of
from uarcs.search.result import Candidate, Progress, Usage, Work
from uarcs.search.trace import ABANDON, TraceStep


def best_solution(context: Context, pick: Node | None) -> Solution:
    """One that passed an exact check, else the strategy's pick, else the vote's, else the longest."""
    solutions, ranking = context.pool.solutions, context.pool.ranking()
    if ranking and pick is None and not context.passed:
        return best_of(ranking[0])
    answered = [each for group in ranking for each in (best_of(group), *group)]
    passed = [each for each in answered if each.node in context.scores and context.scores[each.node].passed]
    picked = [each for each in answered if each.node is pick]
    ended = [each for each in solutions if each.node.ending == "finished"]
    furthest = Solution(context.tree.longest_attempt() or context.root, None)
    return next(iter([*passed, *picked, *answered, *ended, furthest]))


def candidates(context: Context) -> list[Candidate]:
    tree, solutions = context.tree, [each for each in context.pool.solutions if each.node.ending]
    index: dict[Node | None, int] = {each.node: number for number, each in enumerate(solutions)}
    return [
        Candidate(
            tree.text_of(each.node),
            each.answer,
            each.score,
            each.node.ending,
            each.node.position,
            index.get(tree.revises.get(each.node.root)),
        )
        for each in solutions
    ]


def notes(context: Context, candidates: list[Candidate]) -> list[str]:
    """A server's own words are never among them."""
    said = list(context.notes)
    if cut_off := sum(candidate.ending == "truncated" for candidate in candidates):
        said.append(f"{cut_off} of {len(candidates)} solutions were cut off and had no vote")
    if context.failures:
        said.append(
            f"{len(context.failures)} of the samples failed and had no vote: {reasons(context.failures)}"
        )
    tries = [each for source in context.sources if source.solves for each in source.failed_tries]
    # Such calls explain a bill that is too high, or an answer that is missing.
    if tries and not context.failures and (context.ledger.estimated or not context.pool.tally()):
        said.append(f"{len(tries)} of the calls failed: {reasons(tries)}")
    return said


def reasons(errors: Iterable[UpstreamError]) -> str:
    """The distinct reasons for some failures, worded as the end of a note."""
    return "; ".join(sorted({error.public[0].lower() + error.public[1:].rstrip(".") for error in errors}))


def votes(context: Context) -> dict[str, int]:
    return {str(group[0].answer): len(group) for group in context.pool.ranking()}


def usage(context: Context, seconds: float) -> Usage:
    scores = context.scores.values()
    return Usage(
        prompt_tokens=sum(source.tokens_read for source in context.sources),
        generated_tokens=context.ledger.generated,
        verifier_tokens=sum(score.tokens for score in scores),
        flops=sum(source.flops for source in context.sources) + sum(score.flops for score in scores),
        cost=context.ledger.cost
        if all(each.backend.info.name in context.settings.prices for each in context.sources if each.called)
        and context.settings.prices
        else None,
        seconds=seconds,
        estimated=context.ledger.estimated,
    )


def work(context: Context) -> Work:
    by_model: dict[str, tuple[int, int]] = {}
    for source in context.sources:
        read, generated = by_model.get(source.backend.info.name, (0, 0))
        by_model[source.backend.info.name] = read + source.tokens_read, generated + source.generated
    return Work(by_model, context.ledger.serial_tokens, any(source.replayed for source in context.sources))


def progress(context: Context, seconds: float) -> Progress:
    writing = sorted(context.ledger.open, key=lambda grant: grant.path)
    generated = context.ledger.generated + sum(len(grant.reply.so_far) for grant in writing)
    branches = [
        (".".join(str(fork.number + 1) for fork in grant.path), grant.reply.so_far.text) for grant in writing
    ]
    certain = ""
    if node := context.committed:
        # Only a solution that has just begun is certain past its node: a step may yet be rewritten.
        following = [
            grant.reply.so_far.text for grant in writing if grant.path == node.path and not node.position
        ]
        certain = context.tree.text_of(node) + "".join(following)
    return Progress(generated, context.ledger.budget, seconds, votes(context), branches, certain)


def trace_steps(context: Context, best: Node) -> list[TraceStep]:
    nodes = sorted(context.tree.nodes, key=lambda node: (node.path, node.position))
    index: dict[Node | None, int] = {node: number for number, node in enumerate(nodes)}
    chosen = set(best.steps)
    answers = {solution.node: solution.answer for solution in context.pool.solutions}
    actions = context.tree.actions | {each.node: ABANDON for each in context.pool.abandoned}
    return [
        TraceStep(
            parent=index.get(context.tree.revises.get(node.parent or node, node.parent)),
            text=node.step.text,
            tokens=len(node.step),
            uncertainty=round(node.entropy, 4),
            score=round(context.scores[node].value, 4) if node in context.scores else None,
            action=actions.get(node),
            pruned=node in context.tree.pruned,
            chosen=node in chosen,
            ending=node.ending,
            answer=answers.get(node),
        )
        for node in nodes
    ]
