import threading
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

from uarcs import UarcsError
from uarcs.datasets.benchmarks import BENCHMARKS, Split, load_problems


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Serves `tmp_path/test.jsonl` as gsm8k."""
    monkeypatch.setenv("UARCS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setitem(
            BENCHMARKS, "gsm8k", {"test": Split(f"http://127.0.0.1:{server.server_port}/test.jsonl")}
        )
        yield tmp_path / "test.jsonl"
        server.shutdown()


def test_a_benchmark_is_fetched_once_and_an_error_page_is_not_kept(publisher):
    with pytest.raises(UarcsError, match="Cannot fetch"):
        load_problems("gsm8k", "test")
    publisher.write_text("<html>Please log in</html>")
    with pytest.raises(UarcsError, match="did not give the benchmark"):
        load_problems("gsm8k", "test")
    publisher.write_text('{"question": "What is 3 + 4?", "answer": "Add.\\n#### 7"}\n')
    assert load_problems("GSM8K", "test")[0].answer == "7"
    publisher.unlink()
    assert load_problems("gsm8k:test", "train")[0].answer == "7"
    with pytest.raises(UarcsError, match="no train split"):
        load_problems("gsm8k", "train")


def test_parquet_with_typed_columns_and_arc_as_published(tmp_path):
    def read(*rows):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), tmp_path / "rows.parquet")
        return load_problems(tmp_path / "rows.parquet", "test")

    (priced,) = read(
        {"Question": "What is 5 / 2?", "Answer": Decimal("2.50")}, {"Question": None, "Answer": None}
    )
    assert (priced.question, priced.answer) == ("What is 5 / 2?", "2.50")
    choices = {"text": ["ice", "steam", "rock"], "label": ["1", "2", "3"]}
    (arc,) = read({"id": "x", "question": "Which is a gas?", "choices": choices, "answerKey": "2"})
    assert (arc.question, arc.answer, arc.kind) == (
        "Which is a gas?\nA. ice\nB. steam\nC. rock",
        "B",
        "choice",
    )
    (tmp_path / "rows.parquet").write_text("question,answer")
    with pytest.raises(UarcsError, match="whole Parquet file"):
        load_problems(tmp_path / "rows.parquet", "test")
