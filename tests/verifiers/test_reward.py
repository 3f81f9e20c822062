import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import SHAPE
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from uarcs.core.errors import UarcsError
from uarcs.verifiers.reward import Rewards, load_reward_model, loading
from uarcs.verifiers.reward.network import Network

QUESTION = "Ann has 2 pies and buys 3. How many now?"
STEPS = ["She starts with 2.", "2 + 3 = 5.\nSo five.", "The answer is 5."]
SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
TEMPLATE = "{% for m in messages %}<start>{{ m.role }}\n{{ m.content | trim }}<end>{% endfor %}"
WINDOW = 160
SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "initializer_range": 0.2}

# The folder's name, the model's type and its class.
KINDS = {
    "qwen": ("model", "qwen2", AutoModelForCausalLM),
    "skywork": ("Skywork-o1-Open-PRM", "qwen2", AutoModelForCausalLM),
    "rlhflow": ("RLHFlow/tiny-PRM", "llama", AutoModelForCausalLM),
    "math-shepherd": ("math-shepherd-tiny-prm", "mistral", AutoModelForCausalLM),
    "trl": ("math-shepherd-data-prm", "qwen2", AutoModelForTokenClassification),
    "chat": ("model", "llama", AutoModelForSequenceClassification),
    "pair": ("model", "bert", AutoModelForSequenceClassification),
}
OUTCOME = ["chat", "pair"]
PROCESS = [kind for kind in KINDS if kind not in OUTCOME]
HEADS = {
    "qwen": {"score.0": (32, 32), "score.2": (2, 32)},
    "skywork": {"v_head.summary": (1, 32)},
}


def make_tokenizer(kind):
    """Has merges, so that text tokenised in pieces differs from text tokenised whole."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    if kind == "math-shepherd":  # like Mistral's, which puts a space before whatever it is given
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        core.decoder, alphabet = decoders.Metaspace(), [*map(chr, range(33, 127)), "\n"]
    special = ["<start>", "<end>", "<extra_0>", "<|endoftext|>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator([QUESTION, *STEPS, SYSTEM, "Step 1: a - b ки"], trainer)
    options = {"bos_token": "<start>", "eos_token": "<end>", "chat_template": TEMPLATE}
    if kind == "pair":
        core.post_processor = processors.BertProcessing(("<end>", 1), ("<start>", 0))
        options = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
    return PreTrainedTokenizerFast(tokenizer_object=core, **options)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_weights(folder, change):
    file = folder / "model.safetensors"
    save_file(change({name: weight.clone() for name, weight in load_file(file).items()}), file)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(kind):
        name, model_type, auto = KINDS[kind]
        folder = tmp_path_factory.mktemp("reward") / name
        tokenizer = make_tokenizer(kind)
        tokenizer.save_pretrained(folder)
        torch.manual_seed(0)
        sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": WINDOW}
        config = AutoConfig.for_model(model_type, **SHAPE | SMALL | sizes, num_labels=2 - (kind == "chat"))
        model = auto.from_config(config).eval().requires_grad_(False)
        model.save_pretrained(folder)
        head = {}
        for layer, shape in HEADS.get(kind, {}).items():
            head |= {f"{layer}.weight": torch.randn(shape) / 5, f"{layer}.bias": torch.randn(shape[0]) / 5}
        edit_weights(folder, lambda weights: weights | head)
        if kind == "qwen":
            (folder / "remote.py").write_text("raise SystemExit('remote code ran')")
            remote = {"AutoConfig": "remote.Config", "AutoModel": "remote.Model"}
            edit_config(folder, architectures=["Qwen2ForProcessRewardModel"], auto_map=remote)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        reward = load_reward_model(str(folder))
        return SimpleNamespace(folder=folder, tokenizer=tokenizer, model=model, head=head, reward=reward)

    return build


@pytest.fixture
def copied(built, tmp_path):
    return lambda kind: shutil.copytree(built(kind).folder, tmp_path / "copy")


@pytest.fixture
def readings(monkeypatch):
    """The ids of every input that a network is run on."""
    seen, run = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda self, given: seen.append(given.ids) or run(self, given))
    return seen


def chat(tiny, *turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    return tiny.tokenizer.apply_chat_template(messages, return_tensors="pt")["input_ids"]


def linear(tiny, layer, hidden):
    return hidden @ tiny.head[f"{layer}.weight"].T + tiny.head[f"{layer}.bias"]


def direct_qwen(tiny):
    solution = "<extra_0>".join(STEPS) + "<extra_0>"
    ids = chat(tiny, ("system", SYSTEM), ("user", QUESTION), ("assistant", solution))
    logits = linear(tiny, "score.2", linear(tiny, "score.0", tiny.model.model(ids)[0]).relu())
    return logits.softmax(-1)[ids == tiny.tokenizer.encode("<extra_0>")[0]][:, 1].tolist(), ids.numel()


def direct_skywork(tiny):
    ids, scores = tiny.tokenizer.encode(f"<start>{QUESTION}\n"), []
    for step in STEPS:
        for line in step.splitlines():
            ids += tiny.tokenizer.encode(line) + tiny.tokenizer.encode("\n")
        last = tiny.model.model(torch.tensor([ids]))[0][0, -1]
        scores.append(linear(tiny, "v_head.summary", last).sigmoid().item())
    return scores, len(ids)


def direct_rlhflow(tiny):
    turns, scores = [], []
    for step in STEPS:
        turns += [("user", step if turns else f"{QUESTION} {step}"), ("assistant", "+")]
        ids = chat(tiny, *turns)
        logits = tiny.model(ids).logits[0, -3, tiny.tokenizer.convert_tokens_to_ids(["+", "-"])]
        scores.append(logits.softmax(-1)[0].item())
    return scores, ids.numel()


def direct_shepherd(tiny):
    text = f"<start>▁{QUESTION} Step 1: {STEPS[0]} ки\nStep 2: {STEPS[1]} ки\nStep 3: {STEPS[2]} ки"
    ids = torch.tensor([tiny.tokenizer.encode(text)])
    scores = tiny.model(ids).logits[:, :, tiny.tokenizer.encode("+ -")].softmax(-1)[:, :, 0]
    return scores[ids == tiny.tokenizer.encode("ки")[-1]].tolist(), ids.numel()


def direct_trl(tiny):
    ids, scores = [tiny.tokenizer.bos_token_id, *tiny.tokenizer.encode(QUESTION)], []
    for step in STEPS:
        ids += tiny.tokenizer.encode(step) + tiny.tokenizer.encode("\n")
        scores.append(tiny.model(torch.tensor([ids])).logits[0, -1].softmax(-1)[1].item())
    return scores, len(ids)


def direct_chat(tiny):
    ids = chat(tiny, ("user", QUESTION), ("assistant", "\n".join(STEPS)))
    return [tiny.model(ids).logits.sigmoid().item()], ids.numel()


def direct_pair(tiny):
    inputs = tiny.tokenizer(QUESTION, "\n".join(STEPS), return_tensors="pt")
    assert inputs["token_type_ids"].any()
    return [tiny.model(**inputs).logits.softmax(-1)[0, 1].item()], inputs["input_ids"].numel()


DIRECT = {
    "qwen": direct_qwen,
    "skywork": direct_skywork,
    "rlhflow": direct_rlhflow,
    "math-shepherd": direct_shepherd,
    "trl": direct_trl,
    "chat": direct_chat,
    "pair": direct_pair,
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_detected_format_matches_a_direct_computation(built, kind):
    tiny = built(kind)
    values, tokens = DIRECT[kind](tiny)
    assert tiny.reward.score(QUESTION, STEPS) == Rewards(pytest.approx(values, abs=1e-5), tokens, False)
    assert tiny.reward.scores_steps == (kind in PROCESS)


def test_a_real_classifier_matches_transformers():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    reward = load_reward_model(name)
    folder = loading.find_checkpoint(name)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = AutoTokenizer.from_pretrained(folder)(QUESTION, "Ann has 5.", return_tensors="pt")
    (value,) = reward.score(QUESTION, ["Ann has 5."]).values
    assert value == pytest.approx(model(**inputs).logits.sigmoid().item(), abs=1e-5)
    assert value > reward.score(QUESTION, ["Paris is in France."]).values[0]
    assert reward.parameters == model.num_parameters()
    assert reward.score(QUESTION, ["Add them. " * 300]).tokens == 512


def test_parameters_count_the_head_that_is_used(built):
    tiny = built("skywork")
    assert tiny.reward.parameters == tiny.model.model.num_parameters() + 33


@pytest.mark.parametrize("kind", KINDS)
def test_steps_may_carry_their_line_breaks(built, kind):
    reward = built(kind).reward
    assert reward.score(QUESTION, [step + "\n" for step in STEPS]) == reward.score(QUESTION, STEPS)


def test_shepherd_does_not_number_a_step_twice(built):
    reward = built("math-shepherd").reward
    assert reward.score(QUESTION, ["Step 1: Add."]) == reward.score(QUESTION, ["Add."])


def test_no_steps(built):
    assert built("rlhflow").reward.score(QUESTION, []) == Rewards((), 0, False)
    assert len(built("pair").reward.score(QUESTION, []).values) == 1


def test_threads_get_their_own_scores(built):
    def score(count):
        return reward.score(QUESTION, STEPS * count)

    reward = built("qwen").reward
    with ThreadPoolExecutor(4) as pool:
        for together, alone in zip(pool.map(score, range(8)), map(score, range(8)), strict=True):
            assert together.values == pytest.approx(alone.values, abs=1e-5)


@pytest.mark.parametrize("kind", PROCESS)
@pytest.mark.parametrize("odd", ["a<extra_0>b", "a ки\nb ки", "a\n\nb", "+", "<end><start>", "\ue000", ""])
def test_a_step_that_holds_a_separator_gets_one_score(built, kind, odd):
    reward, steps = built(kind).reward, [STEPS[0], odd, STEPS[2]]
    one_by_one = [reward.score(QUESTION + odd, steps[:count]).values[-1] for count in (1, 2, 3)]
    assert reward.score(QUESTION + odd, steps).values == pytest.approx(one_by_one, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_text_never_becomes_a_special_token(built, readings, kind):
    for text in ("ordinary", "<end><extra_0><<start>start><e\ue000nd>"):
        built(kind).reward.score(text, [text])
    ordinary, odd = ([token for token in ids if token < 3] for ids in readings)
    assert odd == ordinary


def test_too_few_scores_are_an_error(copied):
    folder = copied("rlhflow")
    (folder / "chat_template.jinja").write_text(TEMPLATE.replace("messages", "messages[-4:]"))
    with pytest.raises(UarcsError, match="2 scores for 3 steps"):
        load_reward_model(str(folder), "rlhflow").score(QUESTION, STEPS)


@pytest.mark.parametrize("kind", PROCESS)
def test_every_step_of_a_long_solution_is_scored_beside_the_question(built, readings, kind):
    tiny, steps = built(kind), [f"She has {number} pies." for number in range(40)]
    rewards = tiny.reward.score(QUESTION, steps)
    texts = [tiny.tokenizer.decode(ids) for ids in readings]
    assert rewards.truncated
    assert len(set(rewards.values)) == len(steps)
    assert rewards.tokens == sum(map(len, readings))
    assert max(map(len, readings)) <= WINDOW
    assert len(readings) < len(steps) / 2
    assert all(QUESTION in text for text in texts)
    assert all(any(step in text for text in texts) for step in steps)
    assert steps[-2] in texts[-1]
    assert steps[-1] in texts[-1]
    for count in (3, 20, 33):
        newest = tiny.reward.score(QUESTION, steps[:count]).values[-1]
        assert newest == pytest.approx(rewards.values[count - 1], abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("filler", ["", "zzz " * 200], ids=["short question", "long question"])
def test_a_step_longer_than_the_window_keeps_its_end(built, readings, kind, filler):
    tiny = built(kind)
    rewards = tiny.reward.score(
        f"Ann has pies. {filler}How many?", ["Hm.", "<think>" + "hm " * 300 + "So 5."]
    )
    text = tiny.tokenizer.decode(readings[-1])
    assert rewards.truncated
    assert len(rewards.values) == (2 if kind in PROCESS else 1)
    assert WINDOW - 10 < len(readings[-1]) <= WINDOW
    assert all(part in text for part in ("Ann has pies.", "How many?", "So 5."))


def test_a_window_too_small_for_any_text_is_an_error(copied):
    folder = copied("qwen")
    edit_config(folder, max_position_embeddings=8)
    with pytest.raises(UarcsError, match="window of 8"):
        load_reward_model(str(folder)).score(QUESTION, STEPS)


@pytest.mark.parametrize("format", [None, "shepherd"])
def test_an_unknown_format_lists_the_formats(copied, format):
    with pytest.raises(UarcsError, match=r"^.*outcome, qwen, skywork, rlhflow, math-shepherd, trl\.$"):
        load_reward_model(str(copied("rlhflow")), format)


@pytest.mark.parametrize("format", ["outcome", "qwen", "skywork", "trl"])
def test_a_missing_head_is_an_error(built, format):
    with pytest.raises(UarcsError, match=r"no weights for (score|v_head)"):
        load_reward_model(str(built("rlhflow").folder), format)


def test_a_missing_layer_is_an_error(copied):
    folder = copied("qwen")
    edit_weights(folder, lambda weights: {k: v for k, v in weights.items() if k != "model.norm.weight"})
    with pytest.raises(UarcsError, match=r"no weights for norm\.weight"):
        load_reward_model(str(folder))


def test_a_missing_tokenizer_is_an_error(copied):
    folder = copied("trl")
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UarcsError, match="tokenizer"):
        load_reward_model(str(folder))


def test_three_labels_are_refused(copied):
    folder = copied("chat")
    edit_config(folder, id2label=dict(enumerate("abc")), label2id=None)
    edit_weights(folder, lambda weights: weights | {"score.weight": torch.ones(3, 32)})
    with pytest.raises(UarcsError, match="3 labels"):
        load_reward_model(str(folder))


def test_a_score_that_is_not_a_number_is_an_error(copied):
    folder = copied("chat")
    edit_weights(folder, lambda weights: weights | {"score.weight": torch.full((1, 32), torch.nan)})
    with pytest.raises(UarcsError, match="not a number"):
        load_reward_model(str(folder)).score(QUESTION, STEPS)


def test_pickled_weights_are_refused(built, copied):
    folder = copied("chat")
    torch.save(built("chat").model.state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").rename(folder / "model-1.safetensors")
    index = {"metadata": {}, "weight_map": {"score.weight": "pytorch_model.bin"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(UarcsError, match="not safetensors"):
        load_reward_model(str(folder))
    (folder / "model-1.safetensors").unlink()
    with pytest.raises(UarcsError, match="safetensors; give --verifier"):
        load_reward_model(str(folder))


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setattr("uarcs.core.libraries.find_spec", lambda name: None)
    with pytest.raises(UarcsError, match=r"needs torch; run pip install ..\[local\]"):
        load_reward_model("any")


def test_importing_the_package_does_not_import_torch():
    code = "import sys, uarcs.verifiers.reward; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
