"""The paged runner as CUDA graphs. A step and its draw are queued; nothing here waits for the device."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uarcs.engine.attention import Layout
from uarcs.engine.cuda import attention, sampling
from uarcs.engine.cuda.tasks import TASK_FIELDS, plan_tasks
from uarcs.engine.paged import PagedRunner
from uarcs.engine.runner import STATE_DEPTHS, Drawn, Predictions, unit_halves
from uarcs.engine.sampling import Choice

_GRAPH_ROWS = (1, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536)
_PIECES_IN_ALL, _MOST_PIECES = 1024, 16
_TOKENS, _POSITIONS, _WRITTEN, _PARTS, _KEEP, _TASK_COUNT = _COLUMNS = range(6)


class CudaRunner(PagedRunner):
    runs_ahead = True

    def __init__(self, model: Any, cache_bytes: int, max_batch: int, max_rows: int) -> None:
        super().__init__(model, attention.attend, model.dtype, cache_bytes, max_batch, max_rows)
        config, device = model.config, model.device
        self._group, self._vocabulary = (
            config.num_attention_heads // config.num_key_value_heads,
            config.vocab_size,
        )
        sizes = [*(rows for rows in _GRAPH_ROWS if rows < max_rows), max_rows]
        most_tasks = max(2 * rows * _most_pieces(rows) for rows in sizes)
        # A graph reads and writes fixed addresses, so every step goes through these.
        self._columns, self._tasks, self._slots, self._chosen = (
            torch.zeros(shape, dtype=torch.int32, device=device)
            for shape in (
                (len(_COLUMNS), max_rows),
                (most_tasks, TASK_FIELDS),
                (max_batch * self.context_length,),
                (max_batch * max_rows,),
            )
        )
        self._logits, self._states = (
            torch.zeros((max_batch, *shape), dtype=model.dtype, device=device)
            for shape in ((config.vocab_size,), (len(STATE_DEPTHS), config.hidden_size))
        )
        self._columns[_WRITTEN] = -1
        pool = torch.cuda.graph_pool_handle()
        # The largest goes first, so that the others fit in its memory.
        self._graphs = {rows: self._capture(rows, pool) for rows in reversed(sizes)}

    def draw(self, predictions: Predictions, choices: list[Choice]) -> Callable[[], Drawn]:
        sent = _pinned(np.array(choices, np.float32)).to(self._chosen.device, non_blocking=True)
        drawn = sampling.draw(predictions.logits, sent, self._chosen), unit_halves(predictions.states)
        numbers, states = (each.to("cpu", non_blocking=True) for each in drawn)
        arrived = torch.cuda.Event()  # type: ignore[no-untyped-call]
        arrived.record()

        def wait() -> Drawn:
            arrived.synchronize()
            return Drawn(numbers[:, 0].long(), numbers[:, 1], numbers[:, 2], states)

        return wait

    def _run(self, tokens: list[int], keep: list[int], layout: Layout) -> tuple[Tensor, Tensor]:
        # On the device, a bad index would end the whole process's use of it.
        if max(tokens) >= self._vocabulary:
            raise IndexError("a token lies outside the model's vocabulary")
        # Twins share a row, so there can be more predictions than rows.
        graphed = len(keep) <= self.max_batch
        rows = min(size for size in self._graphs if size >= max(len(tokens), len(keep) * graphed))
        tasks = plan_tasks(layout, self._lanes(rows) // self._group, _most_pieces(rows))
        columns = np.zeros(self._columns.shape, np.int32)
        columns[_WRITTEN] = -1
        written = layout.slots[layout.row_starts + layout.positions]
        filled: tuple[Any, ...] = (
            tokens,
            layout.positions,
            written,
            tasks.parts,
            keep * graphed,
            [len(tasks.table)],
        )
        for column, values in zip(columns, filled, strict=True):
            column[: len(values)] = values
        for target, values in (
            (self._columns, columns),
            (self._tasks, tasks.table),
            (self._slots, layout.slots),
        ):
            target[: len(values)].copy_(_pinned(values.astype(np.int32, copy=False)), non_blocking=True)
        if not graphed:
            return self._compute(rows, self._indices(keep))
        self._graphs[rows].replay()
        return self._logits[: len(keep)], self._states[: len(keep)]

    def _capture(self, rows: int, pool: Any) -> torch.cuda.CUDAGraph:
        def run() -> None:
            logits, states = self._compute(rows, self._columns[_KEEP, : min(rows, self.max_batch)].long())
            self._logits[: len(logits)].copy_(logits)
            self._states[: len(states)].copy_(states)

        # Kernels compile at their first call, which must not fall inside a capture.
        run()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            run()
        return graph

    def _compute(self, rows: int, keep: Tensor) -> tuple[Tensor, Tensor]:
        tokens, positions, written, parts, _, task_count = self._columns[:, :rows]
        sampled = self._chosen.index_select(0, (~tokens).clamp(min=0))
        layout = attention.DeviceLayout(
            self._slots,
            self._tasks,
            task_count,
            positions,
            written,
            parts,
            self._lanes(rows),
            2 * _most_pieces(rows),
        )
        return self._pass(tokens.where(tokens >= 0, sampled).long(), positions.long(), keep, layout)

    def _lanes(self, rows: int) -> int:
        return attention.lanes_for(self._group, many_rows=rows > self.max_batch)


def _most_pieces(rows: int) -> int:
    """A power of two."""
    return min(max(_PIECES_IN_ALL >> (rows - 1).bit_length(), 1), _MOST_PIECES)


def _pinned(array: NDArray[Any]) -> Tensor:
    """A copy that torch keeps until the device has read it."""
    return torch.from_numpy(array).pin_memory()
