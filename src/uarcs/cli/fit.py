import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.cli import shared
from uarcs.core.defaults import QUICK_FIT_TOKENS


def fit(
    data: shared.Data,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the profile.")] = Path("profile"),
    budget: Annotated[
        int, Option(metavar="TOKENS", help="Hard cap on the tokens of the whole fit.")
    ] = QUICK_FIT_TOKENS,
    samples: Annotated[int, Option(metavar="N", help="Solutions for each question.")] = 8,
    encoder: Annotated[
        Any, Option(metavar="NAME", parser=str, help="states (the model's own; the default) or text.")
    ] = None,
    heads: Annotated[int, Option(metavar="N", help="In the ensemble: 3 to 5.")] = 4,
    compare: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Also run this strategy for the compute-optimal table. Repeatable."),
    ] = None,
    step_labels: Annotated[
        Path | None, Option(metavar="FILE", help="Train the step heads on these, not on the rollouts.")
    ] = None,
    question_column: shared.Column = None,
    answer_column: shared.Column = None,
    grader: shared.Grader = None,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Train verifier, calibration and policy for one model. Run it again to resume."""
    import uarcs
    from uarcs.cli import fit_display

    with shared.resumable(), fit_display.progress_view() as watch:
        profile = uarcs.fit(
            data,
            out=out,
            budget=budget,
            samples=samples,
            encoder=encoder,
            heads=heads,
            compare=compare or (),
            step_labels=step_labels,
            question_column=question_column,
            answer_column=answer_column,
            grader=grader,
            watch=watch,
            **options,
        )
    if as_json:
        shown = {"scope", "data", "encoder", "card", "notes"}
        print(profile.manifest.model_dump_json(include=shown, exclude={"data": {"question_digests"}}))
    else:
        fit_display.show_card(profile.manifest)
    print(f"Use it with: uarcs solve --profile {out} QUESTION", file=sys.stderr)
