"""Replay every arm over an imported pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from uarcs.answers import AnswerFormat
from uarcs.api.blocking import run_cancellable
from uarcs.api.solver import prices_by_model
from uarcs.core.backend import Backend, ModelInfo, Prompt
from uarcs.core.defaults import NO_PROFILE
from uarcs.core.errors import UarcsError
from uarcs.core.node import Fork, Node
from uarcs.core.span import Span
from uarcs.datasets.graders import Grader
from uarcs.datasets.grading import require_keys
from uarcs.datasets.problems import Problem
from uarcs.datasets.setbacks import Setbacks
from uarcs.evaluation.arms import NO_CAP, Arm
from uarcs.evaluation.collector import OutcomeTable
from uarcs.evaluation.outcomes import GradeCache
from uarcs.evaluation.plan import Plan
from uarcs.evaluation.trial import QuestionRuns
from uarcs.reports.results import Evaluation, Setup
from uarcs.samples.pools import ImportedSamples, PooledSample
from uarcs.samples.replay import NeedsModel, Samples
from uarcs.search.confidence import Estimator
from uarcs.search.context import Context
from uarcs.search.drawing import LiveSampler
from uarcs.search.pool import Solution
from uarcs.search.running import Search
from uarcs.search.settings import Settings
from uarcs.search.verifier import Score, SearchView, Verifier
from uarcs.verifiers.specs import parse_verifier


class _Absent:
    """Stands where the model would. Nothing calls it."""

    info = ModelInfo("the pool's model", "", 0, NO_CAP, False, frozenset({"continuation"}))


class _GivenScores(Verifier):
    """The pool's own scores are already in the context, so a sample that is asked about has none."""

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        return [Score(0.0) for _ in nodes]


@dataclass
class _PoolRunner:
    arms: Sequence[Arm]
    grader: Grader | None
    verifier: Verifier | None
    depth: int
    orders: int
    counts_tokens: bool
    setbacks: Setbacks

    async def trial(self, pooled: ImportedSamples) -> QuestionRuns:
        trial = QuestionRuns(pooled.problem, GradeCache(pooled.problem, self.grader, self.setbacks))
        samples = await self._gather(pooled, trial)
        origin = samples.drawn_in
        for arm in self.arms:
            settings = replace(origin.settings, budget=arm.budget or NO_CAP)
            context = origin.afresh(settings, origin.estimator, origin.sampler)
            template = Search(context, arm.spec.bind(None), arm.spec.label)
            try:
                await trial.replay(template, samples, self.orders)
            except NeedsModel:
                raise UarcsError(
                    f"{arm.spec.label} needs the model, and a pool has only whole samples; leave it out."
                ) from None
        return trial

    async def _gather(self, pooled: ImportedSamples, trial: QuestionRuns) -> Samples:
        sampled = [each for each in pooled.samples if not each.greedy][: self.depth or None]
        given = [*sampled, *[each for each in pooled.samples if each.greedy][:1]]
        lengths = [cast(int, each.tokens) if self.counts_tokens else 1 for each in given]
        context = self._context(pooled.problem, max(lengths))
        for number, (sample, length) in enumerate(zip(given, lengths, strict=True)):
            node = _node(context.root, number, sample, length)
            answer = sample.answer
            if answer is None and sample.text and sample.finished:
                answer = context.pool.answers.extract(sample.text)
            score = sample.score if isinstance(self.verifier, _GivenScores) else None
            context.pool.put(Solution(node, (sample.finished and answer) or None, score))
            if score is not None:
                context.scores[node] = Score(score)
            if sample.correct is not None and not self.grader:
                trial.marker.verdicts[node] = bool(sample.correct and sample.finished)
        await context.pool.group_answers()
        if self.verifier:
            self.verifier.check(context)
            await context.score([each.node for each in context.pool.solutions])
        await trial.marker.mark(context)
        self.setbacks.succeed()
        self.setbacks.note(pooled.problem, *context.notes)
        solutions, greedy = context.pool.solutions[: len(sampled)], context.pool.solutions[len(sampled) :]
        trial.keep_samples(context, solutions)
        return Samples(context, solutions, next(iter(greedy), None))

    def _context(self, problem: Problem, longest: int) -> Context:
        answers = AnswerFormat.for_question(problem.question, problem.kind)
        settings = Settings(
            problem.question, answers.kind, NO_CAP, longest, 1.0, comparable=answers.kind != "code"
        )
        absent, estimator = cast(Backend, _Absent), Estimator("it is a pool")
        return Context(absent, Prompt((), 0), answers, settings, self.verifier, estimator, LiveSampler())


def _node(root: Node, number: int, sample: PooledSample, length: int) -> Node:
    step = Span((0,), (sample.text or sample.answer or "",), (0.0,), (0.0,))
    return Node(root, (Fork(0, number, 1.0),), step, length, "finished" if sample.finished else "truncated")


def evaluate_pool(
    plan: Plan,
    pool: list[ImportedSamples],
    grader: Grader | None,
    options: dict[str, Any],
    collector: OutcomeTable,
) -> Evaluation:
    if plan.mean_budgets or str(options.get("profile", NO_PROFILE)) != NO_PROFILE:
        raise UarcsError("A profile reads the model, which a pool lacks; drop --profile and --mean-budget.")
    if grader is None:
        require_keys([each.problem for each in pool if any(s.correct is None for s in each.samples)])
    samples = [sample for each in pool for sample in each.samples]
    verifier: Verifier | None = _GivenScores() if any(each.score is not None for each in samples) else None
    if "verifier" in options:
        if not (verifier := parse_verifier(options["verifier"])) or verifier.generated_tokens:
            raise UarcsError("Over a pool, a verifier is tests, a command, a function or a reward model.")
        verifier.load(lambda model: model)
    depth = min(sum(not sample.greedy for sample in each.samples) for each in pool)
    depth = min(plan.depth or depth, depth)
    arms = plan.arms(
        depth, bool(verifier), all(any(sample.greedy for sample in each.samples) for each in pool)
    )
    counted = all(each.tokens for each in samples)
    runner = _PoolRunner(arms, grader, verifier, plan.depth or 0, plan.orders, counted, collector.setbacks)
    run_cancellable(collector.collect(pool, runner.trial, options.get("concurrency", 4)))
    setup = Setup(
        data=plan.name,
        model=plan.name,
        prices=dict(prices_by_model(options.get("prices"), plan.name)) if counted else {},
        depth=depth,
        unit="tokens" if counted else "samples",
        imported=True,
        notes=collector.setbacks.notes([each.problem for each in pool]) + plan.notes,
    )
    rows = [collector.row(number, arm, plan.orders, []) for number, arm in enumerate(arms)]
    return Evaluation(setup=setup, questions=collector.questions, rows=rows)
