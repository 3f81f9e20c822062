"""Time one engine for speed.py. Every sample runs to its full length at temperature 0.7, prefill included."""

import json
import resource
import sys
import time


def uarcs(model):
    from uarcs import Solver

    solver = Solver(model, kind="text", instruction="", temperature=0.7, states=True)
    solver.load().end_tokens.clear()

    def generate(questions, samples, tokens):
        options = {"strategy": f"vote:n={samples}", "max_tokens": tokens, "budget": samples * tokens}
        return sum(result.usage.generated_tokens for result in solver.solve_many(questions, **options))

    return generate


def openvino(model, settings):
    import openvino_genai as genai

    scheduler = genai.SchedulerConfig()
    scheduler.cache_size, scheduler.enable_prefix_caching = 2, True
    pipeline = genai.ContinuousBatchingPipeline(model, scheduler, "CPU", settings)
    tokenizer = pipeline.get_tokenizer()

    def generate(questions, samples, tokens):
        config = genai.GenerationConfig(
            do_sample=True,
            temperature=0.7,
            top_k=50,
            num_return_sequences=samples,
            max_new_tokens=tokens,
            ignore_eos=True,
        )
        prompts = [tokenizer.apply_chat_template([{"role": "user", "content": q}], True) for q in questions]
        ids = [tokenizer.encode(prompt, add_special_tokens=False).input_ids for prompt in prompts]
        return sum(
            len(sample)
            for out in pipeline.generate(ids, [config] * len(ids))
            for sample in out.m_generation_ids
        )

    return generate


def transformers(model, dtype):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model, padding_side="left")
    network = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)

    def generate(questions, samples, tokens):
        chats = [[{"role": "user", "content": question}] for question in questions]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        out = network.generate(
            **inputs,
            do_sample=True,
            temperature=0.7,
            num_return_sequences=samples,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
        )
        return out[:, inputs["input_ids"].shape[1] :].numel()

    return generate


def main(engine, rounds, samples, tokens, **settings):
    generate = {"uarcs": uarcs, "openvino": openvino, "transformers": transformers}[engine](**settings)
    generate(["Warm up."], 2, 3)
    rates = []
    for questions in rounds:
        start = time.perf_counter()
        generated = generate(questions, samples, tokens)
        rates.append(generated / (time.perf_counter() - start))
        assert generated == len(questions) * samples * tokens
    print(
        json.dumps({"rates": rates, "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024})
    )


if __name__ == "__main__":
    main(sys.argv[1], **json.loads(sys.argv[2]))
