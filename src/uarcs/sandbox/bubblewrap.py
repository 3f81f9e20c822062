"""The command line that starts this Python in an otherwise empty machine."""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from uarcs.core.errors import UarcsError

PYTEST_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")

_SCRATCH = "/tmp"
_GUEST_PARENT = "/uarcs"
_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache")


def find_bubblewrap() -> str:
    if sys.platform != "linux":
        raise UarcsError("Running model-written code needs Linux; use a Linux virtual machine or WSL 2.")
    if path := shutil.which("bwrap"):
        return path
    raise UarcsError("Running model-written code needs bubblewrap; install it (apt install bubblewrap).")


def build_command(
    harness: str, with_pytest: bool, scratch_bytes: int, filter_fd: int, info_fd: int
) -> list[str]:
    """Runs the guest's module `harness`; arguments added to the list are passed on to it."""
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    prefix = Path(sys.base_prefix).resolve()
    # Not the whole prefix, which may be the user's home.
    libraries = sorted({str(prefix / "lib"), str(prefix / sys.platlibdir)})
    environment = {
        "HOME": _SCRATCH,
        "LD_LIBRARY_PATH": ":".join(libraries),  # $ORIGIN cannot be resolved without /proc.
        "PYTHONHASHSEED": "0",
        "PYTHONHOME": str(prefix),
        "PYTHONPATH": _GUEST_PARENT,
        "PYTHONUTF8": "1",
    }
    command = [find_bubblewrap(), "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    command += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
    command += ["--seccomp", str(filter_fd), "--info-fd", str(info_fd)]
    command += ["--size", str(scratch_bytes), "--tmpfs", _SCRATCH, "--chdir", _SCRATCH]
    for path in dict.fromkeys((*_SYSTEM_LIBRARIES, *libraries, python)):
        command += ["--ro-bind-try", path, path]
    installed_packages = Path(os.__file__).resolve().with_name("site-packages")
    if installed_packages.is_dir():
        command += ["--tmpfs", str(installed_packages), "--remount-ro", str(installed_packages)]
    command += ["--ro-bind", str(Path(__file__).resolve().with_name("guest")), f"{_GUEST_PARENT}/guest"]
    for module in map(_location, PYTEST_MODULES if with_pytest else ()):
        command += ["--ro-bind", str(module), f"{_GUEST_PARENT}/{module.name}"]
    # A root caller's program would own the real device, and could change its mode.
    command += ["--symlink", f"{_SCRATCH}/.null", "/dev/null", "--remount-ro", "/"]
    for name, value in environment.items():
        command += ["--setenv", name, value]
    return [*command, python, "-BPS", "-c", f"from guest.{harness} import main; main()"]


def _location(module: str) -> Path:
    # Importing it also caches its bytecode, which the sandbox could not write.
    file = Path(str(import_module(module).__file__)).resolve()
    return file.parent if file.stem == "__init__" else file
