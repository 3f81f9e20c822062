"""A distilled sentence encoder on onnxruntime, for backends that give no hidden states."""

import asyncio
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from uarcs.backends.checkpoint import fetch
from uarcs.core.libraries import require
from uarcs.core.node import Node
from uarcs.profiles.profile import Floats

_MODEL, _GRAPH = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
_MULTIPLIED_PARAMETERS = 10_650_000
_WINDOW = 256


class TextEncoder:
    """The question and each step are read apart, so the newest step is seen however long the solution is."""

    def __init__(self, question: str) -> None:
        self.tokens = 0
        self._question = question
        self._vectors: dict[str, Floats] = {}

    @property
    def flops(self) -> int:
        return 2 * _MULTIPLIED_PARAMETERS * self.tokens

    async def blocks(self, nodes: Sequence[Node]) -> list[list[Floats]]:
        texts = {self._question, *(step.step.text for node in nodes for step in node.steps)}
        if unread := list(texts - self._vectors.keys()):
            await asyncio.to_thread(self._read, unread)
        return [self._blocks(node) for node in nodes]

    def _blocks(self, node: Node) -> list[Floats]:
        so_far = sum(len(step.step) * self._vectors[step.step.text] for step in node.steps) / node.position
        return [self._vectors[self._question], np.asarray(so_far), self._vectors[node.step.text]]

    def _read(self, texts: list[str]) -> None:
        tokenizer, session = load()
        for text in texts:
            windows = [first := tokenizer.encode(text), *first.overflowing]
            rows = []
            for window in windows:
                ids = np.array([window.ids])
                inputs = {
                    "input_ids": ids,
                    "attention_mask": np.ones_like(ids),
                    "token_type_ids": np.zeros_like(ids),
                }
                rows.append(session.run(None, inputs)[0][0])
                self.tokens += ids.size
            self._vectors[text] = np.concatenate(rows).mean(0)


@cache
def load() -> tuple[Any, Any]:
    require("The text encoder", "onnxruntime")
    import onnxruntime
    from tokenizers import Tokenizer

    folder = fetch(_MODEL, ["tokenizer.json", _GRAPH], needed=_GRAPH)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_WINDOW)
    options = onnxruntime.SessionOptions()
    # Its idle threads would spin while the generator needs the cores.
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(folder / _GRAPH, options, ["CPUExecutionProvider"])
