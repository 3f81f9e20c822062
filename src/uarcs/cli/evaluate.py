import gc
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.cli import shared


def evaluate(
    data: shared.Data,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeatable. Default: greedy and the votes, up to --depth."),
    ] = None,
    budget: Annotated[
        list[int] | None, Option(metavar="TOKENS", help="Hard cap for one question. Repeatable.")
    ] = None,
    mean_budget: Annotated[
        list[int] | None, Option(metavar="TOKENS", help="Target average. Needs a profile. Repeatable.")
    ] = None,
    depth: Annotated[
        int | None,
        Option(
            metavar="N", help="Draw N samples and average over their orders. Default: 8 without --strategy."
        ),
    ] = None,
    orders: Annotated[int, Option(metavar="N", help="How many orders.")] = 16,
    limit: Annotated[int | None, Option(metavar="N", help="Take N of the questions, at random.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the report, the results and the samples.")] = Path(
        "eval"
    ),
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate tokens, money and time.")] = False,
    grader: shared.Grader = None,
    pool: Annotated[
        Path | None, Option(metavar="FILE", help="Replay these samples of DATA's questions.")
    ] = None,
    timed: Annotated[int, Option(min=0, metavar="N", help="Also time N questions, alone and live.")] = 0,
    question_column: shared.Column = None,
    answer_column: shared.Column = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="Questions at once. Default: 32.")] = None,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Measure accuracy against compute, and write DIR/report.html. Run it again to resume."""
    from uarcs.cli import eval_display
    from uarcs.cli.progress import progress_bar
    from uarcs.evaluation import evaluate as evaluations

    options |= {
        "strategies": strategy,
        "budgets": budget,
        "mean_budgets": mean_budget,
        "depth": depth,
        "orders": orders,
        "limit": limit,
        "pool": pool,
        "question_column": question_column,
        "answer_column": answer_column,
        "concurrency": concurrency,
    }
    if dry_run:
        estimate, served = evaluations.dry_run(data, **options), bool(options.get("base_url"))
        print(json.dumps(asdict(estimate)) if as_json else eval_display.estimate_text(estimate, served))
        return
    # A replay makes millions of short-lived objects, and each collection would scan every sample kept.
    gc.set_threshold(100_000)
    with shared.resumable(), progress_bar("questions") as show:
        evaluation = evaluations.evaluate(
            data,
            out=out,
            grader=grader,
            timed=timed,
            watch=lambda progress: show("Evaluating", *progress),
            **options,
        )
    if as_json:
        setup = evaluation.setup
        print(json.dumps({"results": evaluation.summary(), "unit": setup.unit, "notes": setup.notes}))
    else:
        eval_display.show_evaluation(evaluation)
    print(f"Wrote {out / 'report.html'}", file=sys.stderr)
