import pytest
import scipy.stats
import torch
from tiny import tiny_model
from transformers import TopPLogitsWarper

from uarcs.engine import sampling
from uarcs.engine.dispatch import make_runner
from uarcs.engine.engine import Engine, Job
from uarcs.engine.sequence import Sequence


def test_picks_follow_the_tempered_distribution():
    logits = torch.full((700,), -torch.inf)
    logits[[0, 255, 256, 699]] = torch.tensor([0.0, 1.0, -1.0, 0.5])
    uniforms = [sampling.uniform(b"key", position) for position in range(4000)]
    counts = sampling.pick(logits.expand(4000, -1), [0.7] * 4000, uniforms).bincount(minlength=700)
    possible = logits.isfinite()
    assert counts[possible].sum() == 4000
    expected = (logits[possible].double() / 0.7).softmax(0) * 4000
    assert scipy.stats.chisquare(counts[possible], expected).pvalue > 0.01


@pytest.mark.parametrize("spread", [0.5, 6])
def test_top_p_keeps_the_tokens_that_transformers_keeps(spread):
    logits = spread * torch.randn(1, 300, generator=torch.Generator().manual_seed(0))
    expected = TopPLogitsWarper(0.8)(None, logits / 0.7).softmax(-1)[0]
    evenly = ((torch.arange(5000) + 0.5) / 5000).tolist()
    picks = sampling.pick(logits.expand(5000, -1), [0.7] * 5000, evenly, [0.8] * 5000)
    torch.testing.assert_close(picks.bincount(minlength=300) / 5000, expected, atol=5e-4, rtol=0)


def test_a_row_without_top_p_is_not_changed_by_its_neighbours():
    logits = torch.randn(1, 300, generator=torch.Generator().manual_seed(0)).expand(200, -1)
    arguments = logits, [1.0] * 200, torch.linspace(0, 1, 200).tolist()
    mixed, plain = sampling.pick(*arguments, [1.0, 0.1] * 100), sampling.pick(*arguments)
    assert mixed[::2].tolist() == plain[::2].tolist()
    assert mixed[1::2].tolist() != plain[1::2].tolist()


def test_extreme_random_numbers_and_temperatures_pick_possible_tokens():
    logits = torch.tensor([[-torch.inf, 1.0, 2.0, -torch.inf]]).expand(4, -1)
    assert sampling.pick(logits, [1, 1, 0, 1e-60], [0, 1 - 2**-24, 0, 0]).tolist() == [1, 2, 2, 2]


def test_entropy_and_logprob_cover_the_whole_vocabulary():
    logits = torch.randn(3, 5000, generator=torch.Generator().manual_seed(0)) * 3
    logits[:, 7] = -torch.inf
    entropy, logprob = sampling.entropy_and_logprob(logits, torch.tensor([1, 2, 3]))
    exact = torch.distributions.Categorical(logits=logits)
    torch.testing.assert_close(entropy, exact.entropy())
    torch.testing.assert_close(logprob, exact.log_prob(torch.tensor([1, 2, 3])))


@pytest.fixture(scope="module")
def engine():
    return Engine(lambda: make_runner(tiny_model(), cache_bytes=2**20))


def job(key, length=20, receive=None):
    sequence = Sequence([5, 6, 7], 2)
    return Job(sequence, receive or (lambda token: len(sequence.tokens) < length), 1.0, key)


def run(engine, *jobs):
    for each in jobs:
        engine.submit(each)
    engine.wake()
    for each in jobs:
        each.done.result(60)
    return [each.sequence.tokens for each in jobs]


def test_a_stream_is_the_same_alone_and_in_a_crowd_that_overflows_the_cache(engine):
    (alone,) = run(engine, job(b"a", 60))
    crowd = run(engine, *(job(bytes([number]), 30 + number) for number in range(70)), job(b"a", 60))
    assert crowd[-1] == alone
    assert len({tuple(tokens[:10]) for tokens in crowd}) == 71


def test_a_job_joins_a_running_batch(engine):
    late = job(b"late", 6)

    def receive(token):
        if len(early.sequence.tokens) == 10:
            engine.submit(late)
        return not late.done.done()

    early = job(b"early", receive=receive)
    run(engine, early)
    assert len(late.sequence.tokens) == 6
    assert len(early.sequence.tokens) <= 14


def test_a_failed_step_fails_its_jobs_and_the_engine_goes_on(engine):
    with pytest.raises(IndexError):
        run(engine, Job(Sequence([5, 6, 10**6], 2), lambda token: True))
    assert len(run(engine, job(b"next"))[0]) == 20
