"""Start a reward model from its name. Nothing heavy is imported until its files and format are known."""

import json
import re
from pathlib import Path

from jinja2 import TemplateError
from safetensors import SafetensorError

from uarcs.backends.checkpoint import find_checkpoint
from uarcs.backends.loading import limit_spinning
from uarcs.core.errors import UarcsError
from uarcs.core.libraries import require
from uarcs.verifiers.reward.formats import FORMATS
from uarcs.verifiers.reward.model import RewardModel

_BY_ARCHITECTURE = {
    "ForSequenceClassification": "outcome",
    "ForTokenClassification": "trl",
    "Qwen2ForProcessRewardModel": "qwen",
    "Qwen2ForPrmModel": "skywork",
}
_BY_NAME = {
    r"skywork.*prm": "skywork",
    r"rlhflow.*prm|llama3\.1-8b-prm": "rlhflow",
    r"math-shepherd.*prm": "math-shepherd",
}
_CHOICES = f"give format= one of {', '.join(FORMATS)}."


def load_reward_model(name: str, format: str | None = None) -> RewardModel:
    if format is not None and format not in FORMATS:
        raise UarcsError(f"There is no reward model format {format!r}; {_CHOICES}")
    require("A reward model", "torch", "transformers", extra="local")
    try:
        folder = find_checkpoint(name)
    except UarcsError as error:
        raise UarcsError(str(error).replace("--model", "--verifier")) from error
    try:
        return _assemble(folder, format or _detect_format(name, folder))
    except (OSError, ValueError, RuntimeError, SafetensorError, TemplateError) as error:
        cause = str(error).partition("\n")[0]
        raise UarcsError(
            f"{name} cannot be loaded as a reward model ({cause}); check --verifier and its format=."
        ) from error


def _detect_format(name: str, folder: Path) -> str:
    architectures = " ".join(json.loads((folder / "config.json").read_bytes()).get("architectures") or [])
    owner_and_model = "/".join(Path(name).parts[-2:]).lower()
    for patterns, text in ((_BY_ARCHITECTURE, architectures), (_BY_NAME, owner_and_model)):
        for pattern, format in patterns.items():
            if re.search(pattern, text):
                return format
    raise UarcsError(f"The format of reward model {name} cannot be told from its config or name; {_CHOICES}")


def _assemble(folder: Path, format_name: str) -> RewardModel:
    limit_spinning()
    from uarcs.verifiers.reward.network import Network, load_tokenizer

    tokenizer = load_tokenizer(folder)
    format = FORMATS[format_name](tokenizer)
    # A tokenizer that does not suit the format fails here, before the weights are read.
    format.encode("question", ["step"], 0)
    network = Network(folder, format.head, format.verdict_ids())
    window = min(tokenizer.model_max_length, network.positions or tokenizer.model_max_length)
    return RewardModel(format, network, int(window), network.parameters)
