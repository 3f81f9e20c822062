"""Every way of running a model, against transformers' own uncached forward pass."""

import copy
import random

import pytest
import torch
from tiny import PAGED, VOCABULARY, tiny_model

from uarcs.engine import cpu
from uarcs.engine.dispatch import make_runner
from uarcs.engine.paged import PagedRunner, head_size
from uarcs.engine.plain import PlainRunner
from uarcs.engine.sequence import Sequence

LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 16,
    "long_factor": [4.0] * 16,
    "original_max_position_embeddings": 32,
}
GEMMA_3N = {
    "head_dim": 32,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 0,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 16,
    "activation_sparsity_pattern": [0.0] * 4,
}
PLAIN = {
    "hybrid": ("lfm2", {"layer_types": ["conv", "full_attention"] * 2}),
    "soft cap": ("gemma2", {"head_dim": 32, "sliding_window": 8}),
    "stacked streams": ("gemma3n_text", GEMMA_3N),
    "long rope": ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 32}),
}


def with_trained_norms(model):
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.add_(torch.randn_like(parameter) * 0.2)
    return model


def small_cache(model, pages, bytes_per_value):
    config = model.config
    return (
        pages
        * 16
        * config.num_hidden_layers
        * config.num_key_value_heads
        * 2
        * head_size(config)
        * bytes_per_value
    )


@torch.inference_mode()
def errors_through_forks(runner, reference):
    """The worst relative error of logits or states, among sequences that fork and compete for room."""
    rng = random.Random(0)
    prompt = rng.choices(range(2, VOCABULARY), k=27)
    running = [Sequence(list(prompt), 26), Sequence(list(prompt), 26), Sequence([*prompt[:9], 5, 6, 7], 3)]
    sequences, rows, revisited = list(running), [], None
    while running:
        for sequence, logits, states in zip(*runner.step(running), strict=True):
            sequence.wanted += 1
            rows.append((sequence.tokens[: sequence.wanted], logits, states[1]))
            if sequence.wanted == len(sequence.tokens):
                sequence.tokens.append(rng.randrange(2, VOCABULARY))
            if len(rows) % 25 == 0 and len(sequences) < 6:
                shared = sequence.tokens[: rng.randint(2, len(sequence.tokens))]
                sequences.append(Sequence(shared, len(shared) - 1))
                running.append(sequences[-1])
        for sequence in [sequence for sequence in running if len(sequence.tokens) > 52]:
            running.remove(sequence)
            runner.release(sequence)
        if not running and not revisited:
            running.append(revisited := Sequence(sequences[0].tokens[:48], 47))
    errors = []
    for tokens, logits, state in rows[::3]:
        exact = reference(torch.tensor([tokens]), output_hidden_states=True, use_cache=False)
        for ours, theirs in (
            (logits, exact.logits[0, -1]),
            (state, exact.hidden_states[3].flatten(0, -3)[0, -1]),
        ):
            errors.append(float((ours.cpu() - theirs).norm() / theirs.norm()))
    return max(errors), revisited.prefilled


@pytest.mark.parametrize("model_type", PAGED)
def test_float_path_matches_after_forks_and_evictions(model_type):
    model = with_trained_norms(tiny_model(model_type))
    runner = make_runner(copy.deepcopy(model), "float", small_cache(model, 9, 4))
    assert isinstance(runner, PagedRunner)
    error, prefilled = errors_through_forks(runner, model)
    assert error < 1e-4
    assert prefilled > 0, "nothing was evicted and recomputed"


@pytest.mark.skipif(not cpu.supported() or torch.accelerator.is_available(), reason="not the 8-bit path")
@pytest.mark.parametrize("model_type", PAGED)
def test_int8_path_is_close_after_forks_and_evictions(model_type):
    model = with_trained_norms(tiny_model(model_type))
    runner = make_runner(
        copy.deepcopy(model), "auto", small_cache(model, 9, 4 if head_size(model.config) % 32 else 2)
    )
    assert not any(type(module) is torch.nn.Linear for module in runner.model.modules())
    error, prefilled = errors_through_forks(runner, model)
    assert error < 0.15
    assert prefilled > 0


@pytest.mark.parametrize("name", PLAIN)
def test_other_models_run_exactly_on_the_plain_path(name):
    model_type, changes = PLAIN[name]
    model = tiny_model(model_type, **changes)
    runner = make_runner(copy.deepcopy(model))
    assert isinstance(runner, PlainRunner)
    assert errors_through_forks(runner, model)[0] < 1e-4


def test_a_processor_without_avx2_gets_the_float_path(monkeypatch):
    monkeypatch.setattr(cpu, "supported", lambda: False)
    model = tiny_model()
    assert errors_through_forks(make_runner(copy.deepcopy(model), cache_bytes=2**22), model)[0] < 1e-4
