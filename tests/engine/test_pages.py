"""The scheduler and page tree against a cache of labels: each slot must hold what its reader expects."""

import random

import numpy as np
import pytest

from uarcs.engine.pages import Cursor, PageTree
from uarcs.engine.scheduler import Scheduler
from uarcs.engine.sequence import Sequence


def audit(scheduler):
    tree = scheduler.tree
    pages, stack = [], [tree.root]
    while stack:
        page = stack.pop()
        assert all(child.parent is page and child.fork == fork for fork, child in page.children.items())
        pages += page.children.values()
        stack += page.children.values()
    assert sorted([page.index for page in pages] + tree.free) == list(range(tree.capacity))
    walked = [page for cursor in scheduler.cursors.values() for page in cursor.pages]
    assert set(walked) <= set(pages)
    assert all(page.users == walked.count(page) and len(page.tokens) <= tree.page_size for page in pages)
    assert set(tree.idle_leaves) == {page for page in pages if not page.users and not page.children}
    assert tree.available == tree.capacity - len(set(walked))


def run(plan, cache):
    """Write each row's whole history into its slot, after checking the history that the row reads."""
    slots = np.frombuffer(plan.slots, np.int32)
    histories = []
    for token, position, start in zip(plan.tokens, plan.positions, plan.row_starts, strict=True):
        history = (*(cache[slot][-1] for slot in slots[start : start + position]), token)
        assert all(cache[slots[start + seen]] == history[: seen + 1] for seen in range(position))
        cache[slots[start + position]] = history
        histories.append(history)
    for sequence, row in plan.outputs:
        sequence.wanted += 1
        assert histories[row] == tuple(sequence.tokens[: sequence.wanted])


@pytest.mark.parametrize("seed", range(40))
def test_random_forks_cancellations_and_evictions_account_for_every_page(seed):
    rng = random.Random(seed)
    scheduler = Scheduler(PageTree(rng.randint(8, 40), page_size=4), max_rows=rng.choice([3, 16, 64]))
    longest, cache, running, history = 32, {}, [], [[0]]
    for _ in range(150):
        for _ in range(rng.choice([0, 0, 1, 3]) if len(running) < 8 else 0):
            parent = rng.choice(history)
            tokens = [*parent[: rng.randint(1, len(parent))], *rng.choices(range(3), k=rng.choice([0, 0, 9]))]
            tokens = tokens[: longest - 1]
            running.append(Sequence(tokens, rng.choice([len(tokens) - 1, rng.randrange(len(tokens))])))
            history.append(tokens)
        plan = scheduler.plan(running)
        assert bool(plan.tokens) == bool(running)
        assert len(plan.tokens) <= scheduler.max_rows
        run(plan, cache)
        for sequence in list(running):
            if sequence.wanted == len(sequence.tokens):
                sequence.tokens.append(rng.randrange(3))
            if len(sequence.tokens) > longest or rng.random() < 0.05:
                running.remove(sequence)
                scheduler.release(sequence)
        audit(scheduler)
    for sequence in running:
        scheduler.release(sequence)
    audit(scheduler)
    assert scheduler.tree.available == scheduler.tree.capacity


@pytest.mark.parametrize("seed", range(30))
def test_a_step_planned_before_its_tokens_are_known_leaves_the_tree_as_if_they_had_been(seed):
    rng = random.Random(seed)
    scheduler = Scheduler(PageTree(rng.randint(8, 60), page_size=4), max_rows=rng.choice([3, 64]))
    cache, running, history, undecided = {}, [], [[0]], []
    for _ in range(150):
        parent = [token for token in rng.choice(history) if token >= 0][: rng.randint(1, 20)]
        for _ in range(rng.choice([0, 0, 1, 4]) if len(running) < 8 else 0):
            running.append(Sequence(list(parent), len(parent) - 1))
            history.append(running[-1].tokens)
        plan = scheduler.plan(running)
        chosen = {~row: rng.randrange(2) for row in range(len(undecided))}
        plan.tokens = [chosen.get(token, token) for token in plan.tokens]
        for sequence in undecided:
            sequence.tokens[-1] = chosen[sequence.tokens[-1]]
        run(plan, cache)
        for sequence in undecided:
            scheduler.rename(sequence, len(sequence.tokens) - 1)
        undecided = [sequence for sequence, _ in plan.outputs]
        for row, sequence in enumerate(undecided):
            sequence.tokens.append(~row)
        for sequence in [each for each in running if len(each.tokens) > 30 or rng.random() < 0.05]:
            running.remove(sequence)
            scheduler.release(sequence)
        audit(scheduler)
        for sequence, cursor in scheduler.cursors.items():
            fresh = Cursor()
            assert all(scheduler.tree.follow(fresh, token) for token in sequence.tokens[: len(cursor.slots)])
            assert fresh.slots == cursor.slots
            scheduler.tree.release(fresh)


def test_forks_share_their_parents_slots_and_rows():
    scheduler = Scheduler(PageTree(64), max_rows=256)
    siblings = [Sequence(list(range(37)), 36) for _ in range(8)]
    plan = scheduler.plan(siblings)
    assert len(plan.tokens) == 37
    assert [row for _, row in plan.outputs] == [36] * 8
    fork = Sequence([*range(21), 99], 21)
    assert scheduler.plan([fork]).tokens == [99]
    assert scheduler.cursors[fork].slots[:21] == scheduler.cursors[siblings[0]].slots[:21]


def test_a_sequence_longer_than_the_cache_is_an_error():
    scheduler, sequence = Scheduler(PageTree(2), max_rows=64), Sequence(list(range(40)), 39)
    scheduler.plan([sequence])
    with pytest.raises(MemoryError):
        scheduler.plan([sequence])
