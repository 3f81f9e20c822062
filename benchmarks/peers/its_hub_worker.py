"""Run its-hub's own adaptive votes for `headline`, over given answers. Prints each pick and samples used."""

import asyncio
import json
import logging
import random
import sys

from its_hub.core.algorithms.adaptive_self_consistency import AdaptiveSelfConsistency
from its_hub.core.algorithms.beta_self_consistency import BetaSelfConsistency

SETTINGS = {
    AdaptiveSelfConsistency: (0.51, 0.6, 0.7, 0.75, 0.9),
    BetaSelfConsistency: (0.7, 0.8, 0.85, 0.9, 0.95),
}
BUDGETS = (8, 12, 16)


class Dealer:
    """Answers one call at a time, so that a call which the vote never waited for is never made."""

    def __init__(self, answers):
        self.answers, self.dealt, self.turn = answers, 0, asyncio.Lock()

    async def agenerate(self, _model, batch, **_):
        async with self.turn:
            for _ in range(4):
                await asyncio.sleep(0)
            first, self.dealt = self.dealt, self.dealt + len(batch)
        # It leaves tool calls out of a vote, which is how a sample with no answer is kept from winning one.
        return [
            {"role": "assistant", "content": str(answer), "tool_calls": answer is None}
            for answer in self.answers[first : self.dealt]
        ]


async def vote(algorithm, threshold, budget, answers):
    dealer = Dealer(answers)
    if all(answer is None for answer in answers[:budget]):
        return None, budget
    result = await algorithm(threshold, orchestrator=dealer).ainfer(
        None, "", budget, return_response_only=False
    )
    return result.selected_index, dealer.dealt


async def main():
    logging.disable()
    random.seed(0)
    searches = json.load(sys.stdin)
    outcomes = {
        f"{algorithm.__name__}, threshold {threshold}, at most {budget}": [
            await vote(algorithm, threshold, budget, answers) for answers in searches
        ]
        for algorithm, thresholds in SETTINGS.items()
        for threshold in thresholds
        for budget in BUDGETS
    }
    print(json.dumps(outcomes))


if __name__ == "__main__":
    asyncio.run(main())
