"""Pick the fastest way this machine can run a model."""

from typing import Any, Literal

import numba
import psutil
import torch

from uarcs.engine import attention, cpu
from uarcs.engine.paged import PagedRunner, head_size, runs_exactly
from uarcs.engine.plain import PlainRunner
from uarcs.engine.runner import Runner

Precision = Literal["auto", "float"]

_MOST_HOST_CACHE = 4 * 2**30
_CPU_BATCH, _CPU_ROWS = 64, 192
_GPU_BATCH, _GPU_ROWS = 256, 2048


def make_runner(
    model: Any, precision: Precision = "auto", cache_bytes: int | None = None, weights_key: str | None = None
) -> Runner:
    """Takes the model over: it is converted in place. `weights_key` lets the conversion be cached."""
    model.eval().requires_grad_(False)
    device = torch.accelerator.current_accelerator(check_available=True)
    paged = runs_exactly(model.config)
    attend: attention.Attend = attention.attend
    cache_dtype = model.dtype if device else torch.float32
    if device:
        model.to(device)
    elif paged and precision == "auto" and cpu.supported():
        from uarcs.engine.cpu import attention as compiled
        from uarcs.engine.cpu.linear import quantise_linears

        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        quantise_linears(model, weights_key)
        if head_size(model.config) % compiled.STRIP == 0:
            attend, cache_dtype = compiled.attend, torch.float16
    if not device:
        model.float()
    if not paged:
        return PlainRunner(model)
    batch, rows = (_GPU_BATCH, _GPU_ROWS) if device else (_CPU_BATCH, _CPU_ROWS)
    return PagedRunner(model, attend, cache_dtype, cache_bytes or _default_cache_bytes(device), batch, rows)


def _default_cache_bytes(device: torch.device | None) -> int:
    if device and device.type == "cuda":
        return int(torch.cuda.mem_get_info()[0]) // 2
    return min(_MOST_HOST_CACHE, int(psutil.virtual_memory().total) // 4)
