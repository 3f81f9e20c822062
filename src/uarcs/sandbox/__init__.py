"""Run model-written Python against tests, cut off from the machine."""

from uarcs.sandbox.examples import visible_tests
from uarcs.sandbox.limits import Limits
from uarcs.sandbox.report import Ending, Outcome, Report
from uarcs.sandbox.runner import require_sandbox, run_tests

__all__ = ["Ending", "Limits", "Outcome", "Report", "require_sandbox", "run_tests", "visible_tests"]
