"""Generated tokens a second, start-up time and memory, beside the peers, each in a process of its own."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from uarcs.backends.checkpoint import find_checkpoint
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.evaluation.splits import gsm8k_split

PROMPTS, SAMPLES, TOKENS = 4, 8, 128
OPENVINO_SETTINGS = {
    "defaults": {},
    "f32, group 128": {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "128"},
    "f32, group 256": {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "256"},
    "f32, no groups": {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"},
}


def run_worker(python: str, engine: str, **work: object) -> dict:
    worker = Path(__file__).with_name("speed_worker.py")
    done = subprocess.run([python, worker, engine, json.dumps(work)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def seconds_to_run(*arguments: str, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("uarcs"), *arguments], capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(name: str, measured: dict) -> float:
    rates = measured["rates"]
    print(
        f"| {name} | {statistics.median(rates):.0f} | {min(rates):.0f} to {max(rates):.0f} (n={len(rates)}) "
        f"| {measured['peak_bytes'] / 1e9:.1f} GB |",
        flush=True,
    )
    return statistics.median(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--openvino", nargs=2, metavar=("PYTHON", "MODEL"), help="its interpreter and int8 export"
    )
    parser.add_argument(
        "--dtype", default="float32", help="for transformers; bfloat16 is faster where it is native"
    )
    arguments = parser.parse_args()
    questions = [problem.question for problem in gsm8k_split(arguments.gsm8k, "validation")]
    # Each repeat has new prompts, so that no engine finds them cached.
    rounds = [questions[first : first + PROMPTS] for first in range(0, PROMPTS * arguments.repeats, PROMPTS)]
    work = {
        "model": str(find_checkpoint(arguments.model)),
        "rounds": rounds,
        "samples": SAMPLES,
        "tokens": TOKENS,
    }

    print("| Engine | Tokens a second | Range | Peak memory |\n|---|---|---|---|")
    ours = report("uarcs", run_worker(sys.executable, "uarcs", **work))
    verdicts = []
    if arguments.openvino:
        python, export = arguments.openvino
        trial = work | {
            "model": export,
            "rounds": [rounds[0][:1]],
            "samples": PROMPTS * SAMPLES,
            "tokens": 12,
        }
        rates = {
            name: run_worker(python, "openvino", **trial, settings=settings)["rates"][0]
            for name, settings in OPENVINO_SETTINGS.items()
        }
        best = max(rates, key=rates.get)
        measured = run_worker(
            python, "openvino", **work | {"model": export}, settings=OPENVINO_SETTINGS[best]
        )
        verdicts.append(f"{ours / report(f'OpenVINO GenAI int8, {best}', measured):.2f}x OpenVINO (target 1)")
        verdicts.append(
            f"OpenVINO's settings in a short trial: { ({name: round(r) for name, r in rates.items()}) }"
        )
    measured = run_worker(
        sys.executable, "transformers", **work | {"rounds": rounds[:1]}, dtype=arguments.dtype
    )
    verdicts.append(
        f"{ours / report(f'transformers generate, {arguments.dtype}', measured):.2f}x generate (target 3)"
    )
    first_token = seconds_to_run(
        "solve", questions[0], "--model", arguments.model, "--budget", "1", repeats=3
    )
    verdicts.append(f"{first_token:.1f} s from a second start to its first token and exit (target 10)")
    verdicts.append(f"{seconds_to_run('--help', repeats=9):.2f} s for --help (target 0.3)")
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
