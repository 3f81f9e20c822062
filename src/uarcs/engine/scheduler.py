"""Choose the rows of the next forward pass so that they fit the cache. No tensors."""

from array import array
from dataclasses import dataclass, field

from uarcs.engine.pages import Cursor, PageTree
from uarcs.engine.sequence import Sequence


@dataclass
class Plan:
    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    row_starts: list[int] = field(default_factory=list)
    slots: array[int] = field(default_factory=lambda: array("i"))
    outputs: list[tuple[Sequence, int]] = field(default_factory=list)
    """Each wanted prediction, in order of position within a sequence, and the row that yields it."""
    row_of_slot: dict[int, int] = field(default_factory=dict)


class Scheduler:
    """Older sequences go first, and take their pages from younger ones when the cache is full."""

    def __init__(self, tree: PageTree, max_rows: int) -> None:
        self.tree = tree
        self.max_rows = max_rows
        self.cursors: dict[Sequence, Cursor] = {}

    def plan(self, sequences: list[Sequence]) -> Plan:
        """The pages of the returned rows count as filled: run the plan, or call `clear`."""
        plan = Plan()
        for rank, sequence in enumerate(sequences):
            if len(plan.tokens) >= self.max_rows or not self._admit(sequence):
                break
            self._add_rows(sequence, plan, sequences, rank)
        if sequences and not plan.tokens:
            # Half-empty pages left by forks have filled the cache; written afresh, the sequence fits.
            if len(sequences[0].tokens) > self.tree.capacity * self.tree.page_size:
                raise MemoryError("the sequence is longer than the cache")
            self.clear()
            return self.plan(sequences)
        return plan

    def rename(self, sequence: Sequence, position: int) -> None:
        """The stand-in at this position has become a real token."""
        if (cursor := self.cursors.get(sequence)) and len(cursor.slots) > position:
            self.tree.rename(cursor, sequence.tokens[position])

    def release(self, sequence: Sequence) -> None:
        if sequence in self.cursors:
            self.tree.release(self.cursors.pop(sequence))

    def clear(self) -> None:
        self.cursors.clear()
        self.tree.clear()

    def _admit(self, sequence: Sequence) -> bool:
        """Walk over what is cached. A newcomer waits unless all that are running have room to grow."""
        if newcomer := sequence not in self.cursors:
            self.cursors[sequence] = Cursor()
        cursor = self.cursors[sequence]
        self.tree.follow_all(cursor, sequence.tokens, sequence.wanted)
        if newcomer and len(self.cursors) > 1:
            missing = (len(sequence.tokens) - len(cursor.slots)) // self.tree.page_size
            if self.tree.available < missing + 2 * len(self.cursors):
                self.release(sequence)
                return False
        return True

    def _add_rows(self, sequence: Sequence, plan: Plan, sequences: list[Sequence], rank: int) -> None:
        cursor = self.cursors[sequence]
        start = len(plan.slots)
        for position in range(len(cursor.slots), len(sequence.tokens)):
            token = sequence.tokens[position]
            if len(plan.tokens) >= self.max_rows or not (
                self.tree.add(cursor, token) or self._displace(cursor, token, sequences[rank + 1 :])
            ):
                break
            # Sequences that are the same so far share a row.
            row = plan.row_of_slot.setdefault(cursor.slots[-1], len(plan.tokens))
            if row == len(plan.tokens):
                plan.tokens.append(token)
                plan.positions.append(position)
                plan.row_starts.append(start)
                sequence.prefilled += position < sequence.wanted
            if position >= sequence.wanted:
                plan.outputs.append((sequence, row))
        plan.slots += cursor.slots

    def _displace(self, cursor: Cursor, token: int, younger: list[Sequence]) -> bool:
        while not self.tree.add(cursor, token):
            if not younger:
                return False
            self.release(younger.pop())
        return True
