import sys

import pytest

from uarcs import Solver, UarcsError
from uarcs.verifiers import text_encoder


@pytest.mark.parametrize(
    ("use", "library"),
    [
        (text_encoder.load.__wrapped__, "onnxruntime"),
        (lambda: Solver(ray="auto").load(), "ray"),
        (lambda: Solver().load(), "torch"),
    ],
)
def test_a_feature_whose_library_is_absent_says_so_in_one_line(monkeypatch, use, library):
    monkeypatch.setattr("uarcs.core.libraries.find_spec", lambda name: name != library)
    fix = "use Python 3.14" if sys.version_info >= (3, 15) and library != "torch" else "pip install"
    with pytest.raises(UarcsError, match=rf"\A[^\n]* needs {library}; [^\n]*{fix}[^\n]*\Z"):
        use()
