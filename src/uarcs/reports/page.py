"""Put the figures, the tables and the trees into one page."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader

from uarcs.reports import analysis, plots, tables
from uarcs.reports.diagnosis import diagnose
from uarcs.reports.listings import Listing
from uarcs.reports.results import Evaluation


def write_report(evaluation: Evaluation, listings: list[Listing], file: Path) -> None:
    setup, pace = evaluation.setup, analysis.pace(evaluation)
    measures = {
        f"Generated {setup.unit}": lambda row: row["generated_tokens"],
        "FLOPs": lambda row: row["flops"] if setup.parameters else None,
        "Cost": evaluation.cost,
        "Estimated seconds": lambda row: pace and pace.seconds(row),
    }
    script = files(__package__).joinpath("questions.js").read_text("utf-8")
    environment = Environment(loader=PackageLoader("uarcs", "."), autoescape=True)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    page = environment.get_template("reports/report.html").stream(
        evaluation=evaluation,
        setup=setup,
        findings=diagnose(evaluation),
        curves={
            name: plots.accuracy_against(evaluation, name, measure) for name, measure in measures.items()
        },
        plots=plots,
        tables=tables,
        limited=any(row["limited"].any() for row in evaluation.rows),
        labels=[row.label for row in evaluation.rows],
        listings=listings,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page.dump(str(file), "utf-8", errors="replace")
