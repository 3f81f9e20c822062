"""The profile format: a folder with `profile.json` and `weights.safetensors`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from uarcs.core.backend import Identity, ModelInfo
from uarcs.core.errors import UarcsError
from uarcs.profiles.decision import StoppingModel
from uarcs.profiles.difficulty import Table
from uarcs.profiles.policy import FittedPolicy
from uarcs.storage.files import drafts_of, replace_files

Floats = NDArray[np.float32]
EncoderName = Literal["states", "text"]

MANIFEST, _WEIGHTS = "profile.json", "weights.safetensors"
_OPTIONAL_WEIGHTS = ("step_heads", "boundaries", "difficulty", "held_out_steps")


class Scope(BaseModel, frozen=True):
    """Where a profile holds."""

    model: str
    revision: str
    kinds: list[str]
    temperature: float
    max_tokens: int | None
    instruction: str | None
    seed: int
    top_p: float = 1.0
    """This, `thinking` and `marks` were added in version 4."""
    thinking: Literal["auto", "on", "off"] = "auto"
    marks: dict[str, str] = {}

    @property
    def identity(self) -> Identity:
        return Identity(self.revision, self.marks)

    def objection(self, options: Mapping[str, Any], plain: bool) -> str | None:
        """Why a question is out of scope, given its values of the `options` that a profile fixes."""
        if changed := [name for name, value in options.items() if value != getattr(self, name)]:
            return f"the profile was fitted with another {changed[0]}"
        if not plain:
            return "the profile was fitted on plain single questions, not conversations or other settings"
        return None


class Data(BaseModel, frozen=True):
    name: str
    digest: str
    questions: int
    keyed_questions: int
    labelled_steps: int
    samples_per_question: int
    generated_tokens: int
    question_digests: list[str] = []
    """They show which of an evaluation's questions the profile has seen. Version 4 added them."""


class Manifest(BaseModel, frozen=True):
    format: Literal["uarcs-profile"] = "uarcs-profile"
    version: Literal[1, 2, 3, 4] = 4
    scope: Scope
    data: Data
    encoder: EncoderName
    policy: FittedPolicy | None = None
    """It is absent from a profile that has no step models."""
    vote_power: float
    """A vote counts for its score to this power."""
    confidence: dict[str, list[float]]
    """For each strategy, the weights of `confidence_terms`, then the intercept."""
    least_familiarity: float
    least_familiarity_by_kind: dict[str, float] = {}
    """It names the kinds of answer that have a higher bar. Version 4 added it."""
    mean_score: float
    """The mean score of held-out solutions. Live scores are watched for drift from it."""
    table: Table | None
    decision: StoppingModel | None = None
    """A profile has none if it was fitted without an answer key, or is of version 1."""
    card: dict[str, Any] = {}
    notes: list[str] = []
    """What the fit left out, and why."""
    weights_sha256: str = ""


@dataclass(frozen=True)
class Weights:
    """An array is empty where the profile lacks that model, as it may all but those for whole solutions."""

    step_heads: Floats
    """It has a row for each head and a column for each feature, with the intercept last."""
    solution_heads: Floats
    topic_centre: Floats
    topics: Floats
    boundaries: Floats
    difficulty: Floats
    held_out_steps: Floats
    """Rows of `policy.Reading`, from which the spend at a price is predicted."""


@dataclass(frozen=True)
class Profile:
    manifest: Manifest
    weights: Weights

    @cached_property
    def identity(self) -> str:
        """A digest that differs wherever scores would."""
        arrays = b"".join(np.asarray(array, np.float32).tobytes() for array in vars(self.weights).values())
        return hashlib.sha256(arrays).hexdigest()[:12]

    def check_model(self, model: ModelInfo) -> None:
        scope = self.manifest.scope
        if scope.identity.contradicts(model.identity):
            other = "other weights of that name" if scope.model == model.name else model.name
            raise UarcsError(
                f"The profile was fitted for {scope.model}, not {other}; run `uarcs fit` for this model."
            )
        if self.manifest.encoder == "states" and "states" not in model.capabilities:
            raise UarcsError(
                "The profile reads hidden states, which this backend lacks; fit with --encoder text."
            )

    def files(self) -> dict[str, bytes]:
        """Each file's content. The manifest comes first: it decides which weights are the profile's."""
        arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in vars(self.weights).items()}
        stored = safetensors.numpy.save(arrays)
        manifest = self.manifest.model_copy(update={"weights_sha256": hashlib.sha256(stored).hexdigest()})
        return {MANIFEST: manifest.model_dump_json().encode(), _WEIGHTS: stored}

    def save(self, folder: str | Path) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        replace_files({Path(folder, name): content for name, content in self.files().items()})

    @staticmethod
    def load(folder: str | Path) -> Profile:
        folder = Path(folder).parent if Path(folder).name == MANIFEST else Path(folder)
        try:
            manifest = Manifest.model_validate_json(
                (folder / MANIFEST).read_text("utf-8-sig", errors="replace")
            )
            stored = _stored_weights(folder / _WEIGHTS, manifest.weights_sha256)
        except OSError as error:
            raise UarcsError(
                f"Cannot read {error.filename}; give --profile a folder that `uarcs fit` wrote."
            ) from None
        except ValidationError as error:
            later = any(each["loc"] == ("version",) for each in error.errors())
            fix = (
                "was written by a later uarcs; upgrade to read it"
                if later
                else "is damaged; run `uarcs fit` again"
            )
            raise UarcsError(f"{folder / MANIFEST} {fix}.") from error
        arrays = dict.fromkeys(_OPTIONAL_WEIGHTS, np.zeros(0, np.float32)) | safetensors.numpy.load(stored)
        return Profile(manifest, Weights(*(arrays[field.name] for field in fields(Weights))))


def _stored_weights(file: Path, sha256: str) -> bytes:
    # A save that was killed between its two files has left the weights in a draft.
    for each in (*drafts_of(file), file):
        if hashlib.sha256(stored := each.read_bytes()).hexdigest() == sha256:
            return stored
    raise UarcsError(f"{file} does not belong to its {MANIFEST}; run `uarcs fit` again.")
