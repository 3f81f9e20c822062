"""How each family of reward models expects a solution to be written out, and where it puts its scores."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, Literal

from uarcs.core.errors import UarcsError

Head = Literal["sequence", "token", "language", "qwen", "value"]

# Carries a position through a chat template. It is removed before tokenising.
_MARK = "\ue000"


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    positions: list[int]  # of the tokens whose outputs are scores
    segments: list[int] | None = None


class Format(ABC):
    head: ClassVar[Head]
    # How a language model says "bad" and "good".
    verdicts: ClassVar[tuple[str, ...]] = ()

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]

    @abstractmethod
    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        """`skipped` steps came before these and are left out."""

    def verdict_ids(self) -> list[int]:
        return [self._ids(verdict)[-1] for verdict in self.verdicts]

    def plain(self, text: str) -> str:
        """Breaks up special tokens, so that a solution cannot close its turn or open another."""
        text = text.replace(_MARK, "").strip()
        for token in self._special:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _tokenise(self, *texts: str, add_special_tokens: bool = False, **options: bool) -> Any:
        return self._tokenizer(*texts, add_special_tokens=add_special_tokens, verbose=False, **options)

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenise(text)["input_ids"])

    def _start(self) -> list[int]:
        return [] if self._tokenizer.bos_token_id is None else [self._tokenizer.bos_token_id]

    def _chat(self, *turns: tuple[str, str]) -> str:
        messages = [{"role": role, "content": content} for role, content in turns]
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False))

    def _marked(self, text: str, tag: str, start: Sequence[int] = (), shift: int = 0) -> Encoded:
        """Scores sit at each tag that a mark follows. The text is tokenised whole, as it was in training."""
        pieces = text.split(_MARK)
        tokens = self._tokenise("".join(pieces), return_offsets_mapping=True)
        ids, offsets = tokens["input_ids"], [begin for begin, _ in tokens["offset_mapping"]]
        tags = [bisect_left(offsets, end) - 1 for end in accumulate(map(len, pieces[:-1]))]
        if {ids[position] for position in tags} - {self._ids(tag)[-1]}:
            raise UarcsError(f"The reward model's tokenizer merges {tag!r} with other text; check format=.")
        return Encoded([*start, *ids], [len(start) + position + shift for position in tags])

    def _separated(self, prompt: str, steps: Sequence[list[int]]) -> Encoded:
        """Scores sit at the last token of each step."""
        ids, positions = self._start() + self._ids(prompt), []
        for step in steps:
            ids += step
            positions.append(len(ids) - 1)
        return Encoded(ids, positions)


class Outcome(Format):
    head = "sequence"

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        (solution,) = steps
        if self._tokenizer.chat_template:
            return Encoded(self._ids(self._chat(("user", question), ("assistant", solution))), [])
        pair = self._tokenise(question, solution, add_special_tokens=True)
        return Encoded(pair["input_ids"], [], pair.get("token_type_ids"))


class Qwen(Format):
    head = "qwen"
    _TAG = "<extra_0>"
    _SYSTEM = r"Please reason step by step, and put your final answer within \boxed{}."

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        if len(self._ids(self._TAG)) != 1:
            raise ValueError(f"its tokenizer has no {self._TAG}")
        self._special.append(self._TAG)

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        solution = "".join(step + self._TAG + _MARK for step in steps)
        text = self._chat(("system", self._SYSTEM), ("user", question), ("assistant", solution))
        return self._marked(text, self._TAG)


class Skywork(Format):
    head = "value"

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        return self._separated(question + "\n", [self._lines(step) for step in steps])

    def _lines(self, step: str) -> list[int]:
        newline = self._ids("\n")[-1]
        return [token for line in step.split("\n") for token in (*self._ids(line), newline)]


class RLHFlow(Format):
    head = "language"
    verdicts = ("-", "+")

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        said = [f"{question} {steps[0]}", *steps[1:]]
        turns = [turn for step in said for turn in (("user", step), ("assistant", "+" + _MARK))]
        return self._marked(self._chat(*turns), "+", shift=-1)


class MathShepherd(Format):
    head = "language"
    verdicts = (" -", " +")
    _TAG = " ки"

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        lines = [
            (step if re.match(r"Step \d+:", step) else f"Step {number}: {step}") + self._TAG + _MARK
            for number, step in enumerate(steps, skipped + 1)
        ]
        return self._marked(question + " " + "\n".join(lines), self._TAG, self._start())


class TRL(Format):
    head = "token"

    def encode(self, question: str, steps: Sequence[str], skipped: int) -> Encoded:
        separator = self._ids("\n")
        if not separator:
            raise ValueError("its tokenizer drops line breaks")
        return self._separated(question, [self._ids(step) + separator for step in steps])


FORMATS: dict[str, type[Format]] = {
    "outcome": Outcome,
    "qwen": Qwen,
    "skywork": Skywork,
    "rlhflow": RLHFlow,
    "math-shepherd": MathShepherd,
    "trl": TRL,
}
