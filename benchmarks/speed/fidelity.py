"""How far the default path's next-token distributions are from the unquantised model's."""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from uarcs.backends.checkpoint import find_checkpoint, identity
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.identity import digest
from uarcs.engine.dispatch import make_runner
from uarcs.engine.sequence import Sequence
from uarcs.reports.statistics import bootstrap_interval


def solved_problems(gsm8k: Path, tokenizer, first: int, count: int) -> list[tuple[list[int], int]]:
    """Training questions with their written solutions: the tokens, and where the solution starts."""
    with gzip.open(gsm8k / "train.jsonl.gz", "rt") as lines:
        rows = [json.loads(line) for line in lines][first : first + count]
    texts = []
    for row in rows:
        question = [{"role": "user", "content": row["question"]}]
        prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_dict=False)
        texts.append((prompt + tokenizer.encode(row["answer"], add_special_tokens=False), len(prompt)))
    return texts


def engine_logits(runner, tokens: list[int], start: int) -> torch.Tensor:
    sequence, parts = Sequence(tokens, start - 1), []
    while sequence.wanted < len(tokens):
        parts.append(runner.step([sequence]).logits)
        sequence.wanted += len(parts[-1])
    runner.release(sequence)
    return torch.cat(parts)


@torch.inference_mode()
def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--first", type=int, default=6000)
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--reference", choices=["bfloat16", "float32"], default="bfloat16")
    arguments = parser.parse_args(words)
    folder = find_checkpoint(arguments.model)
    texts = solved_problems(
        arguments.gsm8k, AutoTokenizer.from_pretrained(folder), arguments.first, arguments.count
    )
    runner = make_runner(AutoModelForCausalLM.from_pretrained(folder), weights_key=digest(identity(folder)))
    reference = AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, arguments.reference))
    divergences, agreements = [], []
    for tokens, start in texts:
        exact = reference(torch.tensor([tokens])).logits[0, start - 1 :].float().log_softmax(-1)
        ours = engine_logits(runner, tokens, start).float().cpu().log_softmax(-1)
        divergences.append((exact.exp() * (exact - ours)).sum(-1).mean().item())
        agreements.extend((exact.argmax(-1) == ours.argmax(-1)).tolist())
    low, high = bootstrap_interval(divergences)
    print(
        f"KL from {arguments.reference}: {np.mean(divergences):.4f} ({low:.4f} to {high:.4f}); "
        f"same likeliest token: {np.mean(agreements):.1%}; {len(texts)} solutions, {len(agreements)} tokens"
    )
