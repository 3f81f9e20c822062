import copy
import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
import scipy.linalg
import torch
from llvmlite import binding, ir

from uarcs.engine import attention, cpu

if not cpu.supported():
    pytest.skip("the kernels need AVX2", allow_module_level=True)

from uarcs.engine.cpu import attention as compiled
from uarcs.engine.cpu import linear, product, simd, tile
from uarcs.engine.cpu.quantise import NO_NORM, quantise, random_signs


def assert_exact_product(inputs, weights):
    shapes = [weights.shape]
    (packed,) = product.lay_out(np.zeros(product.bytes_needed(shapes), np.uint8), shapes)
    left, right = quantise(inputs), quantise(weights, weights=True)
    product.pack(right, packed, 0)
    out = product.project(inputs, random_signs(inputs.shape[1]), NO_NORM, *packed)[:, : len(weights)]
    whole = left.values.astype(np.int64) @ right.values.astype(np.int64).T
    np.testing.assert_array_equal(out, whole.astype(np.float32) * (left.scales[:, None] * right.scales))
    return out


@pytest.mark.parametrize("rows", [*range(10), 37])
@pytest.mark.parametrize(("outputs", "width"), [(16, 32), (50, 576), (33, 2048)])
def test_product_is_exact_and_close_to_floats_despite_outliers(rows, outputs, width):
    rng = np.random.default_rng(rows)
    inputs, weights = (
        rng.standard_normal((rows, width), np.float32),
        rng.standard_normal((outputs, width), np.float32),
    )
    inputs[:, 3] *= 100
    error = assert_exact_product(inputs, weights) - inputs @ weights.T
    assert np.linalg.norm(error) <= 0.04 * np.linalg.norm(inputs @ weights.T)


def test_rows_built_to_overflow_sixteen_bits_do_not():
    rng, width = np.random.default_rng(0), 128
    patterns = [np.ones(width), np.zeros(width), np.tile([1, -1], width // 2), *np.tri(width)[:20]]
    patterns += [rng.choice([-1, 0, 1], width, p=[p / 2, 1 - p, p / 2]) for p in np.linspace(0.05, 1, 40)]
    rotated = np.concatenate([patterns, np.negative(patterns)])
    rows = (rotated @ scipy.linalg.hadamard(width) * random_signs(width)).astype(np.float32)
    np.testing.assert_array_equal(np.sign(quantise(rows).values), rotated)
    assert_exact_product(rows, rows)


@pytest.mark.parametrize("missing", ["avx512", "avx512|avxvnni"])
def test_the_routes_of_older_processors_are_exact_too(missing):
    if not simd.WIDE:
        pytest.skip("this processor has no narrower route")
    features = re.sub(rf"\+(?={missing})", "-", binding.get_host_cpu_features().flatten())
    command = [sys.executable, "-m", "pytest", __file__, "-k", "close_to_floats or overflow or matches_torch"]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_FEATURES": features}, check=True)


def test_the_vnni_route_is_exact_with_its_instruction_emulated(monkeypatch):
    def add_products(builder, running, unsigned, signed):
        wide = ir.VectorType(simd.I32, 4 * simd.LANES)
        products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
        for byte in range(4):
            running = builder.add(running, simd.shuffle(builder, products, list(range(byte, wide.count, 4))))
        return running

    monkeypatch.setattr(tile, "VNNI", "emulated")
    monkeypatch.setattr(tile, "add_products", add_products)
    monkeypatch.setattr(product, "_multiply", numba.njit(product._multiply.py_func))
    monkeypatch.setattr(product, "project", product.project.py_func)
    rows = np.random.default_rng(0).standard_normal((23, 256), np.float32)
    assert_exact_product(rows[:7], rows)


def test_cached_weights_are_reused_and_a_cut_off_file_is_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("UARCS_CACHE", str(tmp_path))
    model, inputs = torch.nn.Sequential(torch.nn.Linear(64, 200), torch.nn.Linear(200, 8)), torch.randn(3, 64)

    def outputs():
        converted = copy.deepcopy(model).requires_grad_(False)
        linear.quantise_linears(converted, "key")
        return converted(inputs)

    first = outputs()
    with monkeypatch.context() as patch:
        patch.setattr(linear, "_pack", None)
        assert torch.equal(outputs(), first)
    (file,) = tmp_path.rglob("*.int8")
    file.write_bytes(file.read_bytes()[:100])
    assert torch.equal(outputs(), first)


@pytest.mark.parametrize("window", [5, attention.NO_WINDOW])
@pytest.mark.parametrize("size", [32, 96, 128])
def test_compiled_attention_matches_torch(window, size):
    torch.manual_seed(0)
    slots = np.random.default_rng(0).permutation(100).astype(np.int32)
    slots[51:60] = slots[:9]
    layout = attention.Layout(slots, np.array([0, 0, 0, 51, 50]), np.array([38, 39, 40, 16, 0]))
    heads, angles = torch.randn(5, 10, size), torch.randn(1, 5, size // 2).repeat(1, 1, 2)
    heads[:, :6] *= 3
    ours, theirs = (cache := torch.randn(2, 100, 2, size).half()), cache.clone()
    for rotation in (None, (angles.cos(), angles.sin())):
        expected = attention.attend(heads, rotation, theirs, layout, 0.2, window)
        out = compiled.attend(heads.clone(), rotation, ours, layout, 0.2, window)
        torch.testing.assert_close(out, expected, atol=1e-4, rtol=0)
        torch.testing.assert_close(ours, theirs)
    for row in range(5):
        alone = attention.Layout(slots, layout.row_starts[[row]], layout.positions[[row]])
        own = compiled.attend(
            heads[[row]], tuple(each[:, [row]] for each in rotation), ours, alone, 0.2, window
        )
        assert torch.equal(own[0], out[row])
