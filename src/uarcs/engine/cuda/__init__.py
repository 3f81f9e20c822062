"""Triton kernels and CUDA graphs, for NVIDIA GPUs from Ampere on."""

from importlib.util import find_spec
from typing import Any

import torch

from uarcs.engine.runner import Runner


def can_try(model: Any) -> bool:
    nvidia = model.device.type == "cuda" and torch.version.cuda
    return bool(nvidia and torch.cuda.get_device_capability() >= (8, 0) and find_spec("triton"))


def start(model: Any, max_batch: int, max_rows: int, cache_bytes: int) -> Runner:
    """Triton builds its kernels on the spot, with the machine's C compiler, so only a trial can tell."""
    from uarcs.engine.cuda.runner import CudaRunner
    from uarcs.engine.cuda.trial import try_kernels

    try_kernels(model)
    return CudaRunner(model, cache_bytes, max_batch, max_rows)
