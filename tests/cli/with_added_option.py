"""Add `top_k` to `Options`, use it by every route, and save what the model was sent.

A profile fixes this option, so the stored format gets a field for it too. Nothing else is edited.
It runs in a process of its own, since the rest of the package reads `Options` as it is imported.
"""

import importlib.util
import json
import sys
from pathlib import Path

FIELD = """
    top_k: Annotated[int | None, Option("Keep the likeliest.", "K", scoped=True, client=True, sent=True)]
"""


def import_with(field, before, module, folder):
    source = Path(importlib.util.find_spec(module).origin).read_text()
    (edited := folder / f"{module}.py").write_text(
        source.replace(f"\n    {before}: ", f"{field}    {before}: ", 1)
    )
    spec = importlib.util.spec_from_file_location(module, edited)
    sys.modules[module] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[module])


def use_it(folder):
    from unittest.mock import patch

    import reference
    from clients import client_of
    from reasoner import Reasoner, problems
    from upstream import serving

    import uarcs
    from uarcs.cli import app

    model, questions, data = Reasoner(), problems(0, 30), folder / "data.csv"
    data.write_text("\n".join(["question;answer", *(f"{each.question};{each.answer}" for each in questions)]))
    question = questions[0].question

    def command(*arguments):
        app([*map(str, arguments), "--max-tokens", "60", "--top-k", "5"], standalone_mode=False)

    def request(solver, **fields):
        with serving(solver) as url:
            messages = [{"role": "user", "content": question}]
            client_of(url).chat.completions.create(model="uarcs", messages=messages, extra_body=fields)

    routes = {
        "solve": lambda: uarcs.solve(question, model, top_k=5),
        "fit": lambda: uarcs.fit(questions, model, max_tokens=60, samples=4, trials=5, top_k=5),
        "evaluate": lambda: uarcs.evaluate(questions[:2], model, strategies=["greedy"], top_k=5),
        "request": lambda: request(uarcs.Solver(model), top_k=5),
        "uarcs solve": lambda: command("solve", question),
        "uarcs fit": lambda: command("fit", data, "--samples", 4, "--out", folder / "profile"),
        "uarcs eval": lambda: command("eval", data, "--limit", 2, "--depth", 2, "--out", folder / "eval"),
        "uarcs serve": lambda: command("serve"),
    }
    sent = {}
    with (
        patch("uarcs.api.models.load_local", lambda *_: model),
        patch("uarcs.server.app.run", lambda solver, *_: request(solver)),
    ):
        for name, route in routes.items():
            model.requests.clear()
            route()
            sent[name] = list({each.prompt.extras.get("top_k") for each in model.requests})
    return {"sent": sent, "reference": reference.page()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    import_with(FIELD, "strategy", "uarcs.api.options", folder)
    import_with("\n    top_k: int | None = None\n", "marks", "uarcs.profiles.profile", folder)
    (folder / "seen.json").write_text(json.dumps(use_it(folder)))
