"""Sample solutions to one question, branch at one of their steps, and mark how each ends."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from uarcs.api.solver import Solver
from uarcs.core.errors import CallFailed, UarcsError
from uarcs.core.node import Node
from uarcs.datasets.graders import Grader
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import Problem
from uarcs.datasets.setbacks import QUESTION_FAILURES
from uarcs.datasets.step_labels import LabelledSolution
from uarcs.profiles.decision import Evidence
from uarcs.profiles.policy import BRANCH_WIDTH
from uarcs.samples.draws import Draw, stepwise, whole
from uarcs.search.context import Context
from uarcs.search.pool import Solution, ranked
from uarcs.search.verifier import Score
from uarcs.strategies.stopping import last_resort

_OVERSPENT = "Its solutions took more tokens than their length cap allows; raise --max-tokens."


@dataclass(eq=False)
class Rollouts:
    problem: Problem
    keyed: bool
    """It has a key or a grader. Otherwise a solution counts as right if it gives the majority's answer."""
    samples: list[Solution] = field(default_factory=list)
    groups: list[list[Solution]] = field(default_factory=list)
    """The samples that gave an answer, by answer."""
    rivals: list[tuple[Node, Node]] = field(default_factory=list)
    """Versions of one step, each with the end of the solution that went on from it."""
    right: dict[Node, bool] = field(default_factory=dict)
    """Whether each solution is right, by its last step."""
    given_labels: dict[Node, float] = field(default_factory=dict)
    tokens: int = 0
    kind: str = ""

    @property
    def steps(self) -> list[Node]:
        return list(
            dict.fromkeys([*(step for leaf in self.right for step in leaf.steps), *self.given_labels])
        )

    def draws(self, scores: Mapping[Node, Score], below: float = 0.0) -> list[Draw]:
        """The samples as a search would get them, with their scores, if it abandons those `below` a bar."""
        scored = [
            replace(each, score=scores[each.node].value) if each.node.ending == "finished" else each
            for each in self.samples
        ]
        if not below:
            return list(map(whole, scored))
        return [
            stepwise(each, (scores[step].value for step in each.node.steps[:-1]), below) for each in scored
        ]

    def evidence(self, drawn: Sequence[Draw]) -> Evidence:
        """What a search would know, had it drawn only these."""
        groups: list[list[Solution]] = [[] for _ in self.groups]
        for each in drawn:
            if (number := self._group_of.get(each.solution.node)) is not None:
                groups[number].append(each.solution)
        tokens = sum(each.tokens for each in drawn)
        return Evidence(ranked(filter(None, groups)), len(drawn), self.kind == "choice", tokens)

    def concluded(self, drawn: list[Draw], evidence: Evidence) -> Evidence:
        """The `evidence` of these draws once the search has stopped, and finished one if it had to."""
        if not (best := last_resort(evidence, [each.solution for each in drawn])):
            return evidence
        return self.evidence(
            [whole(each.rest.solution) if each.rest and each.solution is best else each for each in drawn]
        )

    @cached_property
    def _group_of(self) -> dict[Node, int]:
        return {solution.node: number for number, group in enumerate(self.groups) for solution in group}


class Unusable(UarcsError):
    """A question that teaches nothing, since some of its solutions could not be finished or marked."""

    def __init__(self, cause: UarcsError, tokens: int) -> None:
        super().__init__(str(cause))
        self.cause, self.tokens = cause, tokens


def token_cap(samples: int, solution_cap: int) -> int:
    """One solution more than is drawn leaves room for the tokens that are held back."""
    return (samples + BRANCH_WIDTH) * solution_cap


async def roll_out(
    solver: Solver,
    problem: Problem,
    samples: int,
    budget: int,
    grader: Grader | None = None,
    labelled: Sequence[LabelledSolution] = (),
    branch: bool = True,
) -> Rollouts:
    found = Rollouts(problem, keyed=bool(grader) or problem.answer is not None)

    async def explore(context: Context) -> None:
        await context.sample(samples)
        # Solutions are marked as a search would leave them, not as a default cap first cut them off.
        await context.finish_cut_off()
        _stop_on_failure(context)
        found.samples = context.pool.solutions
        found.groups = context.pool.tally()
        if branch:
            leaves = [each.node for each in found.samples]
            found.rivals = await _branch(context, leaves, random.Random(problem.question))
        found.right = await asyncio.to_thread(_mark, found, context, grader)
        for solution in labelled:
            steps = await context.adopt(solution.steps[: len(solution.labels)])
            found.given_labels.update(zip(steps, map(float, solution.labels), strict=True))

    search = None
    try:
        search = await solver.search_for(problem.question, strategy=explore, kind=problem.kind, budget=budget)
        result = await search.run()
        # Calls that fail or overrun can use up the question's budget, which ends `explore` quietly.
        _stop_on_failure(search.context)
        if not found.right:
            raise CallFailed(_OVERSPENT, public=_OVERSPENT)
    except QUESTION_FAILURES as error:
        raise Unusable(error, search.context.ledger.generated if search else 0) from error
    found.tokens, found.kind = result.usage.generated_tokens, result.kind
    return found


async def _branch(context: Context, leaves: list[Node], rng: random.Random) -> list[tuple[Node, Node]]:
    leaf = rng.choice(leaves)
    depth = rng.randrange(len(leaf.steps))
    others = await context.finish(context.fork(leaf.steps[depth].parent or context.root, BRANCH_WIDTH - 1))
    _stop_on_failure(context)
    return [(end.steps[depth], end) for end in (leaf, *others)]


def _stop_on_failure(context: Context) -> None:
    """A failed call is not a wrong solution."""
    if context.failures:
        raise context.failures[-1]


def _mark(found: Rollouts, context: Context, grader: Grader | None) -> dict[Node, bool]:
    right = dict.fromkeys((solution.node for solution in context.pool.solutions), False)
    for group in context.pool.tally():
        if grader:
            right |= {
                each.node: bool(grader(found.problem, context.tree.text_of(each.node))) for each in group
            }
        elif is_correct(found.problem, group[0].answer) if found.keyed else _holds_majority(group, found):
            right |= {each.node: True for each in group}
    return right


def _holds_majority(group: list[Solution], found: Rollouts) -> bool:
    return bool(found.groups) and found.groups[0][0] in group
