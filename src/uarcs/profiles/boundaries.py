"""Step boundaries for text that has no line breaks or sentence ends, from the words around each gap."""

import re
import zlib

import numpy as np
from numpy.typing import NDArray

from uarcs.core.segmenter import DEFAULT_MAX_CHARS, first_cut

BUCKETS = 2**14
_SHORTEST_STEP = 24
_GAPS_TRIED = 8


def bare(word: str) -> str:
    """A word without the marks that give a boundary away."""
    return re.sub(r"\d[\d.,]*", "0", word.lower().strip(".!?:*#"))


def gap_features(words: list[str], gap: int) -> list[int]:
    """The hashed features of the gap before `words[gap]`."""
    earlier, before, after, later = (
        words[at] if 0 <= at < len(words) else "" for at in range(gap - 2, gap + 2)
    )
    named = (
        f"<{before}",
        f">{after}",
        f">>{later}",
        f"{earlier} {before}|",
        f"{before}|{after}",
        f"|{after} {later}",
    )
    return [zlib.crc32(feature.encode()) % BUCKETS for feature in named]


def learned_cut(weights: NDArray[np.float32], text: str) -> int | None:
    """The segmenter's cut, unless only its length cap made it: then the likeliest gap before the cap."""
    cut = first_cut(text)
    if cut is None or cut < DEFAULT_MAX_CHARS:
        return cut
    spans = list(re.finditer(r"\S+", text[:cut]))
    words = [bare(span[0]) for span in spans]
    gaps = [gap for gap in range(1, len(spans) - 1) if spans[gap - 1].end() >= _SHORTEST_STEP]
    gaps.sort(key=lambda gap: -weights[gap_features(words, gap)].sum())
    ends = (spans[gap - 1].end() for gap in gaps[:_GAPS_TRIED])
    # Asking the segmenter to cut there rules out gaps inside a formula or a fence.
    return next((end for end in ends if first_cut(text, end - 1) == end), cut)
