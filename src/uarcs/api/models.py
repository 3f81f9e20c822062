"""From a model's name to a backend."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from uarcs.backends import checkpoint
from uarcs.backends.loading import load_local
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import Backend, Identity
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.libraries import require

Model = str | Path | Backend


class Cluster(NamedTuple):
    address: str
    workers: int | None


@dataclass(frozen=True)
class Models:
    """Every name is looked up in the same place: on the server if there is one, otherwise locally."""

    base_url: str | None
    connections: int
    precision: Literal["auto", "float"]
    cache_bytes: int | None
    _closers: list[Callable[[], None]] = field(default_factory=list)

    def open(self, model: Model, cluster: Cluster | None = None) -> Backend:
        if cluster:
            return self._spread(model, cluster)
        if not isinstance(model, str | Path):
            return model
        if self.base_url is None:
            return load_local(str(model), self.precision, self.cache_bytes)
        from uarcs.backends.http.backend import HttpBackend

        return HttpBackend(self.base_url, str(model), self.connections)

    def identify(self, model: Model) -> tuple[str, Identity | None]:
        """The name, and the identity where it can be known without loading."""
        if not isinstance(model, str | Path):
            return model.info.name, model.info.identity
        local_folder = not self.base_url and Path(model).is_dir()
        return str(model), checkpoint.identity(Path(model)) if local_folder else None

    def recorded(
        self, model: Model, folder: Path, replay_only: bool = False, cluster: Cluster | None = None
    ) -> RecordedBackend:
        if self.base_url and model == DEFAULT_MODEL:
            model = self.open(model).info.name
        name, identity = self.identify(model)
        load = None if replay_only else partial(self.open, model, cluster)
        backend = RecordedBackend(folder, name, load, identity)
        self._closers.append(backend.close)
        return backend

    def close(self) -> None:
        while self._closers:
            self._closers.pop()()

    def _spread(self, model: Model, cluster: Cluster) -> Backend:
        require("--ray", "ray", extra="ray")
        from uarcs.backends.cluster import ClusterBackend

        backend = ClusterBackend(*cluster, partial(replace(self, _closers=[]).open, model))
        self._closers.append(backend.close)
        return backend


def live(backend: Backend) -> Backend:
    return backend.live() if isinstance(backend, RecordedBackend) else backend
