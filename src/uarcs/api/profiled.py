"""Open a profile, and apply it to a backend and to a question's options."""

from pathlib import Path
from typing import cast

from uarcs.api.options import DEFAULTS, Options, scoped
from uarcs.api.questions import PreparedQuestion
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import Backend
from uarcs.core.defaults import NO_PROFILE
from uarcs.profiles.estimator import ConfidenceEstimator
from uarcs.profiles.profile import Profile
from uarcs.verifiers import text_encoder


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


def estimator_of(
    profile: Profile, asked: PreparedQuestion, options: Options, strategy: str
) -> ConfidenceEstimator:
    plain = len(asked.messages) == 1 and not options.get("extras")
    return ConfidenceEstimator(profile.manifest.scope.objection(scoped(options), plain), profile, strategy)
