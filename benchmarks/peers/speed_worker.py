"""Time one engine for `speed` and `race`, at temperature 0.7, prefill included.

Every sample runs to the length given. With none, OpenVINO lets the model end it.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

CAP = 512


def uarcs(model):
    from uarcs import Solver

    solver = Solver(model, kind="math", instruction="", temperature=0.7, states=True, force_answer=False)
    solver.load().end_tokens = set()

    def generate(questions, samples, tokens, strategy=None):
        results = solver.solve_many(
            questions, strategy=strategy or f"vote:n={samples}", max_tokens=tokens, budget=10**6
        )
        return sum(result.usage.generated_tokens for result in results)

    return generate


def products(model):
    """The ceiling for `uarcs`: one decoding step's 8-bit products and nothing else, so no prefill."""
    import numpy as np
    from transformers import AutoModelForCausalLM

    from uarcs.backends.checkpoint import identity
    from uarcs.core.identity import digest
    from uarcs.engine.cpu import linear, product
    from uarcs.engine.dispatch import make_runner

    runner = make_runner(
        AutoModelForCausalLM.from_pretrained(model), weights_key=digest(identity(Path(model)))
    )
    layers = [each.constants for each in runner.model.modules() if isinstance(each, linear.Int8Projection)]

    def steps(rows, count):
        inputs = {len(signs): np.ones((rows, len(signs)), np.float32) for signs, *_ in layers}
        for constants in layers * count:
            product.project(inputs[len(constants[0])], *constants)
        return rows * count

    return lambda questions, samples, _: steps(len(questions) * samples, 8)


def openvino(model, source, settings, cache_gb=4, transcript=None):
    """`transcript` gets the last run's replies, each with its length."""
    import openvino_genai as genai

    scheduler = genai.SchedulerConfig()
    scheduler.cache_size, scheduler.enable_prefix_caching = cache_gb, True
    pipeline = genai.ContinuousBatchingPipeline(model, scheduler, "CPU", settings)
    tokenizer = pipeline.get_tokenizer()

    def generate(questions, samples, tokens):
        config = genai.GenerationConfig(
            do_sample=True,
            temperature=0.7,
            top_k=50,
            num_return_sequences=samples,
            max_new_tokens=tokens or CAP,
            ignore_eos=bool(tokens),
        )
        prompts = [tokenizer.apply_chat_template([{"role": "user", "content": q}], True) for q in questions]
        ids = [tokenizer.encode(prompt, add_special_tokens=False).input_ids for prompt in prompts]
        replies = [out.m_generation_ids for out in pipeline.generate(ids, [config] * len(ids))]
        if transcript:
            texts = [[(tokenizer.decode(sample), len(sample)) for sample in own] for own in replies]
            Path(transcript).write_text(json.dumps(texts))
        return sum(len(sample) for own in replies for sample in own)

    return generate


def llama_cpp(model, source, settings):
    """Its C interface, as its own batched example uses it: each prompt is read once, for all its samples."""
    import llama_cpp as c
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(source)
    c.llama_backend_init()
    weights = c.llama_model_load_from_file(model.encode(), c.llama_model_default_params())
    batch, sampler = (
        c.llama_batch_init(2048, 0, 1),
        c.llama_sampler_chain_init(c.llama_sampler_chain_default_params()),
    )
    for stage in (
        c.llama_sampler_init_top_k(50),
        c.llama_sampler_init_temp(0.7),
        c.llama_sampler_init_dist(0),
    ):
        c.llama_sampler_chain_add(sampler, stage)
    options = c.llama_context_default_params()
    options.n_ctx, options.n_seq_max = 32 * 256, 32
    options.n_threads = options.n_threads_batch = len(os.sched_getaffinity(0))
    for name, value in settings.items():
        setattr(options, name, value)
    context = c.llama_init_from_model(weights, options)
    memory = c.llama_get_memory(context)

    def decode(rows):
        batch.n_tokens = len(rows)
        for at, (token, position, sequence, wanted) in enumerate(rows):
            batch.token[at], batch.pos[at], batch.logits[at] = token, position, wanted
            batch.n_seq_id[at], batch.seq_id[at][0] = 1, sequence
        assert not c.llama_decode(context, batch)

    def generate(questions, samples, tokens):
        c.llama_memory_clear(memory, False)
        tips = []
        for question in questions:
            chat, first = [{"role": "user", "content": question}], len(tips)
            ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
            decode([(token, at, first, at == len(ids) - 1) for at, token in enumerate(ids)])
            tips += [(c.llama_sampler_sample(sampler, context, -1), len(ids)) for _ in range(samples)]
            for sibling in range(first + 1, len(tips)):
                c.llama_memory_seq_cp(memory, first, sibling, -1, -1)
        for _ in range(tokens - 1):
            decode([(*tip, number, True) for number, tip in enumerate(tips)])
            tips = [(c.llama_sampler_sample(sampler, context, n), at + 1) for n, (_, at) in enumerate(tips)]
        return len(tips) * tokens

    return generate


def main(engine, runs, **settings):
    generate = {each.__name__: each for each in (uarcs, products, openvino, llama_cpp)}[engine](**settings)
    generate(["Warm up."], 2, 3)
    rates, seconds = [], []
    for run in runs:
        start = time.perf_counter()
        generated = generate(*run)
        seconds.append(time.perf_counter() - start)
        rates.append(generated / seconds[-1])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"rates": rates, "seconds": seconds, "peak_bytes": peak}))


if __name__ == "__main__":
    main(sys.argv[1], **json.load(sys.stdin))
