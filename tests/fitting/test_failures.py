import asyncio
import json
import re

import pytest
from reasoner import Reasoner, mixed, question_of
from upstream import Upstream, completion

import uarcs
from uarcs import UarcsError
from uarcs.core.errors import CallFailed, UpstreamError
from uarcs.samples.rollouts import roll_out
from uarcs.verifiers.judge import NoVerdict

SHORT = {"max_tokens": 60, "samples": 4, "trials": 0}
ASKED = mixed(0, 26)


class Failing(Reasoner):
    def __init__(self, fails, error=None):
        super().__init__()
        self.fails, self.error = fails, error or CallFailed("down at gpu7.internal", retry=False)
        self.asked = set()

    async def generate(self, request, reply):
        self.asked.add(number := int(re.search(r"\d+", question_of(request.prompt))[0]))
        if self.fails(number, request):
            reply.exact = True
            raise self.error
        await super().generate(request, reply)


def undecided_on_the_first(problem, text):
    if problem.id == "0":
        raise NoVerdict("Hard to say at gpu7.internal")
    return "wrongly" not in text


@pytest.fixture(scope="module")
def without_the_first():
    return uarcs.fit(ASKED[1:], Reasoner(), **SHORT)


@pytest.mark.parametrize(
    ("fails", "grader"),
    [
        (lambda number, _: number == 0, None),
        (lambda number, request: number == 0 and request.path[-1].number == 1, None),
        (lambda *_: False, undecided_on_the_first),
    ],
    ids=["every call", "one sample", "the grader"],
)
def test_a_question_that_fails_is_named_and_teaches_nothing(without_the_first, fails, grader):
    model = Failing(fails)
    profile = uarcs.fit(ASKED, model, grader=grader, **SHORT)
    assert profile.identity == without_the_first.identity
    assert profile.manifest.data.generated_tokens == model.generated
    assert "On 1 of 26 questions (0), the rollouts failed" in profile.manifest.notes[0]
    assert "gpu7" not in profile.manifest.model_dump_json()


def test_the_command_goes_on_without_a_question_that_is_too_long(run, simulate, tmp_path):
    simulate(Reasoner())
    rows = [(each.question + " Go on." * 3000 * (each.id < "2"), each.answer) for each in mixed(0, 40)]
    lines = (json.dumps({"question": question, "answer": answer}) for question, answer in rows)
    (tmp_path / "data.jsonl").write_text("\n".join(lines))
    arguments = ["fit", tmp_path / "data.jsonl", "--out", tmp_path, "--max-tokens", 60, "--samples", 4]
    status, out, _ = run(*arguments)
    assert status == 0
    assert "On 12 of 40 questions" in out


def test_a_failed_trial_is_no_wrong_answer_in_the_table():
    model = Failing(lambda number, request: number < 3 and not request.path[-1].temperature)
    manifest = uarcs.fit(ASKED, model, compare=["greedy"], **SHORT).manifest
    assert {len(column) for column in manifest.table.accuracy.values()} == {23}
    assert "On 3 of 26 questions" in manifest.notes[0]


def test_too_many_failures_are_not_blamed_on_the_budget():
    with pytest.raises(UarcsError, match=r"only 16 are left.*On 10 of 26 questions"):
        uarcs.fit(ASKED, Failing(lambda number, _: number < 10), **SHORT)


@pytest.mark.parametrize(("error", "most"), [(UpstreamError("bad key"), 12), (CallFailed("down"), 44)])
def test_a_model_that_serves_nothing_is_not_asked_every_question(error, most):
    model = Failing(lambda *_: True, error)
    with pytest.raises(type(error), match=str(error)):
        uarcs.fit(mixed(0, 200), model, **SHORT)
    assert len(model.asked) <= most


def test_solutions_that_a_default_cap_cut_off_are_finished_before_they_are_marked():
    def reply(body, _):
        room = body.get("max_tokens") or body["max_completion_tokens"]
        return (
            completion("The answer is 1.", tokens=3000) if room > 3000 else completion("So", "length", room)
        )

    with Upstream(reply) as upstream, uarcs.Solver(base_url=upstream.url) as solver:
        found = asyncio.run(roll_out(solver, ASKED[0], 2, 10**6, branch=False))
    assert list(found.right.values()) == [True, True]


def test_a_fit_on_a_server_without_onnxruntime_says_so_before_any_call(monkeypatch, tmp_path):
    monkeypatch.setattr("uarcs.core.libraries.find_spec", lambda module: module != "onnxruntime")
    with Upstream(lambda *_: "7", owned_by="vllm") as upstream:
        with pytest.raises(UarcsError, match="A fit on a server needs onnxruntime"):
            uarcs.fit(ASKED, base_url=upstream.url, out=tmp_path / "profile")
        assert not upstream.bodies
    assert not (tmp_path / "profile").exists()
