"""The HTTP backend and the server, against a real llama-server running SmolLM2-135M."""

import json
import shutil
import socket
import subprocess
import urllib.request
from contextlib import suppress

import gguf
import openai
import pytest
from safetensors.torch import load_file
from upstream import eventually, serving

from uarcs import Solver
from uarcs.backends.checkpoint import find_checkpoint

QUESTION = "Tom has 3 boxes of 4 pens and gives 2 pens away. How many pens are left?"


def convert(folder, file):
    config, tokenizer = (
        json.loads((folder / name).read_text()) for name in ("config.json", "tokenizer.json")
    )
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if id in special else gguf.TokenType.NORMAL for id in range(len(vocabulary))]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring channels, where transformers rotates the two halves of a head.
            tensor = tensor.reshape(-1, 2, head // 2, tensor.shape[1]).transpose(1, 2).reshape(tensor.shape)
        writer.add_tensor(
            names.get_name(name, (".weight",)),
            (tensor.half() if tensor.ndim == 2 else tensor.float()).numpy(),
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def solver(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not on PATH; conda-forge's llama.cpp has it")
    convert(
        find_checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct"),
        file := tmp_path_factory.mktemp("gguf") / "smol.gguf",
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def healthy():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    command = [
        "llama-server",
        "-m",
        file,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "4096",
        "-np",
        "4",
        "-t",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            assert eventually(healthy, 60)
            yield Solver(base_url=f"http://127.0.0.1:{port}/v1")
        finally:
            server.kill()


def test_a_vote_answers_and_is_billed_exactly(solver):
    result = solver.solve(
        "What is 2 + 2?", strategy="vote:n=2", max_tokens=12, temperature=0.3, force_answer=False
    )
    assert (result.usage.generated_tokens, result.usage.estimated) == (
        sum(each.tokens for each in result.candidates),
        False,
    )
    assert result.usage.prompt_tokens > 2 * 20
    assert "Paris" in solver.solve("What is the capital of France?", max_tokens=12).text
    assert solver.solve(QUESTION, strategy="greedy", max_tokens=8).forced


def test_continuing_step_by_step_writes_what_one_call_does(solver):
    options = {"temperature": 0, "max_tokens": 70, "force_answer": False}
    whole, stepped = (
        solver.solve(QUESTION, strategy=each, **options) for each in ("greedy", "uarcs:price=9")
    )
    assert stepped.text[:200] == whole.text[:200]
    assert stepped.usage.generated_tokens > 40
    assert min(step.uncertainty for step in stepped.trace.steps) > 0


def test_branching_keeps_the_budget(solver):
    result = solver.solve(QUESTION, strategy="uarcs:price=0", budget=160, max_tokens=40)
    assert any(step.pruned for step in result.trace.steps)
    assert result.usage.generated_tokens <= 160


def test_the_official_client_streams_through_the_server(solver):
    fields = {
        "model": "uarcs",
        "messages": [{"role": "user", "content": "Describe a cat."}],
        "max_tokens": 24,
    }
    with serving(solver) as url, openai.OpenAI(base_url=url, api_key="none") as client:
        streamed = "".join(
            each.choices[0].delta.content or ""
            for each in client.chat.completions.create(**fields, stream=True)
        )
        assert streamed == client.chat.completions.create(**fields).choices[0].message.content != ""
