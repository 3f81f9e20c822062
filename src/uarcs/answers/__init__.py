"""Find the answer in a model's reply, and tell whether two answers are the same."""

from uarcs.answers.format import AnswerFormat
from uarcs.answers.kinds import KINDS, Kind, detect_kind

__all__ = ["KINDS", "AnswerFormat", "Kind", "detect_kind"]
