import subprocess
import sys

COLOUR = """
from uarcs.answers.format import AnswerFormat

class Colour(AnswerFormat):
    kind, precedence = "colour", 9
    is_asked_by = staticmethod(lambda question: "colour" in question)
    find = lambda self, reply: reply.split()[-1]
    compare = lambda self, a, b: a.lower() == b.lower()
"""
# The folder stands in for the package's own, which must not be written to.
USE = """
import pkgutil, sys
listed = pkgutil.iter_modules
def with_one_more(path, prefix=""):
    if prefix == "uarcs.answers.kinds.":
        path.append(sys.argv[1])
    return listed(path, prefix)
pkgutil.iter_modules = with_one_more
sys.path.append(sys.argv[2])
from simulated import Simulated, in_turn
from uarcs import Solver
solver = Solver(Simulated(in_turn("Sky: Blue", "Sea: green", "It is blue")), strategy="vote:n=3")
print(solver.solve("What colour?").votes, solver.solve("Hi", kind="colour").kind)
"""


def test_one_class_in_one_file_adds_a_kind_of_answer(tmp_path, pytestconfig):
    (tmp_path / "colours.py").write_text(COLOUR)
    command = [sys.executable, "-c", USE, tmp_path, pytestconfig.rootpath / "tests"]
    assert subprocess.check_output(command, text=True).strip() == "{'Blue': 2, 'green': 1} colour"
