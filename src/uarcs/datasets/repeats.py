"""Questions that are no new evidence: repeats within the data, and those that a profile was fitted on."""

import unicodedata
from collections.abc import Sequence

from uarcs.core.identity import digest
from uarcs.datasets.problems import Problem, problems_digest
from uarcs.profiles.profile import Data

_DIGEST_CHARS = 12


def question_digest(question: str) -> str:
    """Blind to case and spacing. Profiles store these, so how it is worked out can never change."""
    return digest(unicodedata.normalize("NFC", question).casefold().split())[:_DIGEST_CHARS]


def without_repeats(problems: Sequence[Problem]) -> tuple[list[int], list[str]]:
    """The place of each question's first row, and a note on the other rows.

    Rows that differ only in case or spacing are one question, unless their keys differ too.
    """
    places, other_keys = [], 0
    keys, seen = dict[str, str | None](), set[tuple[str, str | None]]()
    for place, problem in enumerate(problems):
        alike = (question_digest(problem.question), problem.answer)
        if problem.question in keys:
            other_keys += problem.answer not in (None, keys[problem.question])
        elif alike not in seen:
            places.append(place)
        keys.setdefault(problem.question, problem.answer)
        seen.add(alike)
    if len(places) == len(problems):
        return places, []
    note = (
        f"Repeated questions count once: {len(problems) - len(places):,} of the {len(problems):,} rows "
        "repeat an earlier one"
    )
    return places, [f"{note}, {other_keys:,} with another key; check those." if other_keys else f"{note}."]


def overlap_notes(problems: Sequence[Problem], fitted: Data) -> list[str]:
    if fitted.question_digests:
        known = set(fitted.question_digests)
        shared = sum(question_digest(each.question) in known for each in problems)
    else:
        # An older profile has one digest of all its questions, which a fit takes in this order.
        first = sorted(problems, key=lambda each: digest(each.question))[: fitted.questions]
        shared = fitted.questions * (problems_digest(first) == fitted.digest)
    if not shared:
        return []
    which = f"{shared:,} of these {len(problems):,} questions"
    if shared == len(problems):
        which = f"these very questions, all {shared:,}"
    return [f"The profile was fitted on {which}, which flatters every row that uses it."]
