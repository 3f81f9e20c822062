"""Put a backend, a profile, a verifier and a strategy together into the search for one question."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from uarcs.answers.tool_calls import WithToolCalls
from uarcs.api.options import DEFAULTS, OPTIONS, SOLUTIONS_IN_DEFAULT_BUDGET, Options, resolved
from uarcs.api.profiled import estimator_of
from uarcs.api.questions import PreparedQuestion, Question, ask
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import TEMPLATE_SWITCHES, Backend
from uarcs.core.errors import UarcsError
from uarcs.core.segmenter import first_cut
from uarcs.profiles.boundaries import learned_cut
from uarcs.profiles.profile import Profile
from uarcs.search.confidence import Estimator
from uarcs.search.context import Context
from uarcs.search.drawing import LiveSampler
from uarcs.search.ledger import Price
from uarcs.search.pool import Answers
from uarcs.search.running import Search
from uarcs.search.settings import Settings
from uarcs.search.verifier import Verifier
from uarcs.strategies import Spec, parse_strategy
from uarcs.verifiers.ensemble import Ensemble
from uarcs.verifiers.recorded_ensemble import RecordedEnsemble

_MEAN_BUDGETS_IN_DEFAULT_BUDGET = 4
_CPU_WIDTH = 64
_SERVED_LENGTH_FACTOR = 4
"""Served models are larger, write longer solutions and seldom loop."""
_THINKING_TOKENS = 4096
"""They are added to a solution's length cap for a model that is known to reason at length."""


@dataclass(frozen=True)
class LoadedModels:
    """What a solver has loaded."""

    backend: Backend
    profile: Profile | None
    verifier: Verifier | None
    """Takes the place of the profile's ensemble."""
    larger: Backend | None
    prices: Mapping[str, Price]


def strategy_spec(options: Options, profile: Profile | None) -> Spec:
    """Refuses what cannot run, before anything is loaded."""
    spec = parse_strategy(options.get("strategy") or DEFAULTS["strategy"])
    if options.get("mean_budget"):
        if not spec.steerable:
            raise UarcsError(
                "--mean-budget steers compute-optimal, or auto or uarcs with no price; use one, or --budget."
            )
        if profile is None:
            raise UarcsError("--mean-budget needs a --profile to predict the spend; `uarcs fit` makes one.")
        if spec.name == "auto" and not profile.manifest.decision:
            spec = parse_strategy("uarcs")
    if (
        "signal" in spec.options
        and spec.options["signal"] != "entropy"
        and not (profile and profile.manifest.policy)
    ):
        raise UarcsError("Every signal but entropy needs a --profile; `uarcs fit` makes one.")
    return spec


def prepared(question: Question, options: Options) -> PreparedQuestion:
    return ask(question, options.get("kind"), options.get("instruction"))


def usual_cap(asked: PreparedQuestion, served: bool) -> int:
    return asked.answers.max_tokens * (_SERVED_LENGTH_FACTOR if served else 1)


def solution_cap(backend: Backend, asked: PreparedQuestion, options: Options) -> int:
    usual = usual_cap(asked, "remote" in backend.info.capabilities)
    thinks = {"on": True, "off": False}.get(resolved(options)["thinking"], backend.info.thinks)
    return options.get("max_tokens") or usual + _THINKING_TOKENS * bool(thinks)


async def assemble(
    parts: LoadedModels, asked: PreparedQuestion, options: Options, alone: bool = False
) -> Search:
    spec, question, kind = strategy_spec(options, parts.profile), asked.answers.question, asked.answers.kind
    profile, verifier, reads_states = parts.profile, parts.verifier, False
    if profile is None:
        estimator = Estimator("there is no profile; `uarcs fit` makes one")
    elif kind not in profile.manifest.scope.kinds:
        profile, estimator = None, Estimator(f"the profile was not fitted on {kind} questions")
    else:
        recorded = parts.backend if isinstance(parts.backend, RecordedBackend) else None
        reads_states = profile.manifest.encoder == "states"
        if recorded and reads_states:
            verifier, reads_states = RecordedEnsemble(profile, question, recorded), False
        else:
            verifier = Ensemble(profile, question)
        estimator = estimator_of(profile, asked, options, spec.name)
    max_tokens, mean_budget = solution_cap(parts.backend, asked, options), options.get("mean_budget")
    usual_budget = max(
        SOLUTIONS_IN_DEFAULT_BUDGET * max_tokens, _MEAN_BUDGETS_IN_DEFAULT_BUDGET * (mean_budget or 0)
    )
    chosen = resolved(options)
    extras = _request_extras(chosen)
    # A forced answer would break the form that tools or a response format ask for.
    can_force = "continuation" in parts.backend.info.capabilities and not extras.keys() & {
        "tools",
        "response_format",
    }
    settings = Settings(
        question=question,
        kind=kind,
        budget=chosen["budget"] or usual_budget,
        max_tokens=max_tokens,
        temperature=chosen["temperature"],
        temperature_given=options.get("temperature") is not None,
        seed=chosen["seed"],
        mean_budget=mean_budget,
        max_cost=chosen["max_cost"],
        prices=parts.prices,
        cue=asked.answers.cue if can_force and chosen["force_answer"] else None,
        comparable=asked.answers.comparable,
        logprobs=bool(chosen["logprobs"] or profile),
        states=bool(chosen["states"] or reads_states),
        cut=partial(learned_cut, profile.weights.boundaries)
        if profile and profile.weights.boundaries.size
        else first_cut,
        whole_samples=not chosen["trace"] and not verifier and spec.name != "think",
        free_width=_free_width(parts.backend) if alone else 1,
        larger=parts.larger,
        elastic="remote" in parts.backend.info.capabilities and not options.get("max_tokens"),
        solutions_in_budget=0 if chosen["budget"] else SOLUTIONS_IN_DEFAULT_BUDGET,
        calibrated=profile is not None,
    )
    answers: Answers = WithToolCalls(asked.answers) if "tools" in extras else asked.answers
    context = Context(
        parts.backend,
        await parts.backend.render(asked.messages, extras),
        answers,
        settings,
        verifier,
        estimator,
        LiveSampler(),
    )
    if mean_budget and not profile:
        context.notes.append(
            f"the mean budget was not applied: the profile was not fitted on {kind} questions"
        )
    if verifier:
        verifier.check(context)
    return Search(context, spec.bind(profile), spec.label)


def _request_extras(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """What every call carries. An option at its default is left out, so the samples stay the same."""
    extras = dict(chosen["extras"] or {})
    for name, option in OPTIONS.items():
        if option.sent and chosen[name] != option.default:
            extras.setdefault(name, chosen[name])
    if (thinking := chosen["thinking"]) != "auto":
        extras[TEMPLATE_SWITCHES] = {"enable_thinking": thinking == "on", **extras.get(TEMPLATE_SWITCHES, {})}
    return extras


def _free_width(backend: Backend) -> int:
    """Decoding waits for memory until the batch is a sixteenth full: 4 sequences on a CPU, 16 on a GPU."""
    if "remote" in backend.info.capabilities:
        return 1
    return max(getattr(backend, "width", _CPU_WIDTH) // 16, 1)
