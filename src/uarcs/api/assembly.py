"""Put a backend, a profile and a strategy together into the search for one question."""

from functools import partial

from uarcs.api.options import DEFAULT_TEMPERATURE, SOLUTIONS_IN_DEFAULT_BUDGET, THINKING_TOKENS, Options
from uarcs.api.profiled import Calibration
from uarcs.api.questions import Asked
from uarcs.core.backend import Backend
from uarcs.core.context import Context, Settings
from uarcs.core.errors import UarcsError
from uarcs.core.search import Calibrate, Search
from uarcs.core.segmenter import first_cut
from uarcs.profiles.boundaries import learned_cut
from uarcs.profiles.profile import Profile
from uarcs.strategies import Spec, parse_strategy
from uarcs.verifiers.ensemble import Ensemble

_MEAN_BUDGETS_IN_DEFAULT_BUDGET = 4


def strategy_spec(options: Options, profile: Profile | None) -> Spec:
    """Refuses what cannot run, before anything is loaded."""
    spec = parse_strategy(options.get("strategy") or "auto")
    if options.get("mean_budget"):
        spec = parse_strategy("uarcs") if spec.name == "auto" else spec
        if spec.name != "uarcs" or "price" in spec.options:
            raise UarcsError(
                "--mean-budget sets the price of `uarcs`; use that strategy with no price, or --budget."
            )
        if profile is None:
            raise UarcsError("--mean-budget needs a --profile to predict the spend; `uarcs fit` makes one.")
    if "signal" in spec.options and spec.options["signal"] != "entropy" and profile is None:
        raise UarcsError("Every signal but entropy needs a --profile; `uarcs fit` makes one.")
    return spec


def solution_cap(backend: Backend, asked: Asked, options: Options) -> int:
    return options.get("max_tokens") or asked.style.max_tokens + THINKING_TOKENS * backend.info.thinks


async def assemble(backend: Backend, profile: Profile | None, asked: Asked, options: Options) -> Search:
    spec, question, kind = strategy_spec(options, profile), asked.answers.question, asked.answers.kind
    calibrate: Calibrate | str = "there is no profile; `uarcs fit` makes one"
    if profile and kind not in profile.manifest.scope.kinds:
        profile, calibrate = None, f"the profile was not fitted on {kind} questions"
    ensemble = None
    if profile:
        ensemble = Ensemble(profile, question)
        calibrate = Calibration(profile, ensemble, asked, options, spec.name)
    max_tokens, mean_budget = solution_cap(backend, asked, options), options.get("mean_budget")
    temperature = options.get("temperature")
    settings = Settings(
        budget=options.get("budget")
        or max(
            SOLUTIONS_IN_DEFAULT_BUDGET * max_tokens, _MEAN_BUDGETS_IN_DEFAULT_BUDGET * (mean_budget or 0)
        ),
        max_tokens=max_tokens,
        temperature=DEFAULT_TEMPERATURE if temperature is None else temperature,
        seed=options.get("seed") or 0,
        mean_budget=mean_budget,
        cue=asked.style.cue,
        comparable=asked.style.comparable,
        states=bool(options.get("states") or (profile and profile.manifest.encoder == "states")),
        cut=partial(learned_cut, profile.weights.boundaries) if profile else first_cut,
    )
    context = Context(backend, await backend.render(asked.messages), asked.answers, settings, ensemble)
    return Search(context, spec.bind(profile), spec.label, question, calibrate)
