import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from uarcs.core.errors import UarcsError
from uarcs.sandbox import Limits, require_sandbox, run_tests

pytestmark = pytest.mark.usefixtures("sandbox")

SMALL = Limits(memory_bytes=64 * 2**20, output_bytes=2**16, scratch_bytes=2**20)
BRIEF = Limits(seconds=0.3)
# A scratch size of its own tells this test run's sandboxes from any others.
MARKED_KIB = 4 * (1000 + os.getpid())


def sandboxed_processes():
    found = []
    for mounts in Path("/proc").glob("[0-9]*/mountinfo"):
        try:
            if f"size={MARKED_KIB}k" in mounts.read_text():
                found.append(mounts.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("body", "limits", "ending"),
    [
        ("while True: pass", BRIEF, "timeout"),
        ("time.sleep(60)", BRIEF, "timeout"),
        ("os.closerange(0, 64); time.sleep(60)", BRIEF, "timeout"),
        ("return [bytearray(2**20) for _ in range(256)]", SMALL, "memory"),
        ("for i in range(10**7): kept.append([i])", SMALL, "memory"),
        ("for _ in range(3): os.fork()", SMALL, "processes"),
        ("os.system('true')", SMALL, "processes"),
        ("threading.Thread(target=int).start()", SMALL, "processes"),
        ("while True: print('x' * 999)", SMALL, "output"),
    ],
)
def test_a_runaway_is_stopped_and_named_and_leaves_nothing(body, limits, ending):
    before = os.listdir("/proc/self/fd")
    program = f"import os, threading, time\nkept = []\ndef f():\n    {body}"
    marked = replace(limits, scratch_bytes=MARKED_KIB * 1024)
    report = run_tests(program, ["assert True", "assert f()", "assert True"], marked)
    assert report.ending == ending
    assert [outcome.passed for outcome in report.outcomes] == [True, False, False]
    assert report.behaviour[1:] == (f"<{ending}>",) * 2
    assert len(os.listdir("/proc/self/fd")) <= len(before)
    assert not sandboxed_processes()


def test_the_memory_limit_cannot_be_raised():
    report = run_tests("import resource as r\nr.setrlimit(r.RLIMIT_AS, (2**31, 2**31))", ["assert True"])
    assert "ValueError" in report.outcomes[0].message


def test_there_is_no_network():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        report = run_tests("import socket", [f"socket.create_connection({listener.getsockname()}, 1)"])
        assert report.behaviour == ("PermissionError",)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_callers_files_and_environment_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("UARCS_TEST_NOTE", "private")
    note = tmp_path / "note"
    note.write_text("private")
    tests = [f"open({str(note)!r})", f"open({str(note)!r}, 'w')", "os.environ['UARCS_TEST_NOTE']"]
    assert run_tests("import os", tests).behaviour == ("FileNotFoundError", "FileNotFoundError", "KeyError")
    assert note.read_text() == "private"


def test_only_the_scratch_folder_is_writable():
    folders = "['/', '/dev', '/usr/lib', os.path.dirname(os.__file__), sys.path[0], '.']"
    test = f"assert [p for p in {folders} if not os.statvfs(p).f_flag & os.ST_RDONLY] == ['.']"
    report = run_tests("import os, sys", [test])
    assert report.passed, report


def test_the_scratch_folder_is_small_and_starts_empty():
    tests = ["assert not os.listdir()", "open('a', 'w').write('x')", "open('b', 'wb').write(bytes(2**21))"]
    for _ in range(2):
        empty, small, large = run_tests("import os", tests, SMALL).outcomes
        assert (empty.passed, small.passed) == (True, True)
        assert "No space left" in large.message


@pytest.mark.parametrize("stand_in", [None, "#!/bin/sh\necho 'bwrap: No permissions' >&2\nexit 1\n"])
def test_without_a_sandbox_nothing_is_run(stand_in, tmp_path, monkeypatch):
    if stand_in:
        (tmp_path / "bwrap").write_text(stand_in)
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    require_sandbox.cache_clear()
    with pytest.raises(UarcsError, match=r"^[^\n]*install[^\n]*$"):
        require_sandbox()
    with pytest.raises(UarcsError, match="bubblewrap"):
        run_tests(f"open({str(tmp_path / 'ran')!r}, 'w')", ["assert True"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("limit", [{"seconds": float("nan")}, {"scratch_bytes": 0}, {"memory_bytes": -1}])
def test_a_limit_must_be_positive(limit):
    with pytest.raises(UarcsError, match="positive"):
        Limits(**limit)
