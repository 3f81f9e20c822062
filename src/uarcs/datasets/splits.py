"""The fixed splits of GSM8K."""

from pathlib import Path
from typing import Literal, get_args

from uarcs.core.errors import UarcsError
from uarcs.datasets.problems import Problem, read_problems

Split = Literal["fit", "validation", "development", "sealed"]

_VALIDATION_ROWS = 500
_TEST_ROWS = 1000
_TRAIN_FILES = ("train.jsonl", "train.jsonl.gz")
_TEST_FILES = ("test.jsonl", "test.jsonl.gz", "test_first1000.jsonl", "test_first1000.jsonl.gz")

# Rows of the test file, from 0, that may be looked at while developing.
DEVELOPMENT_ROWS = frozenset({
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
    29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54,
    55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 79, 84, 96,
    99, 101, 106, 107, 111, 112, 117, 121, 123, 127, 131, 134, 135, 143, 146, 148, 150, 152, 158, 178, 184,
    185, 186, 188, 190, 195, 201, 206, 207, 214, 215, 216, 218, 223, 238, 243, 263, 269, 271, 278, 288, 292,
    293, 294, 295, 298, 307, 308, 315, 316, 329, 332, 334, 336, 338, 343, 350, 352, 353, 355, 359, 361, 371,
    373, 374, 375, 379, 383, 389, 390, 394, 395, 404, 413, 415, 423, 425, 435, 437, 438, 444, 450, 456, 459,
    462, 463, 465, 467, 469, 471, 476, 482, 485, 486, 487, 492, 493, 494, 501, 503, 507, 508, 509, 510, 517,
    518, 524, 531, 532, 533, 537, 539, 544, 547, 553, 559, 560, 561, 571, 574, 587, 591, 597, 601, 602, 604,
    609, 613, 619, 624, 628, 630, 633, 639, 640, 641, 644, 646, 647, 648, 655, 663, 679, 682, 685, 689, 692,
    701, 713, 719, 720, 724, 725, 727, 737, 738, 740, 741, 742, 744, 757, 763, 766, 773, 775, 781, 782, 784,
    790, 793, 800, 802, 809, 810, 818, 819, 820, 822, 830, 835, 844, 849, 855, 857, 858, 870, 874, 877, 878,
    880, 882, 887, 892, 893, 895, 897, 906, 907, 915, 917, 918, 924, 925, 934, 939, 944, 946, 955, 958, 960,
    963, 966, 969, 973, 978, 994, 995, 996, 997,
})  # fmt: skip


def gsm8k_split(folder: Path, name: Split) -> list[Problem]:
    """One split, in file order.

    `validation` is the last 500 training rows and `fit` the rest. `development` (300) and `sealed` (700)
    divide the first 1,000 test rows, so they are the same whether or not the file goes on after those.
    """
    if name not in get_args(Split):
        raise UarcsError(f"Unknown split {name!r}; use one of {', '.join(get_args(Split))}.")
    if name in ("fit", "validation"):
        train = _read(folder, _TRAIN_FILES, _VALIDATION_ROWS + 1)
        return train[:-_VALIDATION_ROWS] if name == "fit" else train[-_VALIDATION_ROWS:]
    test = _read(folder, _TEST_FILES, _TEST_ROWS)[:_TEST_ROWS]
    return [
        problem for row, problem in enumerate(test) if (row in DEVELOPMENT_ROWS) == (name == "development")
    ]


def _read(folder: Path, names: tuple[str, ...], least_rows: int) -> list[Problem]:
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if path is None:
        raise UarcsError(f"{folder} has no {names[0]}; copy it there from openai/grade-school-math.")
    problems = read_problems(path)
    if len(problems) < least_rows:
        raise UarcsError(f"{path} has only {len(problems)} rows; use the whole GSM8K file.")
    return problems
