"""Time the GPU path beside transformers, with random weights of real shapes. It downloads nothing.

Prefill is included, and entropy and hidden states are on. `--shapes toy` tries the script itself anywhere.
"""

import argparse
import copy
import gc
import random
import time
from math import exp
from statistics import median

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    ContinuousBatchingConfig,
    GenerationConfig,
    PreTrainedTokenizerFast,
)

import uarcs
from uarcs.backends.local import LocalBackend
from uarcs.core.backend import Identity
from uarcs.engine.dispatch import make_runner
from uarcs.engine.engine import Engine
from uarcs.engine.paged import head_size
from uarcs.engine.plain import PlainRunner
from uarcs.engine.sequence import Sequence
from uarcs.search.verifier import Score, Verifier

FIELDS = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size"
SHAPES = {
    "SmolLM2-1.7B": ("llama", (2048, 8192, 24, 32, 32, 49152)),
    "Qwen2.5-7B": ("qwen2", (3584, 18944, 28, 28, 4, 152064)),
    "toy": ("qwen2", (64, 128, 2, 2, 1, 512)),
}
SAMPLES, STEP_TOKENS = 16, 25
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPE = torch.bfloat16 if DEVICE.type == "cuda" else torch.float32


class ByEntropy(Verifier):
    scores_steps = True

    async def score(self, context, nodes):
        return [Score(exp(-node.entropy)) for node in nodes]


def random_model(shape: str):
    kind, sizes = SHAPES[shape]
    config = dict(zip(FIELDS.split(), sizes, strict=True), max_position_embeddings=8192, eos_token_id=None)
    with DEVICE:
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **config), dtype=DTYPE).eval()


def word(token: int) -> str:
    """Some words end a sentence, so that random text has steps."""
    return f"W{token}" + "." * (token % STEP_TOKENS == 0)


def seconds_of(work, *arguments) -> float:
    started = time.perf_counter()
    work(*arguments)
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def limits() -> tuple[float, float]:
    """Bytes and FLOPs a second, as this device delivers them to a copy and a matrix product."""
    side = 8192 if DEVICE.type == "cuda" else 256
    square, long = (torch.randn(side, side * wide, dtype=DTYPE, device=DEVICE) for wide in (1, 8))
    copied = min(seconds_of(long.clone) for _ in range(5))
    multiplied = min(seconds_of(torch.mm, square, square) for _ in range(5))
    return 2 * long.nbytes / copied, 2 * side**3 / multiplied


def floor_rate(model, prompts: int, context: int, tokens: int, bandwidth: float, flops: float) -> float:
    """Tokens a second if weights and each shared prompt were read once a step, at the device's limits."""
    config, rows = model.config, prompts * SAMPLES
    head = config.vocab_size * config.hidden_size
    body, channels = model.num_parameters() - 2 * head, config.num_hidden_layers * head_size(config)
    per_slot, per_pair = 2 * channels * config.num_key_value_heads, 4 * channels * config.num_attention_heads
    read = DTYPE.itemsize * (body + head + per_slot * (prompts * context + rows * tokens / 2))
    step = max(read / bandwidth, rows * (2 * (body + head) + per_pair * (context + tokens / 2)) / flops)
    prefill = prompts * context * (2 * body + per_pair * context / 2) / flops
    return rows * tokens / (prefill + tokens * step)


def peers(model, tokens: int) -> dict:
    config = {"do_sample": True, "temperature": 0.7, "max_new_tokens": tokens, "pad_token_id": 0}

    def generate(prompts):
        ids = torch.tensor(prompts, device=DEVICE)
        mask = torch.ones_like(ids)
        out = model.generate(ids, attention_mask=mask, num_return_sequences=SAMPLES, **config)
        return out[:, ids.shape[1] :].numel()

    sized_for = set()

    def continuous(prompts):
        # Its cache and graphs are made in the untimed first run of each case.
        if (case := (len(prompts), len(prompts[0]))) not in sized_for:
            model.destroy_cached_continuous_batching_manager()
            sized_for.add(case)
        every = [prompt for prompt in prompts for _ in range(SAMPLES)]
        room = ContinuousBatchingConfig(
            **{} if DEVICE.type == "cuda" else {"num_blocks": 64, "max_batch_tokens": 64, "page_size": 32}
        )
        done = model.generate_batch(every, GenerationConfig(**config), room, persistent_manager=True)
        return sum(len(each.generated_tokens) for each in done.values())

    return {"generate": generate, "continuous batching": continuous}


def ours(model, tokens: int) -> dict:
    words = Tokenizer(models.WordLevel({word(n): n for n in range(model.config.vocab_size)}, word(1)))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    plain, engine = PlainRunner(copy.deepcopy(model)), Engine(lambda: make_runner(model))
    print(f"{type(engine.runner).__name__}'s logits differ by {error(engine.runner, plain):.1%}")
    backend = LocalBackend(
        engine, PreTrainedTokenizerFast(tokenizer_object=words), "random", Identity("", {}), 0
    )
    solver = uarcs.Solver(
        backend, kind="text", instruction="", temperature=0.7, states=True, max_tokens=tokens
    )
    scored = uarcs.Solver(
        backend, kind="text", instruction="", verifier=ByEntropy(), states=True, max_tokens=tokens
    )

    def run(solver, strategy, **options):
        def generate(prompts):
            texts = [" ".join(map(word, prompt)) for prompt in prompts]
            results = solver.solve_many(texts, strategy=f"{strategy}:n={SAMPLES}", budget=10**6, **options)
            return sum(result.usage.generated_tokens for result in results)

        return generate

    return {
        "uarcs": run(solver, "vote"),
        "uarcs, top-p 0.95": run(solver, "vote", top_p=0.95),
        "uarcs, beam": run(scored, "beam"),
    }


@torch.inference_mode()
def error(runner, plain) -> float:
    """The worst relative error, over a prompt and then over one step of its forks."""
    prompt, worst = random.choices(range(500), k=150), 0.0
    for batch in ([prompt], [[*prompt, token] for token in range(4)]):
        own, exact = (each.step([Sequence(ids, len(ids) - 1) for ids in batch]) for each in (runner, plain))
        worst = max(worst, float((own.logits - exact.logits).float().norm() / exact.logits.float().norm()))
    runner.clear()
    return worst


def rates(generate, prompts: int, context: int, runs: int) -> str:
    """The median and the range, after one untimed run. Every run has new prompts."""
    measured = []
    try:
        for _ in range(runs + 1):
            batch = [random.choices(range(500), k=context) for _ in range(prompts)]
            started = time.perf_counter()
            measured.append(generate(batch) / (time.perf_counter() - started))
    except torch.OutOfMemoryError:
        return "no room"
    return f"{median(measured[1:]):,.0f} ({min(measured[1:]):,.0f} to {max(measured[1:]):,.0f})"


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:2])
    parser.add_argument("--sequences", nargs="+", type=int, default=[16, 256])
    parser.add_argument("--contexts", nargs="+", type=int, default=[128, 4000])
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args(words)
    torch.backends.cuda.enable_cudnn_sdp(False)
    cases = [(count // SAMPLES, context) for count in arguments.sequences for context in arguments.contexts]
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else "No GPU: these figures mean nothing.")
    print("Targets: 4x generate on the 1.7B and 2.5x on the 7B, 2x continuous batching, 70% of the floor.")
    for shape in arguments.shapes:
        model, device_limits = random_model(shape), limits()
        print(f"| {shape}, tokens a second", *(f"{p * SAMPLES} x {n}" for p, n in cases), sep=" | ")
        floors = (floor_rate(model, *case, arguments.tokens, *device_limits) for case in cases)
        print("| floor", *(f"{floor:,.0f}" for floor in floors), sep=" | ")
        for engines in [ours] if arguments.no_peers else [ours, peers]:
            for name, generate in engines(copy.deepcopy(model), arguments.tokens).items():
                row = [rates(generate, *case, arguments.runs) for case in cases]
                print(f"| {name}", *row, sep=" | ", flush=True)
            del generate
            gc.collect()
            torch.cuda.empty_cache()
