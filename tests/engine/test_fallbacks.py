"""What happens when the fastest way does not work. With a GPU, the failures are real ones."""

import gc

import pytest
import torch
from tiny import tiny_model

from uarcs.core.errors import UarcsError
from uarcs.engine import cuda, dispatch
from uarcs.engine.dispatch import make_runner
from uarcs.engine.engine import Engine, Job
from uarcs.engine.layers import FusedLayer
from uarcs.engine.paged import PagedRunner
from uarcs.engine.sequence import Sequence

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def streams(runner):
    engine, sequences = Engine(lambda: runner), [Sequence([5, 6, 7 + row], 2) for row in range(6)]
    jobs = [Job(each, lambda _, own=each: len(own.tokens) < 14, 0.8, b"key") for each in sequences]
    for job in jobs:
        engine.submit(job)
    engine.wake()
    for job in jobs:
        job.done.result(120)
    return [sequence.tokens[:12] for sequence in sequences]


@pytest.fixture(scope="module")
def expected():
    return streams(make_runner(tiny_model(), "float", 2**20))


def test_a_failure_of_the_gpu_path_at_load_gives_the_float_path(monkeypatch, expected):
    def start(*_):
        raise RuntimeError("capture failed")

    monkeypatch.setattr(dispatch.cpu, "supported", lambda: False)
    monkeypatch.setattr(cuda, "can_try", lambda _: True)
    monkeypatch.setattr(cuda, "start", start)
    with pytest.warns(UserWarning, match="slower path.*capture failed"):
        runner = make_runner(tiny_model(), cache_bytes=2**20)
    assert streams(runner) == expected


def test_a_cache_that_does_not_fit_is_halved(monkeypatch, expected):
    def within_a_megabyte(model, attend, dtype, size, *rest):
        if size > 2**20:
            raise torch.OutOfMemoryError
        return PagedRunner(model, attend, dtype, size, *rest)

    monkeypatch.setattr(dispatch, "PagedRunner", within_a_megabyte)
    with pytest.warns(UserWarning, match="only 1 MiB"):
        assert streams(make_runner(tiny_model(), "float", 2**23)) == expected
    with pytest.raises(UarcsError, match="out of memory"):
        make_runner(tiny_model(), "float", 2**40)


@pytest.mark.parametrize("precision", ["float", pytest.param("auto", marks=needs_gpu)])
def test_a_step_that_runs_out_of_memory_is_redone_smaller_with_the_same_tokens(precision, expected):
    runner, calls = make_runner(tiny_model(), precision, 2**20), []
    draw = runner.draw

    def crowded(predictions, choices):
        calls.append(len(choices))
        if len(calls) > 3 and len(choices) > 3:
            raise torch.OutOfMemoryError
        return draw(predictions, choices)

    runner.draw = crowded
    with pytest.warns(UserWarning, match="steps are smaller"):
        assert streams(runner) == expected


@pytest.mark.filterwarnings("ignore:The device ran out")
def test_a_device_with_no_room_for_one_token_gives_one_line():
    def full(_):
        raise torch.OutOfMemoryError

    runner = make_runner(tiny_model(), "float", 2**20)
    runner.step = full
    with pytest.raises(UarcsError, match="out of memory"):
        streams(runner)


@needs_gpu
def test_a_layer_that_cannot_be_captured_gives_the_float_path(monkeypatch, expected):
    forward = FusedLayer.forward

    def waits_for_the_device(layer, hidden, **arguments):
        hidden.sum().item()
        return forward(layer, hidden, **arguments)

    monkeypatch.setattr(FusedLayer, "forward", waits_for_the_device)
    with pytest.warns(UserWarning, match="slower path"):
        runner = make_runner(tiny_model(), cache_bytes=2**20)
    assert type(runner) is PagedRunner
    assert streams(runner) == expected
    assert torch.randn(3, device="cuda").isfinite().all()


@pytest.fixture
def small_gpu():
    def leave(room):
        gc.collect()
        torch.cuda.empty_cache()
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + room) / total)

    yield leave
    torch.cuda.set_per_process_memory_fraction(1.0)


@needs_gpu
def test_a_gpu_with_little_memory_keeps_its_graphs_with_a_smaller_cache(small_gpu, expected):
    small_gpu(2**29)
    with pytest.warns(UserWarning, match="the cache has only"):
        runner = make_runner(tiny_model(), cache_bytes=2**31)
    assert runner.runs_ahead
    assert streams(runner) == expected


@needs_gpu
def test_a_model_too_large_for_the_gpu_runs_on_the_cpu(small_gpu):
    model = tiny_model(vocab_size=2**20)
    small_gpu(2**24)
    with pytest.warns(UserWarning, match="runs on the CPU"):
        runner = make_runner(model, "float", 2**20)
    assert len(streams(runner)) == 6
