import gzip
import json

import pytest

from uarcs.core.errors import UarcsError
from uarcs.datasets.splits import DEVELOPMENT_ROWS, gsm8k_split


def write_rows(path, count):
    path.write_text("\n".join(json.dumps({"question": "Q", "answer": f"#### {row}"}) for row in range(count)))


def rows(folder, name):
    return [int(problem.answer) for problem in gsm8k_split(folder, name)]


def test_validation_is_the_end_of_the_training_file(tmp_path):
    write_rows(tmp_path / "train.jsonl", 600)
    assert rows(tmp_path, "fit") == list(range(100))
    assert rows(tmp_path, "validation") == list(range(100, 600))


def test_development_and_sealed_divide_the_first_thousand_test_rows(tmp_path):
    write_rows(tmp_path / "test.jsonl", 1319)
    development, sealed = rows(tmp_path, "development"), rows(tmp_path, "sealed")
    assert development == sorted(DEVELOPMENT_ROWS)
    assert len(sealed) == 700
    assert sorted(development + sealed) == list(range(1000))


def test_development_is_the_sampled_rows_and_the_first_65_others(shared_data):
    with gzip.open(shared_data / "pools/smollm2_gsm8k.jsonl.gz") as file:
        sampled = {json.loads(line)["row"] for line in file}
    others = [row for row in range(1000) if row not in sampled]
    assert sampled.union(others[:65]) == DEVELOPMENT_ROWS


@pytest.mark.parametrize(
    ("name", "message"), [("fit", "no train.jsonl"), ("sealed", "only 10 rows"), ("dev", "Unknown split")]
)
def test_a_split_that_cannot_be_made_is_refused(tmp_path, name, message):
    write_rows(tmp_path / "test.jsonl", 10)
    with pytest.raises(UarcsError, match=message):
        gsm8k_split(tmp_path, name)
