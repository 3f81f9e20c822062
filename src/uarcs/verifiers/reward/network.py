"""Run a reward model's weights. Only safetensors are read, and no code from the checkpoint."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open
from torch import nn

from uarcs.verifiers.reward.formats import Encoded, Head

_BODIES: dict[Head, str] = {
    "sequence": "AutoModelForSequenceClassification",
    "token": "AutoModelForTokenClassification",
    "language": "AutoModelForCausalLM",
    "qwen": "AutoModel",
    "value": "AutoModel",
}


def load_tokenizer(folder: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers makes a tokenizer that has only special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise ValueError("it has no tokenizer")
    return tokenizer


class Network:
    """Turns tokens into the probability of "good" at each scored position."""

    def __init__(self, folder: Path, head: Head, verdict_ids: list[int]) -> None:
        self._kind, self._verdict_ids = head, verdict_ids
        device = torch.accelerator.current_accelerator(check_available=True)
        self._body = _load_body(folder, head, "auto" if device else torch.float32).to(device)
        config = self._body.config.get_text_config()
        self._head = _load_head(folder, head, config.hidden_size).to(device)
        self.parameters: int = sum(p.numel() for part in (self._body, self._head) for p in part.parameters())
        self.positions: int | None = getattr(config, "max_position_embeddings", None)

    @torch.inference_mode()
    def __call__(self, encoded: Encoded) -> list[float]:
        logits = self._logits(encoded).float()
        good = logits[:, 0].sigmoid() if logits.shape[1] == 1 else logits.softmax(-1)[:, 1]
        return list(good.tolist())

    def _logits(self, encoded: Encoded) -> Any:
        def tensor(values: list[int]) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.long, device=self._body.device)

        ids, positions = tensor(encoded.ids)[None], tensor(encoded.positions)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if encoded.segments:
            inputs["token_type_ids"] = tensor(encoded.segments)[None]
        match self._kind:
            case "sequence":
                return self._body(**inputs).logits
            case "token":
                return self._body(**inputs).logits[0, positions]
            case "language":
                return self._body(**inputs, logits_to_keep=positions).logits[0][:, self._verdict_ids]
            case "qwen" | "value":
                return self._head(self._body(**inputs).last_hidden_state[0, positions].float())


def _load_body(folder: Path, head: Head, dtype: torch.dtype | str) -> Any:
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else []
    if not all(shard.endswith(".safetensors") for shard in shards):
        raise ValueError("its index lists weights that are not safetensors")
    with _no_load_report():
        body, loading = getattr(transformers, _BODIES[head]).from_pretrained(
            folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    _refuse_missing(loading["missing_keys"])
    if head in ("sequence", "token") and body.config.num_labels > 2:
        raise ValueError(f"it has {body.config.num_labels} labels, not one or two")
    body.config.use_cache = False
    return body.eval()


def _load_head(folder: Path, head: Head, width: int) -> nn.Module:
    """The heads that their publishers define in remote code. Transformers has the others."""
    module: nn.Module
    if head == "qwen":
        prefix, module = "score.", nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
    elif head == "value":
        prefix, module = "v_head.summary.", nn.Linear(width, 1)
    else:
        return nn.Identity()
    wanted = {prefix + name for name in module.state_dict()}
    found: dict[str, torch.Tensor] = {}
    for file in folder.glob("model*.safetensors"):
        with safe_open(file, framework="pt") as weights:
            found |= {name: weights.get_tensor(name) for name in wanted.intersection(weights.keys())}
    _refuse_missing(wanted - found.keys())
    module.load_state_dict({name.removeprefix(prefix): weight for name, weight in found.items()})
    return module


def _refuse_missing(names: Collection[str]) -> None:
    if names:
        raise ValueError(f"it has no weights for {min(names)}")


@contextmanager
def _no_load_report() -> Iterator[None]:
    """Transformers would call a head that is loaded separately unexpected."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
