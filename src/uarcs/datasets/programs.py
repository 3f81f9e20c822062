"""HumanEval and MBPP rows: what search may see, and the hidden tests that grade it."""

from typing import Any, NamedTuple


class Task(NamedTuple):
    question: str
    solution: str
    preamble: str
    """Run before the program: the imports and helpers that the question takes as given."""
    tests: tuple[str, ...]


def coding_task(fields: dict[str, Any]) -> Task | None:
    """`fields` has lower-case names with no underscores."""
    if {"prompt", "entrypoint", "test", "canonicalsolution"} <= fields.keys():
        stub = fields["prompt"]
        question = f"Complete this Python function.\n\n```python\n{stub.strip()}\n```"
        return Task(
            question,
            stub + fields["canonicalsolution"],
            stub,
            (f"{fields['test']}\ncheck({fields['entrypoint']})",),
        )
    if fields.get("testlist") and "code" in fields:
        text, asserts = fields.get("text") or fields.get("prompt"), fields["testlist"]
        setup = "\n".join([*fields.get("testimports", ()), fields.get("testsetupcode") or ""]).strip()
        question = f"{text}\nYour Python code should pass this test:\n{asserts[0]}"
        return Task(question, fields["code"], "", tuple(f"{setup}\n{each}".strip() for each in asserts))
    return None
