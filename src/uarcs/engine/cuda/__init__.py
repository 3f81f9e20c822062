"""Triton kernels and CUDA graphs, for NVIDIA GPUs from Ampere on."""

import warnings
from importlib.util import find_spec
from typing import Any

import torch


def supported(model: Any) -> bool:
    """Triton builds its kernels on the spot, with the machine's C compiler, so only a trial can tell."""
    nvidia = model.device.type == "cuda" and torch.version.cuda
    if not (nvidia and torch.cuda.get_device_capability() >= (8, 0) and find_spec("triton")):
        return False
    try:
        from uarcs.engine.cuda.trial import try_kernels

        try_kernels(model)
    except Exception as error:
        warnings.warn(f"The GPU kernels do not work here, so a slower path is used: {error}", stacklevel=1)
        return False
    return True
