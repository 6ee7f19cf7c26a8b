"""Token ids and logits against transformers."""

import json
import shutil
import sqlite3

import numpy as np
import pytest
import torch
import transformers
from conftest import BUILD, logitherm, run, table
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

FAMILIES = ["llama", "llama3", "llama2", "mistral", "qwen2", "qwen3"]
PROMPTS = [
    "Name a river.",
    "  leading and trailing  ",
    "Zoë's café costs €12,345.67 — 你好, мир 🌍👩‍👩‍👧 e\u0301",
    'def f(x):\n\treturn {"a": [1,\r\n 2]}\n\n\n',
    "A marker <|im_end|> </s> and {{ a template }} in the text; I'LL DON'T",
]


def our_logits(folder, precision, ids):
    raw = run(BUILD / "examples/logits", folder, precision, *ids)
    return np.frombuffer(raw, np.float32).reshape(len(ids), -1)


def their_logits(folder, dtype, ids):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, attn_implementation="eager")
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].float().numpy()


def assert_logits_agree(folder, ids):
    exact = their_logits(folder, torch.float32, ids)
    f32 = np.abs(our_logits(folder, "f32", ids) - exact)
    ours = np.abs(our_logits(folder, "bf16", ids) - exact)
    theirs = np.abs(their_logits(folder, torch.bfloat16, ids) - exact)
    print(f"f32 max {f32.max():.1e}; bf16 mean {ours.mean():.4f}, theirs {theirs.mean():.4f}")
    assert f32.max() < 1e-3
    assert ours.mean() <= theirs.mean()
    assert ours.max() <= theirs.max()


@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_logits(tiny_models, family):
    # The same tokens whose logits the engine's tests hash.
    assert_logits_agree(tiny_models / family, [(at * at * 7 + 3) % 263 for at in range(100)])


def test_a_folder_saved_by_transformers(tiny_models, tmp_path):
    AutoModelForCausalLM.from_pretrained(tiny_models / "qwen2").save_pretrained(tmp_path)
    assert_logits_agree(tmp_path, list(range(60)))


def test_real_logits(real_model):
    chat = [{"role": "user", "content": " ".join(PROMPTS[:4])}]
    ids = AutoTokenizer.from_pretrained(real_model).apply_chat_template(chat)["input_ids"]
    assert_logits_agree(real_model, ids)


def assert_tokens_agree(folder, tmp_path, *flags):
    """Prompts have transformers' ids, and answers have its text."""
    prompts, path = tmp_path / "prompts.json", tmp_path / f"run{len(flags)}.db"
    prompts.write_text(json.dumps(PROMPTS))
    logitherm("sweep", prompts, "-m", folder, "-t", 3, "--max-tokens", 12, "-o", path, *flags)
    # Unlike AutoTokenizer in transformers 5, this class keeps every step of tokenizer.json.
    tokenizer, stored = PreTrainedTokenizerFast.from_pretrained(folder), sqlite3.connect(path)
    ours = [json.loads(ids) for (ids,) in stored.execute("SELECT token_ids FROM prompts")]
    if "--raw" in flags:
        assert ours == tokenizer(PROMPTS).input_ids
        return
    system = [{"role": "system", "content": flags[1]}] if flags else []
    chats = [[*system, {"role": "user", "content": prompt}] for prompt in PROMPTS]
    assert ours == tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    for text, ids in stored.execute("SELECT text, token_ids FROM samples"):
        theirs = tokenizer.decode(json.loads(ids), skip_special_tokens=True)
        # Its decoder for fallback bytes gives up on a whole run of them if one is invalid.
        assert text == theirs or ("\ufffd" in theirs and "<0x41>" in tokenizer.vocab)


@pytest.mark.parametrize("flags", [[], ["--raw"], ["--system", "Be brief."]])
def test_real_tokens(real_model, tmp_path, flags):
    assert_tokens_agree(real_model, tmp_path, *flags)


def test_a_text_that_would_join_its_prompt_is_scored_apart(real_model, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps({"prompt": "The note", "text": "book"}))
    logitherm("score", tmp_path / "t.json", "-m", real_model, "--raw", "-o", tmp_path / "run.db")
    (token,) = table(tmp_path / "run.db", "tokens")
    expected = torch.tensor(our_logits(real_model, "bf16", [504, 4109])[-1]).log_softmax(0)[3767]
    assert (token["token_id"], token["logprob_p"]) == (3767, pytest.approx(expected.item(), 1e-5))


def test_a_tied_table_stored_as_the_head(tiny_models, tmp_path):
    from safetensors.torch import load_file, save_file

    folder = shutil.copytree(tiny_models / "llama", tmp_path / "model")
    tensors = load_file(tiny_models / "llama/model.safetensors")
    tensors["lm_head.weight"] = tensors.pop("model.embed_tokens.weight")
    save_file(tensors, folder / "model.safetensors")
    assert_logits_agree(folder, [1, 40, 41, 42])


def sentencepiece_style():
    """As Llama 2 and Mistral have it, with bytes for what the vocabulary lacks."""
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += [*"▁aeinrtsë€", "▁a", "in", "er"]
    merges = [("▁", "a"), ("i", "n"), ("e", "r")]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    tokenizer.add_special_tokens(pieces[:3])
    return tokenizer


def split_style(plain):
    """As Llama 3 and Qwen have it: a pattern of their own before the byte-level step."""
    tokenizer = Tokenizer.from_file(str(plain))
    pattern = Regex(r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+")
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = pre_tokenizers.Split(pattern, "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, bytewise])
    tokenizer.normalizer = normalizers.NFC()
    return tokenizer


@pytest.mark.parametrize("style", ["plain", "sentencepiece", "split"])
def test_other_tokenizers(tiny_models, tmp_path, style):
    folder = shutil.copytree(tiny_models / "llama", tmp_path / "model")
    file = folder / "tokenizer.json"
    if style != "plain":
        (split_style(file) if style == "split" else sentencepiece_style()).save(str(file))
    assert_tokens_agree(folder, tmp_path)
    assert_tokens_agree(folder, tmp_path, "--raw")


SAMPLERS = [
    {"top_k": 7},
    {"top_p": 0.6},
    {"min_p": 0.08},
    {"typical_p": 0.5},
    {"top_k": 200, "top_p": 0.95, "min_p": 0.01, "typical_p": 0.9},
]
WARPERS = {
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
    "typical_p": transformers.TypicalLogitsWarper,
}


def flags_of(settings):
    return [
        word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)
    ]


@pytest.mark.parametrize("samplers", SAMPLERS)
@pytest.mark.parametrize("temperature", [0.7, 1.6])
def test_samplers_keep_the_same_tokens(tmp_path, samplers, temperature):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(12, 3000)) * rng.uniform(0.5, 5, (12, 1))).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    flags = ["-t", temperature, "--top", 3000, *flags_of(samplers)]
    scores = torch.tensor(rows, dtype=torch.float64) / temperature
    for name, value in samplers.items():
        scores = WARPERS[name](value)(None, scores)
    answers = logitherm("explain", "--logits", tmp_path / "rows.npy", *flags)
    for answer, expected in zip(answers, scores.softmax(-1).numpy(), strict=True):
        q = np.array([token["q"] for token in sorted(answer["top"], key=lambda t: t["token_id"])])
        assert ((q > 0) == (expected > 0)).all()
        assert q == pytest.approx(expected, rel=1e-5)


def assert_generates_alike(folder, prompt, tokens, ours, **theirs):
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    chat = [{"role": "user", "content": prompt}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    expected = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, **theirs)[0]
    flags = ["-m", folder, "--precision", "f32", "--max-tokens", tokens, *ours]
    answer = logitherm("generate", prompt, *flags)["tokens"]
    assert [token["token_id"] for token in answer] == expected[inputs.input_ids.shape[1] :].tolist()


@pytest.mark.parametrize("beams", [2, 5])
@pytest.mark.parametrize("prompt", PROMPTS[:3])
def test_beam_search_with_many_ways_to_end(tiny_models, tmp_path, beams, prompt):
    folder = shutil.copytree(tiny_models / "mistral", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    ends = [2, *range(40, 46)]
    (folder / "config.json").write_text(json.dumps(config | {"eos_token_id": ends}))
    # transformers would draw the head's spare rows, and count them in its softmax.
    model = AutoModelForCausalLM.from_pretrained(folder)
    model.resize_token_embeddings(263)
    model.save_pretrained(folder)
    assert_generates_alike(folder, prompt, 25, ["--beams", beams], num_beams=beams)


def test_real_beam_search_and_repetition_penalty(real_model):
    assert_generates_alike(real_model, "Name a river.", 24, ["--beams", 3], num_beams=3)
    flags = ["-t", 0, "--repetition-penalty", 1.4]
    assert_generates_alike(real_model, "Name a river.", 24, flags, repetition_penalty=1.4)


def test_a_real_sweep_measures_what_the_oracle_does(real_model, tmp_path):
    import oracle

    path = tmp_path / "run.db"
    flags = ["--limit", 1, "-t", 1.5, "--max-tokens", 24, "--ignore-eos"]
    logitherm("sweep", "-m", real_model, "-o", path, *flags)
    (prompt,) = sqlite3.connect(path).execute("SELECT token_ids FROM prompts").fetchone()
    tokens = table(path, "tokens")
    ids = json.loads(prompt) + [token["token_id"] for token in tokens[:-1]]
    rows = our_logits(real_model, "bf16", ids)[-24:].astype(np.float64)
    for token, row in zip(tokens, rows, strict=True):
        assert not list(oracle.faults(token, row, 1.5))
        expected = oracle.features(row, 1.5, token["token_id"])
        for name in ("logprob_p", "logprob_q", "rank"):
            assert token[name] == pytest.approx(expected[name], abs=1e-5)
