import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.cli import shared
from uarcs.core.defaults import DEFAULT_MODEL


def serve(
    model: shared.Model = DEFAULT_MODEL,
    base_url: shared.BaseUrl = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs UARCS_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8000,
    strategy: shared.Strategy = "auto",
    budget: Annotated[
        int | None, Option(metavar="TOKENS", help="A request's default, and the most it may ask for.")
    ] = None,
    mean_budget: shared.MeanBudget = None,
    deadline: Annotated[float, Option(metavar="SECONDS", help="Like --budget, for time.")] = 300,
    max_cost: shared.MaxCost = None,
    price: shared.Price = None,
    profile: shared.Profile = None,
    verifier: shared.Verifier = None,
    larger_model: shared.LargerModel = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: a new one for each request.")] = None,
    temperature: shared.Temperature = None,
    top_p: shared.TopP = None,
    thinking: shared.Thinking = None,
    max_tokens: shared.MaxTokens = None,
    kind: shared.AnswerKind = None,
    instruction: shared.Instruction = None,
    max_requests: Annotated[int, Option(min=1, metavar="N", help="In flight; one more gets a 429.")] = 256,
    connections: Annotated[int, Option(metavar="N", help="Calls in flight to the upstream.")] = 256,
    database: Annotated[
        Path | None, Option(metavar="FILE", help="Keep answers here, for feedback and audits.")
    ] = None,
    sample_rate: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="Of prompts to store for labelling.")
    ] = 0,
    canary: Annotated[
        Path | None, Option(metavar="FILE", help="Questions with answers, rerun on a schedule.")
    ] = None,
    canary_every: Annotated[float, Option(min=1, metavar="SECONDS")] = 86400,
) -> None:
    """Serve /v1/chat/completions, /v1/models, /health and /metrics."""
    from uarcs import Solver
    from uarcs.monitoring.monitor import Monitor
    from uarcs.server.app import Limits, run

    options: dict[str, Any] = {
        "strategy": strategy,
        "mean_budget": mean_budget,
        "temperature": temperature,
        "top_p": top_p,
        "thinking": thinking,
        "max_tokens": max_tokens,
        "kind": kind,
        "instruction": instruction,
        "budget": budget,
        "deadline": deadline,
        "max_cost": max_cost,
    }
    solver = Solver(
        model,
        base_url=base_url,
        prices=shared.prices(price),
        profile=profile,
        verifier=verifier,
        larger_model=larger_model,
        connections=connections,
        **options,
    )
    limits = Limits(budget, deadline, max_cost, max_requests, seed, os.environ.get("UARCS_API_KEY") or None)
    run(solver, limits, Monitor(solver, database, sample_rate, canary, canary_every), host, port)
