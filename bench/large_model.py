#!/usr/bin/env python3
"""A sweep on random weights in the shape of Llama-3.1-8B, with its speed and peak memory.

It writes 16 GB to the folder, once. Run it with the Python that setup.sh installed.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import peers
from harness import MODEL, TEMPERATURES, hub_folder, measured, prompt_ids

HIDDEN, INNER, LAYERS, KEYS, VOCABULARY = 4096, 14336, 32, 1024, 128_256
CONFIG = {
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 131_072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500_000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "tie_word_embeddings": False,
}
LAYER = {
    "input_layernorm": [HIDDEN],
    "post_attention_layernorm": [HIDDEN],
    **{f"self_attn.{name}_proj": [HIDDEN, HIDDEN] for name in "qo"},
    **{f"self_attn.{name}_proj": [KEYS, HIDDEN] for name in "kv"},
    **{f"mlp.{name}_proj": [INNER, HIDDEN] for name in ("gate", "up")},
    "mlp.down_proj": [HIDDEN, INNER],
}


def bf16(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def write_weights(path: Path) -> None:
    shapes = {name: [VOCABULARY, HIDDEN] for name in ("model.embed_tokens", "lm_head")}
    shapes |= {f"model.layers.{n}.{part}": s for n in range(LAYERS) for part, s in LAYER.items()}
    shapes["model.norm"] = [HIDDEN]
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    # Drawing eight billion numbers would take minutes, so matrices are cut from one pool.
    rng, piece = np.random.default_rng(0), HIDDEN * 256
    pool, text = bf16(rng.normal(scale=0.03, size=16 * piece)), json.dumps(header).encode()
    with (draft := path.with_suffix(".part")).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for shape in shapes.values():
            if len(shape) == 1:
                file.write(bf16(np.ones(shape)).data)
            for start in rng.integers(15 * piece, size=math.prod(shape) // piece):
                file.write(pool[start : start + piece].data)
    draft.replace(path)


def write_model(folder: Path) -> None:
    """The tokenizer is SmolLM2's, filled up with made-up tokens so that every row is measured."""
    small = hub_folder(MODEL)
    tokenizer = json.loads((small / "tokenizer.json").read_text())
    pieces = tokenizer["model"]["vocab"]
    pieces |= {f"Ġw{token}": token for token in range(len(pieces), VOCABULARY)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text((small / "tokenizer_config.json").read_text())
    (folder / "config.json").write_text(json.dumps(CONFIG))
    write_weights(folder / "model.safetensors")


def sweep(folder: Path, prompts: Path, count: int, heats: tuple[float, ...], tokens: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run.db")
        flags = ["--limit", count, "-t", ",".join(map(str, heats)), "--max-tokens", tokens]
        command = ["sweep", prompts, "-m", folder, "-o", run, "--ignore-eos"]
        result, wall, peak = measured(*command, *flags)
        job = peers.Sweep(str(folder), prompt_ids(run), heats, tokens, 48)
    print(
        f"{job.streams} streams of {tokens} tokens after {job.prompt_tokens}: "
        f"{result['tokens_per_second']:.2f} a second, limit {peers.limit(job, folder):.2f}; "
        f"loaded in {wall - result['seconds']:.0f} s; peak {peak:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("folder", type=Path, help="where the model is, or is to be written")
    given = parser.parse_args()
    if not (given.folder / "model.safetensors").exists():
        write_model(given.folder)
    sweep(given.folder, given.prompts, 1, (0.8,), 32)
    sweep(given.folder, given.prompts, 4, TEMPERATURES, 32)
