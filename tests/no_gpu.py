"""What stands in for a GPU: graphs that replay recorded calls, and Triton compiling with no device.

Run as a program, it compiles every kernel for real shapes and prints each one's shared memory.
"""

import json
import sys
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

NEED_THE_HOST = ("_local_scalar_dense", "nonzero", "lift_fresh", "is_nonzero", "equal", "masked_select")


class Graph(TorchDispatchMode):
    """Like a CUDA graph, a replay runs no Python, and uses the captured tensors' memory."""

    capturing = None

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.__name__.split(".")[0] not in NEED_THE_HOST, operation
        call = partial(operation, *args, **kwargs or {})
        self.calls.append((call, result := call()))
        return result

    def replay(self):
        for call, captured in self.calls:
            for old, new in zip(tree_leaves(captured), tree_leaves(call()), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def emulate_graphs(monkeypatch):
    from triton.runtime.interpreter import InterpretedFunction

    launch = InterpretedFunction.run

    def recorded_launch(*args, **kwargs):
        if not Graph.capturing:
            return launch(*args, **kwargs)
        with _disable_current_modes():
            Graph.capturing.calls.append((partial(launch, *args, **kwargs), None))

    @contextmanager
    def capture(graph, **_):
        with monkeypatch.context() as patch, graph:
            patch.setattr(Graph, "capturing", graph)
            yield

    monkeypatch.setattr(InterpretedFunction, "run", recorded_launch)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(torch.cuda, "Event", lambda: SimpleNamespace(record=int, synchronize=int))
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)


def compile_kernels(capability, shapes):
    import triton
    from triton.backends.compiler import GPUTarget

    from uarcs.engine.cuda import attention, sampling

    target, launch, used = GPUTarget("cuda", capability, 32), triton.JITFunction.run, {}
    triton.runtime.driver.set_active(
        SimpleNamespace(get_current_device=int, get_current_stream=int, get_current_target=lambda: target)
    )

    def compile_only(function, *args, warmup, **kwargs):
        kernel = launch(function, *args, warmup=True, **kwargs)
        assert kernel.asm["cubin"]
        used[kernel.name] = max(used.get(kernel.name, 0), kernel.metadata.shared)
        return kernel

    triton.JITFunction.run = compile_only
    whole = torch.zeros(16, dtype=torch.int32)
    for queries, shared, size, lanes, dtype in shapes:
        zeros = partial(torch.zeros, dtype=getattr(torch, dtype))
        layout = attention.DeviceLayout(*[whole] * 6, lanes, 32)
        heads, rotation = zeros(16, queries + 2 * shared, size), (zeros(1, 16, size),) * 2
        attention.attend(heads, rotation, zeros(shared, 64, 2, size), layout, 0.1, 2**30)
        sampling.draw(zeros(16, 152064), torch.zeros(16, 4), whole)
    return used


if __name__ == "__main__":
    print(json.dumps(compile_kernels(*json.loads(sys.argv[1]))))
