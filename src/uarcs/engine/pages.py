"""Which cache slot holds which token: a prefix tree of pages, with no tensors.

Sequences that start alike walk the same pages. A fork in the middle of a page starts a new page and goes on
reading the old one, so nothing is ever copied. Pages that nobody walks stay until their room is needed.
"""

from array import array
from collections import OrderedDict
from dataclasses import dataclass, field

PAGE_SIZE = 16


@dataclass(eq=False, slots=True)
class Page:
    index: int
    parent: Page | None = None
    fork: tuple[int, int] = (0, 0)
    """How many of the parent's tokens come before this page, and this page's first token."""
    tokens: list[int] = field(default_factory=list)
    children: dict[tuple[int, int], Page] = field(default_factory=dict)
    users: int = 0


@dataclass(slots=True)
class Cursor:
    """One sequence's walk through the tree. It keeps the pages behind it from eviction."""

    pages: list[Page] = field(default_factory=list)
    offset: int = 0
    slots: array[int] = field(default_factory=lambda: array("i"))


class PageTree:
    def __init__(self, pages: int, page_size: int = PAGE_SIZE) -> None:
        self.capacity = pages
        self.page_size = page_size
        self._all_slots = array("i", range(pages * page_size))
        self.clear()

    def clear(self) -> None:
        """Forget everything. Existing cursors must not be used again."""
        self.root = Page(-1)
        self.free = list(reversed(range(self.capacity)))
        self.idle_leaves: OrderedDict[Page, None] = OrderedDict()
        self.available = self.capacity
        """Pages that are free or could be evicted."""

    def follow(self, cursor: Cursor, token: int) -> bool:
        """Step over `token` if the tree already holds it at this place."""
        page = cursor.pages[-1] if cursor.pages else self.root
        if cursor.offset >= len(page.tokens) or page.tokens[cursor.offset] != token:
            child = page.children.get((cursor.offset, token))
            if child is None:
                return False
            page = child
            self._enter(cursor, page)
        cursor.slots.append(page.index * self.page_size + cursor.offset)
        cursor.offset += 1
        return True

    def follow_all(self, cursor: Cursor, tokens: list[int], end: int) -> None:
        """Step over as many of `tokens[:end]` as the tree holds, a page at a time where it can."""
        while (at := len(cursor.slots)) < end and self.follow(cursor, tokens[at]):
            page = cursor.pages[-1]
            rest = page.tokens[cursor.offset : cursor.offset + end - at - 1]
            if rest == tokens[at + 1 : at + 1 + len(rest)]:
                cursor.slots += self._all_slots[cursor.slots[-1] + 1 : cursor.slots[-1] + 1 + len(rest)]
                cursor.offset += len(rest)

    def add(self, cursor: Cursor, token: int) -> bool:
        """Step over `token`, giving it a slot if it has none. False when every page is in use."""
        if self.follow(cursor, token):
            return True
        page = cursor.pages[-1] if cursor.pages else self.root
        if page is not self.root and cursor.offset == len(page.tokens) < self.page_size:
            page.tokens.append(token)
        elif self.available:
            fork = (cursor.offset, token)
            page.children[fork] = Page(self.free.pop() if self.free else self._evict(), page, fork, [token])
        return self.follow(cursor, token)

    def rename(self, cursor: Cursor, token: int) -> None:
        """Give the last token added, a stand-in that no other cursor holds, its real name.

        Where the tree already has that token at this place, the cursor moves over to it.
        """
        page, at = cursor.pages[-1], cursor.offset - 1
        holder = page
        if not at:
            assert page.parent is not None
            holder, at = page.parent, page.fork[0]
            del holder.children[page.fork]
        if (at, token) not in holder.children and holder.tokens[at : at + 1] != [token]:
            page.tokens[-1] = token
            if holder is not page:
                page.fork = (at, token)
                holder.children[page.fork] = page
            return
        page.tokens.pop()
        if holder is not page:
            self.free.append(cursor.pages.pop().index)
            self.available += 1
        cursor.offset = at
        cursor.slots.pop()
        self.follow(cursor, token)

    def release(self, cursor: Cursor) -> None:
        for page in cursor.pages:
            page.users -= 1
            if not page.users:
                self.available += 1
                if not page.children:
                    self.idle_leaves[page] = None

    def _enter(self, cursor: Cursor, page: Page) -> None:
        if not page.users:
            self.available -= 1
            self.idle_leaves.pop(page, None)
        page.users += 1
        cursor.pages.append(page)
        cursor.offset = 0

    def _evict(self) -> int:
        page, _ = self.idle_leaves.popitem(last=False)
        parent = page.parent
        assert parent is not None
        del parent.children[page.fork]
        if parent is not self.root and not parent.users and not parent.children:
            self.idle_leaves[parent] = None
            self.idle_leaves.move_to_end(parent, last=False)
        return page.index
