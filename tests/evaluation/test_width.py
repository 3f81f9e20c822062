import shlex

import pytest
from reasoner import Reasoner, mixed

import uarcs
from uarcs import Solver

NEW = mixed(1000, 6)


def tokens_of_lone_questions(profile, strategy):
    solver = Solver(Reasoner(), profile=profile, strategy=strategy)
    return [solver.solve(each.question).usage.generated_tokens for each in NEW]


@pytest.mark.parametrize("depth", [0, 8])
@pytest.mark.parametrize("below", ["", ",below=0.5", ",below=1"])
def test_a_given_width_is_measured_at_the_tokens_that_solve_spends(profile, depth, below):
    strategy = f"auto:n=8,width=4{below}"
    run = uarcs.evaluate(NEW, Reasoner(), strategies=[strategy], depth=depth, orders=1, profile=profile)
    assert list(run.rows[0]["generated_tokens"]) == tokens_of_lone_questions(profile, strategy)
    assert not run.setup.notes


@pytest.mark.parametrize(("strategy", "pinned"), [("auto", "auto:width=1"), ("auto:n=8", "auto:n=8,width=1")])
def test_advice_runs_the_width_that_was_measured(profile, tmp_path, strategy, pinned):
    run = uarcs.evaluate(NEW, Reasoner(), strategies=[strategy], profile=profile, out=tmp_path)
    advice, measured = uarcs.advise([tmp_path]), list(run.rows[0]["generated_tokens"])
    assert shlex.split(advice.best.command)[-2:] == ["--strategy", pinned]
    assert (
        tokens_of_lone_questions(profile, pinned) == measured != tokens_of_lone_questions(profile, strategy)
    )
    for notes in (run.setup.notes, advice.notes):
        assert any("measured at width 1" in note and pinned in note for note in notes)


@pytest.mark.parametrize(
    "options", [{"profile": "none"}, {"strategies": ["auto:price=0.001"]}, {"mean_budgets": [100]}]
)
def test_width_is_not_mentioned_where_a_lone_question_gets_no_more(profile, options):
    run = uarcs.evaluate(NEW, Reasoner(), **{"strategies": ["auto"], "profile": profile} | options)
    assert not run.setup.notes
    assert "width" not in uarcs.advise([run]).best.command
