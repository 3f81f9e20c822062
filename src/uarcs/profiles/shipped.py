"""The profile that comes with the package, for the default model."""

from functools import cache
from pathlib import Path

from uarcs.profiles.profile import Profile

FOLDER = Path(__file__).with_name("smollm2-1.7b-instruct")


def shipped_profile(name: str, revision: str | None) -> Profile | None:
    """The one for these weights or, until they are known, for a model of this name."""
    scope = _load().manifest.scope
    return _load() if (revision == scope.revision if revision else name == scope.model) else None


@cache
def _load() -> Profile:
    return Profile.load(FOLDER)
