"""Try changes to `auto` over four samples of each question, at equal tokens. It loads no model."""

import argparse
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

import uarcs
from benchmarks.shared.comparisons import PRICES, gain_at_equal_tokens, in_points, row_of
from benchmarks.shared.recorded import COOLER, NO_CAP, RECORDING, SIZES, problems_of
from uarcs.datasets.problems import Problem
from uarcs.datasets.setbacks import Setbacks
from uarcs.evaluation.outcomes import GradeCache
from uarcs.reports.analysis import gain_over
from uarcs.samples.replay import ReplaySampler, Samples
from uarcs.search.confidence import Estimator
from uarcs.search.context import Context
from uarcs.search.summary import best_solution
from uarcs.strategies.auto import auto
from uarcs.strategies.vote import vote

DEPTH = 4
ORDERS = list(permutations(range(DEPTH)))
LADDER = (1, *PRICES, 0)
PROFILE_HOLDS = Estimator(reason=None)
"""These are the kind of question that it was fitted on. No confidence is reported here."""


class Trial:
    """One question. Outcomes are whether the answer was right and its tokens, averaged over the orders."""

    def __init__(self, problem: Problem, profile: uarcs.Profile, everything: bool) -> None:
        self.marker = GradeCache(problem, None, Setbacks())
        self.profile, self.everything = profile, everything
        self.outcomes = {}
        self.restarts = []

    async def run(self, context: Context) -> None:
        warm, greedy = await self._draw(context, DEPTH, None), await self._draw(context, 1, 0)
        with_greedy = Samples(context, [*warm.solutions, *greedy.solutions])
        await self._ladder("whole samples", warm, ORDERS, below=0)
        await self._ladder("abandoning", warm, ORDERS)
        await self._ladder("and greedy first", with_greedy, [(DEPTH, *order[1:]) for order in ORDERS])
        self.outcomes["vote"] = await self._replay(partial(vote, n=DEPTH), warm, ORDERS)
        if self.everything:
            cool = await self._draw(context, DEPTH, COOLER)
            await self._ladder("and cooler", cool, ORDERS)
            self.outcomes["cooler vote"] = await self._replay(partial(vote, n=DEPTH), cool, ORDERS)
            await self._restart(context, warm)

    async def _draw(self, context: Context, count: int, temperature: float | None) -> Samples:
        leaves = await context.sample(count, temperature)
        await self.marker.mark(context)
        return Samples(context, [each for each in context.pool.solutions if each.node in leaves])

    async def _ladder(self, name: str, samples: Samples, orders: list, **options) -> None:
        for price in LADDER:
            strategy = partial(auto, profile=self.profile, n=DEPTH, price=price, **options)
            self.outcomes[name, price] = await self._replay(strategy, samples, orders)

    async def _replay(self, strategy, samples: Samples, orders: list) -> np.ndarray:
        outcomes = []
        for order in orders:
            context = samples.drawn_in.afresh(
                samples.drawn_in.settings, PROFILE_HOLDS, ReplaySampler(samples, order)
            )
            await strategy(context)
            right = self.marker.verdicts.get(best_solution(context, None).node, False)
            outcomes.append((right, context.ledger.generated))
        return np.mean(outcomes, 0)

    async def _restart(self, context: Context, samples: Samples) -> None:
        """After an abandoned sample: go on again from its best step, or draw one of the others."""
        bar = self.profile.manifest.decision.doomed_below
        draws = [await samples.stepwise(each, bar) for each in samples.solutions]
        doomed = [draw for draw in draws if not draw.solution.node.ending and draw.scored[:-1]]
        trusted = [max(draw.scored[:-1], key=lambda step: context.scores[step].value) for draw in doomed]
        leaves = await context.finish([context.fork(step)[0] for step in trusted])
        await self.marker.mark(context)
        by_node = {each.node: each for each in context.pool.solutions}

        def outcome(draw, skipped=0):
            return self.marker.verdicts.get(draw.solution.node, False), draw.tokens - skipped

        for draw, step, leaf in zip(doomed, trusted, leaves, strict=True):
            fresh = np.mean([outcome(other) for other in draws if other is not draw], 0)
            self.restarts.append([outcome(await samples.stepwise(by_node[leaf], bar), step.position), fresh])


async def run_trial(trials: dict[str, Trial], context: Context) -> None:
    await trials[context.settings.question].run(context)


def report(trials: list[Trial]) -> None:
    rows = {key: row_of(str(key), [trial.outcomes[key] for trial in trials]) for key in trials[0].outcomes}
    ladders = {key[0]: [rows[key[0], price] for price in LADDER] for key in rows if isinstance(key, tuple)}
    for name, ladder in ladders.items():
        points = (f"{row['right'].mean():.1%} for {row['generated_tokens'].mean():.0f}" for row in ladder)
        print(name, *points, sep=" | ")
        if name != "whole samples":
            other = "whole samples" if name == "abandoning" else "abandoning"
            print(f"  against {other}: {in_points(*gain_at_equal_tokens(ladder[1:-1], ladders[other]))}")
    if "cooler vote" in rows:
        print("A cooler vote:", in_points(*gain_over(rows["cooler vote"]["right"], rows["vote"]["right"])))
        restarted, fresh = np.transpose([np.mean(t.restarts, 0) for t in trials if t.restarts], (1, 2, 0))
        for name, (right, tokens) in {"A restart": restarted, "A new sample": fresh}.items():
            print(f"{name}: {right.mean():.1%} right for {tokens.mean():.0f} tokens, n={len(right)}")
        worth = fresh[0] * restarted[1].mean() / fresh[1].mean()
        print("A restart at equal tokens:", in_points(*gain_over(restarted[0], worth)))


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--generate", action="store_true", help="record whatever is missing")
    arguments = parser.parse_args(words)
    options = {"replay_only": not arguments.generate, "force_answer": False, "budget": NO_CAP}
    with uarcs.Solver(recording=RECORDING, **options) as solver:
        for name in ("validation", "development"):
            problems = problems_of(arguments.data, name)[: SIZES[name][0]]
            trials = {each.question: Trial(each, solver.profile, name == "validation") for each in problems}
            solver.solve_many(trials, kind="math", strategy=partial(run_trial, trials))
            print(f"\n== {name}, n={len(trials)}")
            report(list(trials.values()))
