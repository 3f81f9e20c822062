"""How much of a long text is read. A regex holds the GIL, so a long scan would stall every other search."""

MOST_WORDING_CHARS = 20_000
"""Read word by word: a question, or a reply that does not mark its answer."""
MOST_ANSWER_CHARS = 100_000
"""Searched for a marked answer, parsed as a program, or compared loosely."""


def both_ends(text: str) -> str:
    """What is asked, or concluded, stands before or after a long passage."""
    if len(text) <= MOST_WORDING_CHARS:
        return text
    return f"{text[: MOST_WORDING_CHARS // 2]}\n{text[-MOST_WORDING_CHARS // 2 :]}"
