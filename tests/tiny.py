"""Tiny models with random weights."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

VOCABULARY = 258
SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
WINDOWED = ["sliding_attention", "full_attention"] * 2
PAGED = {
    "llama": {},
    "qwen2": {"use_sliding_window": True, "sliding_window": 12, "layer_types": WINDOWED},
    "qwen3": {"head_dim": 64},
    "mistral": {"sliding_window": 20, "head_dim": 48},
    "gemma3_text": {"sliding_window": 8, "head_dim": 32, "layer_types": WINDOWED},
    "phi3": {},
    "smollm3": {},
}
TEMPLATE = (
    "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)


def tiny_model(model_type="llama", seed=0, **changes):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(model_type, **SHAPE | PAGED.get(model_type, {}) | changes)
    model = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if name.endswith("proj.bias"):
            parameter.normal_(std=0.2)
    return model


def save_checkpoint(folder, seed=0, template=TEMPLATE):
    symbols = ["<start>", "<next>", *sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<start>", eos_token="<end>")
    wrapped.chat_template = template
    wrapped.save_pretrained(folder)
    # The end of a turn lies outside the model's vocabulary, so its replies run to their cap.
    tiny_model(seed=seed, eos_token_id=None).save_pretrained(folder)
    return folder
