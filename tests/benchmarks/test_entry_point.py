import argparse
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks.peers import ITS_HUB_WORKER, SPEED_WORKER

ROOT = Path(__file__).parents[2]
SOURCES = sorted(ROOT.glob("benchmarks/*/*.py"))
STUDIES = {
    file.stem: f"benchmarks.{file.parent.name}.{file.stem}"
    for file in SOURCES
    if file.parent.name != "peers" and "\ndef main(" in file.read_text("utf-8")
}
DOCUMENTED = {
    command.strip()
    for page in [ROOT / "README.md", ROOT / "benchmarks/README.md", *ROOT.glob("docs/*.md")]
    for command in re.findall(r"python -m benchmarks (\w[^`#\n]*)", page.read_text("utf-8"))
}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


class Parsed(Exception):
    pass


class OnlyParses(argparse.ArgumentParser):
    def parse_args(self, words):
        raise Parsed(super().parse_args(words))


def test_the_listing_has_a_line_for_every_study_and_imports_none():
    done = python("-X", "importtime", "-m", "benchmarks")
    assert done.returncode == 0
    assert set(re.findall(r"^  (\w+) +[A-Z`].*\.$", done.stdout, re.MULTILINE)) == set(STUDIES)
    assert not re.search(r"\| +(uarcs|numpy|torch)$", done.stderr, re.MULTILINE)


def test_a_study_gets_the_words_after_its_name():
    assert "--strategies" in python("-m", "benchmarks", "replay", "--help").stdout


def test_an_unknown_study_is_refused():
    done = python("-m", "benchmarks", "nothing")
    assert done.returncode == 2
    assert "invalid choice" in done.stderr


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_imports_and_takes_the_commands_that_the_docs_give_for_it(name):
    study = import_module(STUDIES[name])
    documented = [words for first, *words in map(str.split, DOCUMENTED) if first == name]
    assert documented
    for words in documented:
        with pytest.raises(Parsed):
            study.main(OnlyParses(), words)


def test_the_docs_name_only_studies_that_exist():
    assert {command.split()[0] for command in DOCUMENTED} <= set(STUDIES)


@pytest.mark.parametrize("worker", [ITS_HUB_WORKER, SPEED_WORKER], ids=lambda file: file.stem)
def test_a_worker_imports_nothing_of_ours_as_it_starts(worker):
    assert not re.search(r"^(from|import) (benchmarks|uarcs|\.)", worker.read_text("utf-8"), re.MULTILINE)
