"""The GPU path against torch's own. With no GPU, its kernels run in Triton's interpreter."""

import copy
import json
import os
import random
import subprocess
import sys

import no_gpu
import numpy as np
import pytest
import torch
from tiny import tiny_model

from uarcs.engine import attention, sampling
from uarcs.engine.cuda import tasks
from uarcs.engine.dispatch import make_runner
from uarcs.engine.engine import Engine, Job
from uarcs.engine.layers import fuse_layers, join_projections
from uarcs.engine.pages import PageTree
from uarcs.engine.plain import PlainRunner
from uarcs.engine.scheduler import Scheduler
from uarcs.engine.sequence import Sequence

pytest.importorskip("triton")
from uarcs.engine.cuda import attention as kernels
from uarcs.engine.cuda import sampling as fused
from uarcs.engine.cuda.runner import CudaRunner
from uarcs.engine.cuda.trial import try_kernels

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALLEST_SHARED_MEMORY = 99 * 1024


def forest(rng, prompts, length):
    """A step of siblings and cousins, beside prompts that are still being read."""
    scheduler, sequences = Scheduler(PageTree(4096), 10**6), []
    for _ in range(prompts):
        family = [rng.choices(range(99), k=rng.randint(1, length))]
        for _ in range(rng.randint(0, 5)):
            parent = rng.choice(family)
            family.append(parent[: rng.randint(len(parent) // 2, len(parent))] + rng.choices(range(99), k=9))
        sequences += [Sequence(tokens, len(tokens) - 1) for tokens in family]
    scheduler.plan(sequences)
    for sequence in sequences:
        sequence.wanted += 1
        sequence.tokens += rng.choices(range(99), k=rng.choice([1, 1, 1, 7]))
    plan = scheduler.plan(sequences)
    return attention.Layout(
        np.array(plan.slots, np.int32), np.array(plan.row_starts), np.array(plan.positions)
    )


@pytest.mark.parametrize("seed", range(30))
def test_tasks_show_each_row_its_own_context_exactly_once(seed):
    rng = random.Random(seed)
    layout, most_rows, most_pieces = forest(rng, rng.randint(1, 4), 1500), rng.choice([1, 3, 16]), 4
    table, parts = tasks.plan_tasks(layout, most_rows, most_pieces)
    assert table[:, 1].max() <= most_rows
    assert parts.max() <= 2 * most_pieces
    for row, (start, position) in enumerate(zip(layout.row_starts, layout.positions, strict=True)):
        own = table[(table[:, 0] <= row) & (row < table[:, 0] + table[:, 1])]
        assert own[:, 5].tolist() == list(range(parts[row]))
        read = [layout.slots[at + begin : at + min(end, position + 1)] for at, begin, end in own[:, 2:5]]
        np.testing.assert_array_equal(np.concatenate(read), layout.slots[start : start + position + 1])


def test_each_prompt_is_read_once_for_its_samples_though_all_prompts_start_alike():
    scheduler = Scheduler(PageTree(4096), 10**6)
    prompts = [[0] * 200 + [number] * 800 for number in (1, 2, 3)]
    sequences = [Sequence([*prompt, sample], 1000) for prompt in prompts for sample in range(10, 15)]
    scheduler.plan(sequences)
    for sequence in sequences:
        sequence.wanted += 1
        sequence.tokens.append(7)
    plan = scheduler.plan(sequences)
    layout = attention.Layout(*map(np.array, (plan.slots, plan.row_starts, plan.positions)))
    table, _ = tasks.plan_tasks(layout, 16, 4)
    assert (table[:, 4] - table[:, 3]).sum() == 3 * 1000 + 15 * 2


@pytest.mark.parametrize(
    ("queries", "size", "window", "dtype"),
    [(2, 64, attention.NO_WINDOW, torch.float16), (6, 48, 40, torch.float32)],
)
def test_attention_matches_torch(queries, size, window, dtype, monkeypatch):
    monkeypatch.setattr(tasks, "_LEAST_PIECE", 20)
    torch.manual_seed(0)
    layout = forest(random.Random(4), 2, 200)
    rows, planned = len(layout.positions), tasks.plan_tasks(layout, 16 // (queries // 2), 2)
    assert planned.parts.max() > 2
    heads, angles = (
        torch.randn(rows + 1, queries + 4, size),
        torch.randn(1, rows + 1, size // 2).repeat(1, 1, 2),
    )
    heads, cos, sin = (each.to(DEVICE, dtype) for each in (heads, angles.cos(), angles.sin()))
    theirs = torch.full((2, layout.slots.max() + 1, 2, size), torch.nan, dtype=dtype, device=DEVICE)
    theirs[:, layout.slots] = torch.randn(2, len(layout.slots), 2, size).to(DEVICE, dtype)
    ours, written = theirs.clone(), layout.slots[layout.row_starts + layout.positions]
    expected = attention.attend(heads[:rows], (cos[:, :rows], sin[:, :rows]), theirs, layout, 0.2, window)
    padded = ([*layout.positions, 0], [*written, -1], [*planned.parts, 0])
    tensors = (
        torch.tensor(each, dtype=torch.int32, device=DEVICE)
        for each in (layout.slots, planned.table, [len(planned.table)], *padded)
    )
    out = kernels.attend(heads, (cos, sin), ours, kernels.DeviceLayout(*tensors, 16, 4), 0.2, window)
    close = {"atol": 1e-2 if dtype == torch.float16 else 1e-4, "rtol": 0}
    torch.testing.assert_close(out[:rows], expected, **close)
    torch.testing.assert_close(ours, theirs, equal_nan=True, **close)
    assert not out[rows].any()


@pytest.mark.parametrize("top_p", [1.0, 0.9, 0.01])
def test_sampling_matches_torch(top_p):
    logits = 3 * torch.randn(12, 5000, generator=torch.Generator().manual_seed(0))
    logits[:4, :2500] = logits[2:6, 4500:] = -torch.inf
    logits[7, [300, 4000]] = 20
    choices = [(0.7, 0.0, -1), (1e-60, 0.3, -1), (1.0, 1 - 2**-24, -1), (2.0, 0.5, 2600)]
    choices += [(0.7 * (row % 3 != 1), sampling.uniform(b"", row), -1) for row in range(4, 12)]
    choices = [(*choice, 1.0 if row == 2 else top_p) for row, choice in enumerate(choices)]
    tokens = torch.zeros(12, dtype=torch.int32, device=DEVICE)
    out = fused.draw(logits.to(DEVICE), torch.tensor(choices, device=DEVICE), tokens).cpu()
    ids, entropies, logprobs = sampling.draw(logits, choices)
    exact = [row for row in range(12) if row != 2]
    assert tokens[exact].tolist() == out[exact, 0].tolist() == ids[exact].tolist()
    assert logits[2, tokens[2]].isfinite()
    torch.testing.assert_close(out[:, 1], entropies, atol=1e-4, rtol=0)
    torch.testing.assert_close(out[exact, 2], logprobs[exact], atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_logits_that_are_not_numbers_show_in_the_entropy_and_still_give_a_token():
    logits, tokens = torch.randn(2, 3000, device=DEVICE), torch.zeros(2, dtype=torch.int32, device=DEVICE)
    logits[0, 5] = logits[1] = torch.nan
    assert fused.draw(logits, logits.new_tensor([(0.7, 0.5, -1, 0.9)] * 2), tokens)[:, 1].isnan().all()
    assert all(0 <= token < 3000 for token in tokens.tolist())


def test_the_trial_at_load_passes_sound_kernels_and_catches_a_wrong_one(monkeypatch):
    model = tiny_model(num_hidden_layers=1).to(DEVICE)
    try_kernels(model)
    sound = kernels.attend
    monkeypatch.setattr(kernels, "attend", lambda heads, _, *rest: sound(heads, None, *rest))
    with pytest.raises(ArithmeticError, match="attention"):
        try_kernels(model)


def streams(runner):
    """Samples that fork from one prompt, and a text that is read."""
    engine, prompt, seen = Engine(lambda: runner), list(range(2, 13)), [[] for _ in range(4)]

    def job(number, sequence, length):
        def receive(token):
            seen[number].append(token)
            return len(seen[number]) < length

        return Job(sequence, receive, 0.05 + number % 2, bytes([number]))

    jobs = [job(number, Sequence(list(prompt), 10), 3 + number // 2) for number in range(3)]
    for each in (jobs := [*jobs, job(3, Sequence([*prompt[:4], 9, 8, 7, 6, 5, 4], 3), 6)]):
        engine.submit(each)
    engine.wake()
    for each in jobs:
        each.done.result(300)
    return [token for own in seen for token in own]


@pytest.mark.parametrize("model_type", ["qwen3", "gemma3_text"])
def test_graphs_that_run_ahead_give_the_plain_paths_tokens(model_type, monkeypatch):
    if DEVICE == "cpu":
        no_gpu.emulate_graphs(monkeypatch)
    windows = {"layer_types": ["sliding_attention", "full_attention"]} if "gemma" in model_type else {}
    model = tiny_model(
        model_type, num_hidden_layers=2, num_attention_heads=2, num_key_value_heads=1, **windows
    )
    expected = streams(PlainRunner(copy.deepcopy(model)))
    fuse_layers(model)
    join_projections(model.to(DEVICE))
    tokens = streams(CudaRunner(model, 2**20, max_batch=4, max_rows=8))
    assert [token.id for token in tokens] == [token.id for token in expected]
    for ours, theirs in zip(tokens, expected, strict=True):
        assert ours[1:3] == pytest.approx(theirs[1:3], abs=1e-3)
        np.testing.assert_allclose(ours.state, theirs.state, atol=1e-2)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_it_is_the_default_on_a_gpu():
    assert isinstance(make_runner(tiny_model(), cache_bytes=2**22), CudaRunner)


@pytest.mark.parametrize(
    ("capability", "shapes"),
    [(90, [(32, 32, 64, 16, "bfloat16"), (28, 4, 128, 64, "bfloat16")]), (86, [(4, 1, 256, 64, "float16")])],
)
def test_the_kernels_compile_to_machine_code_that_fits_a_small_gpu(capability, shapes, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, no_gpu.__file__, json.dumps([capability, shapes])]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    shared_memory = json.loads(done.stdout)
    assert len(shared_memory) == 6
    assert max(shared_memory.values()) <= SMALLEST_SHARED_MEMORY
