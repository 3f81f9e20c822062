"""Pick the fastest way this machine can run a model."""

from typing import Any, Literal

import psutil
import torch

from uarcs.engine import attention, cpu, cuda
from uarcs.engine.layers import fuse_layers, join_projections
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
    if not runs_exactly(model.config):
        return PlainRunner(model.to(device) if device else model.float())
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
    join_projections(model.to(device) if device else model.float())
    cache_bytes = cache_bytes or _default_cache_bytes(device)
    if precision == "auto" and cuda.supported(model):
        from uarcs.engine.cuda.runner import CudaRunner

        return CudaRunner(model, cache_bytes, _GPU_BATCH, _GPU_ROWS)
    batch, rows = (_GPU_BATCH, _GPU_ROWS) if device else (_CPU_BATCH, _CPU_ROWS)
    return PagedRunner(model, attend, cache_dtype, cache_bytes, batch, rows)


def _default_cache_bytes(device: torch.device | None) -> int:
    if device and device.type == "cuda":
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info()[0]) // 2
    return min(_MOST_HOST_CACHE, int(psutil.virtual_memory().total) // 4)
