"""Best-of-N code review: write several reviews of a change, and let a judge with a rubric choose one.

    git diff | python examples/code_review.py - --judge A_STRONGER_MODEL

With no file it reviews a small sample change.
"""

import argparse
import fileinput

import uarcs
from uarcs.core.defaults import DEFAULT_MODEL

RUBRIC = (
    "The best review names a real bug in the change, says when it shows, and gives a fix. It invents nothing."
)
SAMPLE = """\
 def average(prices):
-    return sum(prices) / len(prices) if prices else 0
+    return sum(prices) / len(prices)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("diff", nargs="?")
parser.add_argument("--model", default=DEFAULT_MODEL)
parser.add_argument("--judge", help="default: the same model")
parser.add_argument("-n", type=int, default=4)
arguments = parser.parse_args()

change = SAMPLE
if arguments.diff:
    with fileinput.input(arguments.diff, encoding="utf-8") as lines:
        change = "".join(lines)
result = uarcs.solve(
    f"Review this change in at most three sentences. What could go wrong?\n\n```diff\n{change}```",
    arguments.model,
    kind="text",
    strategy=f"best-of-n:n={arguments.n}",
    verifier=uarcs.Judge(RUBRIC, arguments.judge, mode="choose"),
)
print(result.text)
print(
    f"\nChosen among {len(result.candidates)}, for {result.usage.generated_tokens} generated tokens in all."
)
