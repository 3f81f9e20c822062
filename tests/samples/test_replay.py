import pytest
from reasoner import Reasoner, mixed

import uarcs

USES_OF_THE_MODEL = {
    "step": lambda context, leaf: context.step(context.fork(context.root)),
    "score a step": lambda context, leaf: context.score(leaf.steps[:1]),
    "insert": lambda context, leaf: context.insert(leaf, " Wait."),
    "adopt": lambda context, leaf: context.adopt(["Then we add rightly\n"]),
    "restart": lambda context, leaf: context.restart(context.source.prompt.messages),
    "consult": lambda context, leaf: context.consult(context.source.prompt.messages, 5),
    "probe": lambda context, leaf: context.probe(leaf.steps[0]),
    "another temperature": lambda context, leaf: context.sample(1, 0.1),
    "none": lambda context, leaf: context.score([leaf]),
}


@pytest.mark.parametrize("use", USES_OF_THE_MODEL)
def test_a_strategy_that_needs_more_than_whole_samples_runs_once_for_real(profile, use):
    async def strategy(context):
        await USES_OF_THE_MODEL[use](context, (await context.sample(1))[0])

    run = uarcs.evaluate(
        mixed(1000, 2), Reasoner(), strategies=[strategy], depth=2, orders=2, profile=profile
    )
    assert run.rows[0].orders == (2 if use == "none" else 1)
