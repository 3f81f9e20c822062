import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.cli import shared


@shared.takes("serve")
def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs UARCS_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8000,
    budget: Annotated[
        int | None, Option(metavar="TOKENS", help="A request's default, and the most it may ask for.")
    ] = None,
    deadline: Annotated[float, Option(metavar="SECONDS", help="Like --budget, for time.")] = 300,
    seed: Annotated[int | None, Option(metavar="N", help="Default: a new one for each request.")] = None,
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
    **options: Any,
) -> None:
    """Serve /v1/chat/completions, /v1/models, /health and /metrics."""
    from uarcs import Solver
    from uarcs.monitoring.monitor import Monitor
    from uarcs.server.app import Limits, run

    solver = Solver(budget=budget, deadline=deadline, connections=connections, **options)
    api_key = os.environ.get("UARCS_API_KEY") or None
    limits = Limits(budget, deadline, options.get("max_cost"), max_requests, seed, api_key)
    run(solver, limits, Monitor(solver, database, sample_rate, canary, canary_every), host, port)
