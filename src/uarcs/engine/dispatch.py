"""Pick the fastest way this machine can run a model."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import psutil
import torch

from uarcs.core.errors import UarcsError
from uarcs.engine import attention, cpu, cuda
from uarcs.engine.layers import fuse_layers, join_projections
from uarcs.engine.paged import PagedRunner, head_size, runs_exactly
from uarcs.engine.plain import PlainRunner
from uarcs.engine.runner import Runner

Precision = Literal["auto", "float"]

_MOST_HOST_CACHE = 4 * 2**30
_CPU_BATCH, _CPU_ROWS = 64, 192
_GPU_BATCH, _GPU_ROWS = 256, 2048
_MOST_HALVINGS = 8


def make_runner(
    model: Any, precision: Precision = "auto", cache_bytes: int | None = None, weights_key: str | None = None
) -> Runner:
    """Takes the model over: it is converted in place. `weights_key` lets the conversion be cached."""
    model.eval().requires_grad_(False)
    if getattr(model, "is_quantized", False):
        # Its own layers decide where it runs, and at what precision.
        return PlainRunner(model)
    device = _move_to_accelerator(model)
    if not runs_exactly(model.config):
        return PlainRunner(model if device else model.float())
    fuse_layers(model)
    attend: attention.Attend = attention.attend
    cache_dtype = model.dtype if device else torch.float32
    if not device and precision == "auto" and cpu.supported():
        import numba

        from uarcs.engine.cpu import attention as compiled
        from uarcs.engine.cpu.linear import quantise_linears
        from uarcs.engine.cpu.softmax import STRIP

        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        quantise_linears(model, weights_key)
        if head_size(model.config) % STRIP == 0:
            attend, cache_dtype = compiled.attend, torch.float16
    join_projections(model if device else model.float())
    cache_bytes = cache_bytes or _default_cache_bytes(device)
    batch, rows = (_GPU_BATCH, _GPU_ROWS) if device else (_CPU_BATCH, _CPU_ROWS)
    if precision == "auto" and cuda.can_try(model):
        try:
            return _with_room(partial(cuda.start, model, batch, rows), cache_bytes)
        except Exception as error:
            _warn(f"The GPU kernels do not work here, so a slower path is used: {error}")
    return _with_room(lambda size: PagedRunner(model, attend, cache_dtype, size, batch, rows), cache_bytes)


def _move_to_accelerator(model: Any) -> torch.device | None:
    """Return the accelerator, or None if there is none or it has no room for the weights."""
    if device := torch.accelerator.current_accelerator(check_available=True):
        try:
            model.to(device)
        except torch.OutOfMemoryError:
            model.cpu()
            _warn(f"The model does not fit in the memory of {device}, so it runs on the CPU.")
            return None
    return device


def _with_room(make: Callable[[int], Runner], cache_bytes: int) -> Runner:
    """Make the runner with as much of the cache as fits."""
    for size in (cache_bytes >> halvings for halvings in range(_MOST_HALVINGS + 1)):
        with suppress(torch.OutOfMemoryError):
            runner = make(size)
            if size < cache_bytes:
                _warn(f"The device is short of memory, so the cache has only {size / 2**20:,.0f} MiB.")
            return runner
        gc.collect()
    raise UarcsError("The device is out of memory; free some, or use a smaller model.")


def _warn(message: str) -> None:
    warnings.warn(message.splitlines()[0], stacklevel=1)


def _default_cache_bytes(device: torch.device | None) -> int:
    if device and device.type == "cuda":
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info()[0]) // 2
    return min(_MOST_HOST_CACHE, int(psutil.virtual_memory().total) // 4)
