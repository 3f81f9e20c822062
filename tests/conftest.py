import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from reasoner import Reasoner, mixed

import uarcs
from uarcs.backends.loading import limit_spinning, load_local
from uarcs.cli import main
from uarcs.core.errors import UarcsError
from uarcs.sandbox import require_sandbox

limit_spinning()
# Triton reads this as it is imported, which torch or transformers may do.
if not Path("/dev/nvidiactl").exists():
    os.environ["TRITON_INTERPRET"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Scanning torch's objects for garbage takes longer than some tests' deadlines.
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data is not at ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UARCS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """A real checkpoint with random weights, a byte tokenizer and a context of 256."""
    from tiny import save_checkpoint

    return save_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_backend(tiny_folder):
    return load_local(str(tiny_folder), cache_bytes=2**23)


@pytest.fixture(scope="session")
def smol():
    return load_local("HuggingFaceTB/SmolLM2-135M-Instruct", cache_bytes=2**28)


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    """The folder of a profile for the simulated reasoner."""
    out = tmp_path_factory.mktemp("profile")
    uarcs.fit(mixed(0, 120), Reasoner(), out=out, max_tokens=60, samples=6)
    return out


@pytest.fixture(scope="session")
def sandbox():
    """Skips where the machine has no sandbox, but not where ours is broken."""
    try:
        require_sandbox()
    except UarcsError as error:
        if shutil.which("bwrap") and not any(sign in str(error) for sign in ("bwrap:", "needs libseccomp")):
            raise
        pytest.skip(str(error))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uarcs", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def simulate(monkeypatch):
    return lambda model: monkeypatch.setattr("uarcs.api.models.load_local", lambda *_: model)
