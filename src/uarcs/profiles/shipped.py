"""The profile that comes with the package, for the default model."""

from functools import cache
from pathlib import Path

from uarcs.core.backend import Identity
from uarcs.profiles.profile import Profile

FOLDER = Path(__file__).with_name("smollm2-1.7b-instruct")


def shipped_profile(name: str, identity: Identity | None) -> Profile | None:
    """The one for these weights or, until they are known, for a model of this name."""
    scope = _load().manifest.scope
    serves = not identity.contradicts(scope.identity) if identity else name == scope.model
    return _load() if serves else None


@cache
def _load() -> Profile:
    return Profile.load(FOLDER)
