import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from uarcs.cli import shared


@shared.takes("advise")
def advise(
    runs: Annotated[list[Path], Argument(metavar="DIR...", help="What `uarcs eval` wrote, for each model.")],
    accuracy: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Wanted, such as 0.8. Default: the best model's single pass, or near the best.",
        ),
    ] = None,
    latency: Annotated[
        float | None, Option("--latency", "--deadline", metavar="SECONDS", help="For 95% of questions.")
    ] = None,
    slots: Annotated[
        int | None, Option(metavar="N", help="Calls that one question can run at once. Default: no limit.")
    ] = None,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Name the cheapest model, strategy and budget that reach the accuracy wanted."""
    import uarcs
    from uarcs.cli import eval_display

    advice = uarcs.advise(runs, accuracy=accuracy, latency=latency, slots=slots, **options)
    if as_json:
        print(json.dumps(asdict(advice)))
    else:
        eval_display.show_advice(advice)
