"""From a model's name to a backend."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from uarcs.backends import checkpoint
from uarcs.backends.loading import load_local
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import Backend
from uarcs.core.defaults import DEFAULT_MODEL

Model = str | Path | Backend


@dataclass(frozen=True)
class Models:
    """Every name is looked up in the same place: on the server if there is one, otherwise locally."""

    base_url: str | None
    connections: int
    precision: Literal["auto", "float"]
    cache_bytes: int | None

    def open(self, model: Model) -> Backend:
        if not isinstance(model, str | Path):
            return model
        if self.base_url is None:
            return load_local(str(model), self.precision, self.cache_bytes)
        from uarcs.backends.http.backend import HttpBackend

        return HttpBackend(self.base_url, str(model), self.connections)

    def identify(self, model: Model) -> tuple[str, str | None]:
        """The name, and the revision where it can be known without loading."""
        if not isinstance(model, str | Path):
            return model.info.name, model.info.revision
        local_folder = not self.base_url and Path(model).is_dir()
        return str(model), checkpoint.revision(Path(model)) if local_folder else None

    def recorded(self, model: Model, folder: Path, replay_only: bool) -> RecordedBackend:
        if self.base_url and model == DEFAULT_MODEL:
            model = self.open(model)
        name, revision = self.identify(model)
        return RecordedBackend(folder, name, None if replay_only else lambda: self.open(model), revision)
