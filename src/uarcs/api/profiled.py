"""Apply a profile to one question, and say why where its calibration does not hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from uarcs.api.options import DEFAULTS, Options, scoped
from uarcs.api.questions import PreparedQuestion
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import Backend
from uarcs.core.defaults import NO_PROFILE
from uarcs.profiles import confidence
from uarcs.profiles.decision import Evidence, confidence_terms
from uarcs.profiles.profile import Profile
from uarcs.search.context import Context
from uarcs.search.pool import Solution
from uarcs.verifiers import text_encoder
from uarcs.verifiers.ensemble import is_familiar


def load_profile(given: str | Path | Profile | None) -> Profile | None:
    if not isinstance(given, str | Path):
        return given
    return None if str(given) == NO_PROFILE else Profile.load(given)


def serves(shipped: Profile, backend: Backend, replay_only: bool) -> bool:
    """Nobody asked for the shipped profile, so it steps aside where another would be refused."""
    info = backend.info
    if isinstance(backend, RecordedBackend) and replay_only and not backend.scores_by(shipped.identity).known:
        return False
    return not info.identity.contradicts(shipped.manifest.scope.identity) and "states" in info.capabilities


def prepare(profile: Profile, backend: Backend) -> None:
    profile.check_model(backend.info)
    if profile.manifest.encoder == "text":
        text_encoder.load()
    elif isinstance(backend, RecordedBackend):
        backend.keeps_states = True


def fitted_options(profile: Profile) -> Options:
    fitted = scoped(dict(profile.manifest.scope))
    # The usual temperature counts as none given, which leaves prose greedy.
    return cast(Options, {name: value for name, value in fitted.items() if value != DEFAULTS[name]})


@dataclass
class ConfidenceEstimator:
    profile: Profile
    asked: PreparedQuestion
    options: Options
    strategy: str

    def __call__(self, context: Context, best: Solution) -> float | str:
        """The probability that `best` is right, or why it is unknown."""
        manifest, fitted = self.profile.manifest, scoped(dict(self.profile.manifest.scope))
        groups = context.pool.tally()
        used = scoped({**self.options, "temperature": context.settings.temperature})
        if changed := [name for name in used if used[name] != fitted[name]]:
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
        if not is_familiar(context, self.profile):
            return "the question is unlike those that the profile was fitted on"
        chosen = next(group for group in groups if best in group)
        terms = confidence_terms(
            Evidence(groups, len(context.pool), context.settings.kind == "choice"), chosen, manifest.decision
        )
        return confidence.probability(manifest.confidence[self.strategy], terms)
