import shutil

import pytest

from uarcs.core.errors import UarcsError
from uarcs.sandbox import require_sandbox


@pytest.fixture(scope="session")
def sandbox():
    """Skips where the machine has no sandbox, but not where ours is broken."""
    try:
        require_sandbox()
    except UarcsError as error:
        if shutil.which("bwrap") and not any(sign in str(error) for sign in ("bwrap:", "needs libseccomp")):
            raise
        pytest.skip(str(error))
