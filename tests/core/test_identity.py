import hashlib
import json
import time

import pytest

from uarcs.core.backend import Prompt, Request
from uarcs.core.identity import stream_key
from uarcs.core.node import Fork, Prefix


@pytest.mark.parametrize("extras", [{}, {"top_p": 0.9, "stop": ["é"]}])
def test_a_samples_key_is_the_digest_that_recordings_hold(extras):
    # Each prompt is dropped before the next is made, which may then get its address.
    for number in range(50):
        messages = ({"role": "user", "content": f"Is ½ over {number}?"},)
        prompt = Prompt(messages, 0, extras=extras)
        for revision, path in [("a", ()), ("a", (Fork(0, 1, 0.7), Fork(9, 0, 0.0, "]"))), ("b", ())]:
            parts = json.dumps([revision, messages, number, path, *[extras] * bool(extras)], sort_keys=True)
            expected = hashlib.blake2b(parts.encode(), digest_size=12).hexdigest()
            assert stream_key(revision, Request(prompt, Prefix(), number, path, 8)) == expected
        del prompt


def test_a_long_prompt_is_not_hashed_again_for_each_call():
    prompt, started = Prompt(({"role": "user", "content": "12 " * 10**6},), 0), time.thread_time()
    keys = {
        stream_key("a", Request(prompt, Prefix(), 0, (Fork(0, number, 0.7),), 8)) for number in range(200)
    }
    assert time.thread_time() - started < 0.3
    assert len(keys) == 200
