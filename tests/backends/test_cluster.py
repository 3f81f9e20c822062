import os
import signal
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from reasoner import Reasoner, mixed

import uarcs
from uarcs import UarcsError

# Ray is not imported yet: it reads the setting that keeps it on loopback as it loads.
pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")

# Ray's dashboard process asks cloud metadata services where it runs, even with statistics off.
HEAD = """
import sys, ray, ray._private.node
ray._private.node.Node.start_api_server = lambda *_, **__: None
head = ray.init("local", num_cpus=2, num_gpus=0, object_store_memory=10**8)
print(head.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture(scope="module")
def address():
    """A real cluster on loopback alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
        command = [sys.executable, "-c", HEAD]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
            yield head.stdout.readline().strip()


def mortal(folder):
    """The first worker to reach its 60th call is killed. Each leaves its id in `folder`."""

    class Mortal(Reasoner):
        async def generate(self, request, reply):
            (folder / f"worker-{os.getpid()}").touch()
            if len(self.requests) == 60 and not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            await super().generate(request, reply)

    return Mortal()


def test_an_evaluation_that_loses_a_worker_is_the_same_as_in_one_process(address, profile, tmp_path):
    options = {"strategies": ["vote:n=4", "uarcs", "beam:n=4,m=2"], "profile": profile}
    spread = uarcs.evaluate(mixed(500, 16), mortal(tmp_path), ray=address, workers=2, **options)
    assert spread.summary() == uarcs.evaluate(mixed(500, 16), Reasoner(), **options).summary()
    assert (tmp_path / "killed").exists()
    assert len(set(tmp_path.glob("worker-*")) - {tmp_path / f"worker-{os.getpid()}"}) >= 2


def test_so_is_a_fit(address, tmp_path):
    options = {"samples": 4, "max_tokens": 60, "trials": 12}
    spread = uarcs.fit(mixed(0, 30), mortal(tmp_path), ray=address, workers=2, **options)
    alone = uarcs.fit(mixed(0, 30), Reasoner(), **options)
    assert (spread.identity, spread.manifest.confidence) == (alone.identity, alone.manifest.confidence)
    assert (tmp_path / "killed").exists()


def test_workers_load_a_real_model(address, tiny_folder):
    options = {"strategy": "vote:n=2", "max_tokens": 8, "kind": "text"}
    with uarcs.Solver(tiny_folder, ray=address) as solver:
        assert (
            solver.solve("Hi", **options).candidates == uarcs.solve("Hi", tiny_folder, **options).candidates
        )


def test_a_workers_error_and_a_missing_cluster_are_named(address, tmp_path):
    with pytest.raises(UarcsError, match=tmp_path.name):
        uarcs.solve("Hi", tmp_path, ray=address)
    with socket.socket() as unheard, pytest.raises(UarcsError, match="No Ray cluster answers"):  # noqa: PT012
        unheard.bind(("127.0.0.1", 0))
        uarcs.solve("Hi", Reasoner(), ray=f"127.0.0.1:{unheard.getsockname()[1]}")
