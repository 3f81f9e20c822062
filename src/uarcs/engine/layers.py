"""A Llama-like decoder layer in five calls, where transformers' own makes about forty."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uarcs.engine.attention import NO_WINDOW, PagedBatch

_LLAMA_LIKE = {"llama", "mistral", "qwen2", "qwen3", "smollm3"}


class Projection(nn.Module):
    """Linear layers that read one input, with the norm or the gate that comes before them."""

    def __init__(self, *parts: nn.Linear, norm: Any = None, gated: bool = False) -> None:
        super().__init__()
        self.parts: Any = nn.ModuleList(parts)
        self.norm, self.gated = norm, gated

    def joined(self, name: str) -> Any:
        """The parts' `weight` or `bias` as one tensor."""
        first, *others = (getattr(part, name) for part in self.parts)
        return torch.cat([first, *others]) if others and first is not None else first

    def join(self) -> None:
        """Call this before `forward`. Until then no weight is read."""
        self.weight, self.bias = self.joined("weight"), self.joined("bias")
        del self.parts

    def forward(self, inputs: Tensor) -> Tensor:
        if self.norm is not None:
            inputs = functional.rms_norm(
                inputs, inputs.shape[-1:], self.norm.weight, self.norm.variance_epsilon
            )
        if self.gated:
            gate, up = inputs.chunk(2, -1)
            inputs = functional.silu(gate) * up
        return functional.linear(inputs, self.weight, self.bias)


class FusedLayer(nn.Module):
    def __init__(self, layer: Any, config: Any) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        self.heads = Projection(
            attention.q_proj, attention.k_proj, attention.v_proj, norm=layer.input_layernorm
        )
        self.out = Projection(attention.o_proj)
        self.up = Projection(mlp.gate_proj, mlp.up_proj, norm=layer.post_attention_layernorm)
        self.down = Projection(mlp.down_proj, gated=True)
        normed = hasattr(attention, "q_norm")
        self.head_norms = nn.ModuleList([attention.q_norm, attention.k_norm] if normed else [])
        self._head_counts = [config.num_attention_heads, *[config.num_key_value_heads] * 2]
        self._index, self._size, self._scale = attention.layer_idx, attention.head_dim, attention.scaling
        self._rotates = getattr(attention, "use_rope", True)
        window = getattr(config if config.model_type == "mistral" else attention, "sliding_window", None)
        self._window = window or NO_WINDOW

    def forward(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], paged_batch: PagedBatch, **_: Any
    ) -> Tensor:
        rows = hidden.shape[1]
        heads = self.heads(hidden).reshape(rows, -1, self._size)
        if self.head_norms:
            for norm, own in zip(self.head_norms, heads.split(self._head_counts, 1), strict=False):
                own.copy_(functional.rms_norm(own, (self._size,), norm.weight, norm.variance_epsilon))  # type: ignore[arg-type]
        cache, layout, attend = paged_batch
        rotation = position_embeddings if self._rotates else None
        mixed = attend(heads, rotation, cache[self._index], layout, self._scale, self._window)
        hidden = self.out(mixed.view(1, rows, -1)).add_(hidden)
        return self.down(self.up(hidden)).add_(hidden)  # type: ignore[no-any-return]


def fuse_layers(model: Any) -> None:
    """Any other architecture keeps its own layers, and reaches the cache through the attention hook."""
    config, layers = model.config, model.get_decoder().layers
    if config.model_type in _LLAMA_LIKE and config.hidden_act == "silu":
        for index, layer in enumerate(layers):
            layers[index] = FusedLayer(layer, config)


def join_projections(model: nn.Module) -> None:
    for projection in [each for each in model.modules() if isinstance(each, Projection)]:
        projection.join()
