"""Apply a profile to one question, and say why where its calibration does not hold."""

from dataclasses import dataclass

from uarcs.api.options import Options
from uarcs.api.questions import Asked
from uarcs.core.context import Context
from uarcs.core.pool import Solution
from uarcs.profiles import confidence
from uarcs.profiles.profile import Profile
from uarcs.verifiers.ensemble import Ensemble

SCOPED_OPTIONS = ("temperature", "max_tokens", "instruction")


def fitted_options(profile: Profile) -> Options:
    scope = profile.manifest.scope
    return {
        "temperature": scope.temperature,
        "max_tokens": scope.max_tokens,
        "instruction": scope.instruction,
    }


@dataclass
class Calibration:
    profile: Profile
    ensemble: Ensemble
    asked: Asked
    options: Options
    strategy: str

    def __call__(self, context: Context, best: Solution) -> float | str:
        """The probability that `best` is right, or why it is unknown."""
        manifest, fitted = self.profile.manifest, fitted_options(self.profile)
        groups = context.pool.tally()
        if changed := [name for name in SCOPED_OPTIONS if self.options.get(name) != fitted.get(name)]:
            return f"the profile was fitted with another {changed[0]}"
        if len(self.asked.messages) > 1 or self.options.get("extras"):
            return "the profile was fitted on plain single questions, not conversations or other settings"
        if not manifest.confidence:
            return "the profile was fitted without an answer key"
        if self.strategy not in manifest.confidence:
            return f"the profile was not calibrated for {self.strategy}"
        if best.node.root is not context.root:
            return "the answer comes from another model or prompt"
        if best.answer is None or any(solution.score is None for group in groups for solution in group):
            return "the answer does not come from finished and scored solutions"
        if not self.ensemble.is_familiar():
            return "the question is unlike those that the profile was fitted on"
        chosen = next(group for group in groups if best in group)
        terms = confidence.evidence(chosen, groups, len(context.pool.solutions))
        return confidence.probability(manifest.confidence[self.strategy], terms)
