"""Real servers on loopback, running SmolLM2-135M."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from upstream import eventually

from uarcs.backends.checkpoint import find_checkpoint


def convert(folder, file):
    import gguf
    from safetensors.torch import load_file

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


def require(program, package):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH; conda-forge's {package} has it")


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def running(command, ready_url, env=None):
    def ready():
        with suppress(OSError), urllib.request.urlopen(ready_url, timeout=5):
            return True

    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            assert eventually(ready, 60)
            yield
        finally:
            # Killed outright, Ollama would leave its runner behind.
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)
            server.kill()


@pytest.fixture(scope="session")
def gguf_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("gguf") / "smol.gguf"
    convert(find_checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct"), file)
    return file


@pytest.fixture(scope="session")
def llama_server(request):
    """Its base URL. Each of its four slots has a context of 1,024."""
    require("llama-server", "llama.cpp")
    file, port = request.getfixturevalue("gguf_file"), spare_port()
    options = f"--host 127.0.0.1 --port {port} -c 4096 -np 4 -t 1".split()
    with running(["llama-server", "-m", file, *options], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


class Ollama:
    def __init__(self, home, file):
        self.home, self.file, host = home, file, f"127.0.0.1:{spare_port()}"
        self.url = f"http://{host}/v1"
        own = {"HOST": host, "MODELS": str(home / "models"), "NO_CLOUD": "1", "CONTEXT_LENGTH": "256"}
        self.env = os.environ | {"HOME": str(home)} | {f"OLLAMA_{name}": value for name, value in own.items()}

    def create(self, name, lines=""):
        (modelfile := self.home / "Modelfile").write_text(
            f"FROM {self.file}\nPARAMETER num_thread 1\n{lines}"
        )
        command = ["ollama", "create", name, "-f", modelfile]
        subprocess.run(command, env=self.env, check=True, capture_output=True, timeout=120)


@pytest.fixture(scope="session")
def ollama(request, tmp_path_factory):
    """It has the model `smol`, with a context of 256."""
    require("ollama", "ollama")
    server = Ollama(tmp_path_factory.mktemp("ollama"), request.getfixturevalue("gguf_file"))
    with running(["ollama", "serve"], f"{server.url}/models", server.env):
        server.create("smol")
        # It crashes on the libraries of a llama.cpp in its own environment, and later calls would hang.
        load = server.url.replace("v1", "api/generate"), b'{"model": "smol"}'
        urllib.request.urlopen(*load, timeout=120).close()
        yield server
