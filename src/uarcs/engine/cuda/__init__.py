"""Triton kernels and CUDA graphs, for NVIDIA GPUs from Ampere on."""

import os
import shutil
import sysconfig
from importlib.util import find_spec

import torch


def supported(device: torch.device) -> bool:
    """Triton builds its launcher with a C compiler, against Python's headers."""
    return bool(
        device.type == "cuda"
        and torch.version.cuda
        and torch.cuda.get_device_capability() >= (8, 0)
        and find_spec("triton")
        and (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
        and os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
    )
