"""`auto` against a vote of 16 and the adaptive peers, all over the same samples in the same orders.

Each peer gets hindsight: its cheapest setting that comes within half a point of that vote on these very
questions, or else its most accurate. `auto` must then match that setting's accuracy.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path

import uarcs
from benchmarks.peers import ITS_HUB_WORKER, deepconf
from benchmarks.shared.comparisons import PRICES, Study, in_points, row_of, run
from benchmarks.shared.recorded import NO_CAP, RECORDING, SIZES, problems_of
from uarcs.api.blocking import run_cancellable
from uarcs.evaluation.trial import orders_of
from uarcs.reports.analysis import compute_to_match, gain_over
from uarcs.reports.results import Row
from uarcs.reports.tables import saving_text
from uarcs.samples.rollouts import Rollouts, roll_out

QUESTIONS, DEPTH = SIZES["sealed"]
ORDERS = 16
NEAR_ENOUGH = 0.005


def answers_of(found: Rollouts) -> list[int | None]:
    group_of = {each.node: number for number, group in enumerate(found.groups) for each in group}
    return [group_of.get(each.node) for each in found.samples]


def is_right(found: Rollouts, answer: int | None) -> bool:
    return answer is not None and found.right[found.groups[answer][0].node]


def its_hub_rows(questions: list[Rollouts], python: str) -> list[Row]:
    searches = [
        (found, answers_of(found), order) for found in questions for order in orders_of(DEPTH, ORDERS)
    ]
    given = json.dumps([[answers[at] for at in order] for _, answers, order in searches])
    done = subprocess.run(
        [python, ITS_HUB_WORKER], input=given, stdout=subprocess.PIPE, text=True, check=True
    )
    return [
        row_of(
            f"its-hub {name}",
            [
                (
                    pick is not None and is_right(found, answers[order[pick]]),
                    sum(found.samples[at].node.position for at in order[:used]),
                )
                for (found, answers, order), (pick, used) in zip(searches, outcomes, strict=True)
            ],
            ORDERS,
        )
        for name, outcomes in json.loads(done.stdout).items()
    ]


def deepconf_rows(questions: list[Rollouts]) -> list[Row]:
    outcomes = defaultdict(list)
    for found in questions:
        for window in deepconf.WINDOWS:
            pairs = zip(answers_of(found), found.samples, strict=True)
            traces = [deepconf.trace_of(answer, each.node.span.entropies, window) for answer, each in pairs]
            for setting in deepconf.settings():
                name = "DeepConf, window {}, warm-up {}, keep {}, consensus {}".format(window, *setting)
                for order in orders_of(DEPTH, ORDERS):
                    answer, tokens = deepconf.deepconf([traces[at] for at in order], *setting)
                    outcomes[name].append((is_right(found, answer), tokens))
    return [row_of(name, own, ORDERS) for name, own in outcomes.items()]


def best_settings(rows: list[Row], vote: Row) -> list[Row]:
    by_peer = defaultdict(list)
    for row in rows:
        by_peer[row.strategy.split(",")[0]].append(row)
    enough = vote["right"].mean() - NEAR_ENOUGH
    return [
        max(own, key=lambda row: (min(row["right"].mean(), enough), -row["generated_tokens"].mean()))
        for own in by_peer.values()
    ]


def saving(auto: list[Row], peer: Row, measure: str) -> str:
    return saving_text(compute_to_match(auto, peer, measure)) or "not reached"


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("data", type=Path)
    parser.add_argument("--its-hub", metavar="PYTHON", help="an interpreter that has its-hub 1.2.0")
    arguments = parser.parse_args(words)
    ladder = [f"auto:n={DEPTH},price={price}" for price in (1, *PRICES, 0)]
    study = Study("sealed", QUESTIONS, DEPTH, [f"vote:n={DEPTH}", *ladder])
    vote, *auto = run(study, arguments.data, orders=ORDERS, replay_only=True).rows
    with uarcs.Solver(recording=RECORDING, replay_only=True, profile="none", force_answer=False) as solver:
        problems = problems_of(arguments.data, study.set)[: study.questions]
        questions = [
            run_cancellable(roll_out(solver, each, DEPTH, NO_CAP, branch=False)) for each in problems
        ]
    peers = deepconf_rows(questions) + (
        its_hub_rows(questions, arguments.its_hub) if arguments.its_hub else []
    )
    print(f"{study.questions} questions\n| Against | Accuracy | Tokens | Times fewer |\n|---|---|---|---|")
    for peer in (vote, *best_settings(peers, vote)):
        accuracy, tokens = peer["right"].mean(), peer["generated_tokens"].mean()
        print(
            f"| {peer.strategy} | {accuracy:.1%} | {tokens:,.0f} | {saving(auto, peer, 'generated_tokens')} |"
        )
    print(f"In FLOPs, against the vote: {saving(auto, vote, 'flops')}")
    gain, tokens = (
        in_points(*gain_over(auto[-1]["right"], vote["right"])),
        auto[-1]["generated_tokens"].mean(),
    )
    print(f"With all {DEPTH} samples and {tokens:,.0f} tokens, `auto` against the vote: {gain}")
