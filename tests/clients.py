"""Clients of `uarcs serve`."""

import urllib.error
import urllib.request
from contextlib import contextmanager

import openai
from upstream import Upstream, serving

from uarcs import Solver

ASK = [{"role": "user", "content": "How many are 3 and 4?"}]


def client_of(url, **options):
    return openai.OpenAI(base_url=url, **{"api_key": "none", "max_retries": 0} | options)


@contextmanager
def proxy(reply, **limits):
    with (
        Upstream(reply) as upstream,
        serving(Solver(base_url=upstream.url), **limits) as url,
        client_of(url) as client,
    ):
        yield client, upstream


def chat(client, messages=ASK, **fields):
    return client.chat.completions.create(model="uarcs", messages=messages, **fields)


def fetch(url, data=None, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
