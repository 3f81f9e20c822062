"""Free-text answers."""

import re
import unicodedata
from functools import lru_cache

from uarcs.answers import numerals
from uarcs.answers.excerpts import MOST_ANSWER_CHARS
from uarcs.answers.format import AnswerFormat
from uarcs.answers.markup import last_marked, without_text_commands

_PUNCTUATION = ".,;:!?\"'*_`()“”\u2018\u2019。"
ASKS_EXPLANATION = re.compile(r"\s*(?:explain|why|describe|how (?:do|can) i)\b", re.IGNORECASE)
_ARTICLES = frozenset({"a", "an", "the"})


class Prose(AnswerFormat):
    kind, comparable = "text", False

    def find(self, reply: str) -> str | None:
        """What the reply marks as its answer, or else all of it."""
        marked = last_marked(reply[-MOST_ANSWER_CHARS:])
        if marked is None:
            return reply.strip()
        if marked.content is None:
            return None
        return without_text_commands(marked.content).strip().lstrip('*"“').rstrip('*"”.。') or None

    def compare(self, a: str, b: str) -> bool:
        return key(a) == key(b)


@lru_cache(maxsize=4096)
def key(answer: str) -> str:
    """Equal for answers that differ only in case, spacing, articles, punctuation or number format."""
    words = [_word_key(word) for word in unicodedata.normalize("NFKC", answer).casefold().split()]
    words = [word for word in words if word]
    # A last word is never an article: think of "vitamin A".
    return " ".join([word for word in words[:-1] if word not in _ARTICLES] + words[-1:]) or answer.strip()


def _word_key(word: str) -> str:
    number = numerals.NUMBER.fullmatch(word.rstrip(_PUNCTUATION))
    return numerals.spell(number) if number else word.strip(_PUNCTUATION)
