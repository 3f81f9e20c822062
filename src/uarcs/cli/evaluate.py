import gc
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.api.declaration import Option as Flag
from uarcs.cli import shared


@shared.takes(
    "eval",
    strategies=Flag(
        "Repeatable. Default: greedy and the votes, up to --depth.",
        "SPEC",
        flag="--strategy",
        plain_type=list[str],
    ),
    budgets=Flag("Hard cap for one question. Repeatable.", "TOKENS", flag="--budget", plain_type=list[int]),
    mean_budgets=Flag(
        "Target average. Needs a profile. Repeatable.", "TOKENS", flag="--mean-budget", plain_type=list[int]
    ),
    depth=Flag(
        "Draw N samples and average over their orders. Default: 8 without --strategy.", "N", plain_type=int
    ),
    orders=Flag("How many orders.", "N", 16, plain_type=int),
    limit=Flag("Take N of the questions, at random.", "N", plain_type=int),
    pool=Flag("Replay these samples of DATA's questions.", "FILE", plain_type=Path),
    concurrency=Flag("Questions at once. Default: 32.", "N", plain_type=int),
    **shared.COLUMNS,
)
def evaluate(
    data: shared.Data,
    out: Annotated[Path, Option(metavar="DIR", help="For the report, the results and the samples.")] = Path(
        "eval"
    ),
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate tokens, money and time.")] = False,
    grader: shared.Grader = None,
    timed: Annotated[int, Option(min=0, metavar="N", help="Also time N questions, alone and live.")] = 0,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Measure accuracy against compute, and write DIR/report.html. Run it again to resume."""
    from uarcs.cli import eval_display
    from uarcs.cli.progress import progress_bar
    from uarcs.evaluation import evaluate as evaluations

    if dry_run:
        estimate, served = evaluations.dry_run(data, **options), bool(options.get("base_url"))
        print(json.dumps(asdict(estimate)) if as_json else eval_display.estimate_text(estimate, served))
        return
    # A replay makes millions of short-lived objects, and each collection would scan every sample kept.
    gc.set_threshold(100_000)
    with shared.resumable(), progress_bar("questions") as show:
        evaluation = evaluations.evaluate(
            data, out=out, grader=grader, timed=timed, watch=lambda done: show("Evaluating", *done), **options
        )
    if as_json:
        setup = evaluation.setup
        print(json.dumps({"results": evaluation.summary(), "unit": setup.unit, "notes": setup.notes}))
    else:
        eval_display.show_evaluation(evaluation)
    print(f"Wrote {out / 'report.html'}", file=sys.stderr)
