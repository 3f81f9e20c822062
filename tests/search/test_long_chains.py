import pytest
from simulated import Simulated, solution

from uarcs import Node, Solver
from uarcs.core.node import Fork, fold
from uarcs.core.span import Span
from uarcs.search.verifier import Score, Verifier


@pytest.mark.parametrize("strategy", ["uarcs:price=1", "dvts:n=1,m=1"])
def test_stepping_reads_a_chain_no_more_often_when_it_is_longer(monkeypatch, strategy):
    walks, steps = [], Node.steps.fget
    monkeypatch.setattr(Node, "steps", property(lambda node: walks.append(node) or steps(node)))

    def walks_for(length):
        walks.clear()
        options = {"verifier": Constant(), "max_tokens": 4000, "strategy": strategy}
        result = Solver(Simulated(lambda *_: solution(7, length)), **options).solve("How many are 3 and 4?")
        assert (result.answer, len(result.trace.steps)) == ("7", length + 1)
        return len(walks)

    assert walks_for(100) == walks_for(10)


class Constant(Verifier):
    scores_steps = True

    async def score(self, context, nodes):
        return [Score(0.5) for _ in nodes]


def test_a_running_total_adds_each_step_once():
    node, known, added = Node(Node(), (Fork(0, 0, 1.0),)), {}, []
    for number in range(1, 20):
        node = node.child(Span((number,), ("a",), (0.0,), (0.0,)))
        total = fold(node, known, 0, lambda total, step: added.append(step) or total + step.step.ids[0])
        assert (total, node.depth) == (sum(node.span.ids), number)
    assert added == node.steps


def test_a_probe_gives_an_interim_answer_and_leaves_the_chain_running():
    interim = []

    async def probing(context):
        (tip,) = await context.step([context.root])
        interim.append(await context.probe(tip))
        await context.finish([tip])

    model = Simulated(lambda *_: f"<think>\n{solution(6)}\n</think>\n{solution(7)}")
    result = Solver(model).solve("How many are 3 and 4?", strategy=probing)
    assert (interim, result.votes, result.forced) == (["5"], {"7": 1}, False)
    assert result.usage.generated_tokens == model.generated
    assert any(each.path[-1].inserted.startswith("\n</think>") for each in model.requests)
