import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uarcs.api.declaration import Option as Flag
from uarcs.cli import shared
from uarcs.core.defaults import QUICK_FIT_TOKENS


@shared.takes(
    "fit",
    budget=Flag("Hard cap on the tokens of the whole fit.", "TOKENS", QUICK_FIT_TOKENS, plain_type=int),
    samples=Flag("Solutions for each question.", "N", 8, plain_type=int),
    encoder=Flag("states (the model's own; the default) or text.", "NAME"),
    heads=Flag("In the ensemble: 3 to 5.", "N", 4, plain_type=int),
    compare=Flag(
        "Also run this strategy for the compute-optimal table. Repeatable.", "SPEC", plain_type=list[str]
    ),
    step_labels=Flag("Train the step heads on these, not on the rollouts.", "FILE", plain_type=Path),
    **shared.COLUMNS,
)
def fit(
    data: shared.Data,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the profile.")] = Path("profile"),
    grader: shared.Grader = None,
    as_json: shared.Json = False,
    **options: Any,
) -> None:
    """Train verifier, calibration and policy for one model. Run it again to resume."""
    import uarcs
    from uarcs.cli import fit_display

    with shared.resumable(), fit_display.progress_view() as watch:
        profile = uarcs.fit(data, out=out, grader=grader, watch=watch, **options)
    if as_json:
        shown = {"scope", "data", "encoder", "card", "notes"}
        print(profile.manifest.model_dump_json(include=shown, exclude={"data": {"question_digests"}}))
    else:
        fit_display.show_card(profile.manifest)
    print(f"Use it with: uarcs solve --profile {out} QUESTION", file=sys.stderr)
