"""Gather rollouts and their features for many questions, within one budget."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

import numpy as np

from uarcs.answers import Kind
from uarcs.api.assembly import prepared, solution_cap
from uarcs.api.options import Options, resolved, scoped
from uarcs.api.solver import Solver
from uarcs.core.backend import Backend
from uarcs.core.defaults import NO_PROFILE
from uarcs.core.errors import UarcsError
from uarcs.datasets.graders import Grader
from uarcs.datasets.problems import Problem, problems_digest
from uarcs.datasets.repeats import question_digest
from uarcs.datasets.setbacks import Setbacks
from uarcs.datasets.step_labels import LabelledSolution
from uarcs.evaluation.estimate import TYPICAL_SHARE_OF_CAP, measured_speed
from uarcs.fitting.allowance import spend
from uarcs.fitting.training import Features
from uarcs.profiles.profile import Data, EncoderName, Scope
from uarcs.samples.rollouts import Rollouts, Unusable, roll_out, token_cap
from uarcs.verifiers import text_encoder
from uarcs.verifiers.features import features, make_encoder

_TRIAL_SHARE = 0.12
_QUESTIONS_AT_ONCE = 12
_LEAST_OF_A_KIND = 5


@dataclass(frozen=True)
class FitProgress:
    stage: str
    tokens: int
    expected_tokens: int
    expected_seconds: float | None = None
    """It is given once, before the work starts."""


@dataclass
class RolloutSampler:
    backend: Backend
    options: Options
    encoder: EncoderName | None
    samples: Mapping[Problem, int]
    """Only the questions with the most are branched."""
    grader: Grader | None
    compare: Sequence[str]
    budget: int
    watch: Callable[[FitProgress], None]
    branch: bool = True
    workers: int = 1
    tokens: int = 0
    expected_tokens: int = 0
    caps: dict[Problem, int] = field(default_factory=dict)
    kinds: dict[Problem, Kind] = field(default_factory=dict)
    features: Features = field(default_factory=dict)
    setbacks: Setbacks = field(default_factory=Setbacks)
    left_out: list[Problem] = field(default_factory=list)

    @property
    def encoder_name(self) -> EncoderName:
        return self.encoder or ("states" if "states" in self.backend.info.capabilities else "text")

    @property
    def solver(self) -> Solver:
        options = self.options | {"states": self.encoder_name == "states", "logprobs": True}
        return Solver(self.backend, profile=NO_PROFILE, **options)

    def plan(self, problems: list[Problem], estimate_time: bool) -> None:
        if "continuation" not in self.backend.info.capabilities:
            raise UarcsError("A fit branches at steps, which takes a local model, vLLM, SGLang or llama.cpp.")
        if self.encoder_name == "text":
            text_encoder.load()
        elif "states" not in self.backend.info.capabilities:
            raise UarcsError("This backend gives no hidden states; use --encoder text.")
        for problem in problems:
            asked = prepared(problem.question, self.options | {"kind": problem.kind})
            self.caps[problem], self.kinds[problem] = (
                solution_cap(self.backend, asked, self.options),
                asked.answers.kind,
            )
        most = sum(token_cap(self.samples[each], cap) for each, cap in self.caps.items())
        self.expected_tokens = min(self.budget, round(TYPICAL_SHARE_OF_CAP * most * (1 + len(self.compare))))
        if estimate_time:
            # The recording keeps the tokens that are timed for the fit.
            speed = measured_speed(
                self.solver, [each.question for each in problems], self.samples[problems[0]]
            )
            seconds = self.expected_tokens / speed if speed else None
            self.watch(FitProgress("Sampling", 0, self.expected_tokens, seconds))

    async def collect(self, problems: list[Problem], labelled: list[LabelledSolution]) -> list[Rollouts]:
        solver, found = self.solver, dict[Problem, Rollouts]()
        labelled_for, deepest = defaultdict(list), max(self.samples.values())
        for solution in labelled:
            labelled_for[solution.question].append(solution)

        async def job(problem: Problem, cap: int) -> int:
            count, given = self.samples[problem], labelled_for[problem.question]
            async with self.setbacks.turn():
                try:
                    own = found[problem] = await roll_out(
                        solver, problem, count, cap, self.grader, given, self.branch and count == deepest
                    )
                except Unusable as failure:
                    self.left_out.append(problem)
                    self.setbacks.fail(problem, "the rollouts failed and are left out", failure.cause)
                    self.report("Sampling", failure.tokens)
                    return failure.tokens
                self.setbacks.succeed()
            rows = await features(make_encoder(self.encoder_name, problem.question), own.steps)
            self.features.update(zip(own.steps, rows.astype(np.float16), strict=True))
            self.report("Sampling", own.tokens)
            return own.tokens

        jobs = [
            (cap := token_cap(self.samples[each], self.caps[each]), partial(job, each, cap))
            for each in problems
        ]
        await spend(
            int(self.budget * (1 - _TRIAL_SHARE) / (1 + len(self.compare))),
            jobs,
            _QUESTIONS_AT_ONCE * self.workers,
        )
        self.setbacks.require_a_success()
        return [found[problem] for problem in problems if problem in found]

    def report(self, stage: str, tokens: int = 0) -> None:
        self.tokens += tokens
        self.watch(FitProgress(stage, self.tokens, max(self.expected_tokens, self.tokens)))

    def scope(self, questions: list[Rollouts]) -> Scope:
        kinds = Counter(self.kinds[found.problem] for found in questions)
        return Scope(
            model=self.backend.info.name,
            revision=self.backend.info.revision,
            kinds=sorted(kind for kind, count in kinds.items() if count >= _LEAST_OF_A_KIND),
            marks=dict(self.backend.info.marks),
            seed=resolved(self.options)["seed"],
            **scoped(self.options),
        )

    def data(self, name: str, questions: list[Rollouts]) -> Data:
        return Data(
            name=name,
            digest=problems_digest(found.problem for found in questions),
            questions=len(questions),
            keyed_questions=sum(found.keyed for found in questions),
            labelled_steps=sum(len(found.given_labels) for found in questions),
            samples_per_question=round(fmean(len(found.samples) for found in questions)),
            generated_tokens=self.tokens,
            question_digests=sorted({question_digest(found.problem.question) for found in questions}),
        )
