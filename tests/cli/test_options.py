"""Every front follows from the declared options."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from reasoner import Reasoner, problems

import uarcs
from uarcs.answers import KINDS
from uarcs.api.options import OPTIONS, SCOPED_OPTIONS
from uarcs.api.set_up import SET_UP
from uarcs.profiles.profile import Scope

HERE = Path(__file__).parent


def test_an_option_added_to_the_one_model_works_by_every_route(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE.parent), *sys.path])}
    subprocess.run([sys.executable, HERE / "with_added_option.py", tmp_path], env=environment, check=True)
    seen = json.loads((tmp_path / "seen.json").read_text())
    commands = ["uarcs solve", "uarcs fit", "uarcs eval", "uarcs serve"]
    assert seen["sent"] == {route: [5] for route in ["solve", "fit", "evaluate", "request", *commands]}
    assert "| `top_k` | `--top-k K` | solve, fit, eval, serve |" in seen["reference"]


def test_the_reference_is_up_to_date():
    written = reference.PAGE.read_text(encoding="utf-8")
    assert written == reference.page(), "docs/reference.md is stale; run `python tests/reference.py`."


def test_a_profile_stores_every_option_that_it_fixes():
    assert set(SCOPED_OPTIONS) <= set(Scope.model_fields)


def test_a_profile_fixes_every_option_that_is_sent_to_the_model():
    assert {name for name, option in OPTIONS.items() if option.sent} <= set(SCOPED_OPTIONS)


def test_the_solver_takes_all_of_the_declared_set_up():
    assert set(SET_UP) <= set(inspect.signature(uarcs.Solver).parameters)


def test_the_help_names_every_kind_of_answer():
    assert set(KINDS) <= set(re.findall(r"[\w-]+", OPTIONS["kind"].help))


@pytest.mark.parametrize("name", ["strategy", "profile", "temprature"])
def test_a_fit_refuses_an_option_that_it_does_not_take(name):
    with pytest.raises(uarcs.UarcsError, match=f"Unknown option '{name}'"):
        uarcs.fit(problems(0, 30), Reasoner(), **{name: "vote"})


def test_help_imports_nothing_slow():
    slow = "{'pydantic', 'numpy', 'asyncio', 'uarcs.answers', 'uarcs.search'}"
    script = f"import sys, uarcs.cli; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
