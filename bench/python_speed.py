#!/usr/bin/env python3
"""The package beside its peers: `features` against NumPy, and the transformers backend against
`generate`. Run it with a Python that has the wheel, torch and transformers."""

import argparse
import tempfile
import time
from pathlib import Path

import logitherm
import peers
from harness import MODEL, TEMPERATURES, prompt_ids


def features(folder: Path) -> None:
    """On the logits of one real sample at each temperature, taken in turn."""
    import numpy as np
    import torch
    from transformers import AutoModelForCausalLM

    model, rows = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32), []
    run = logitherm.sweep(
        model=MODEL, limit=1, max_tokens=64, ignore_eos=True, output=folder / "a.db"
    )
    for _, tokens in run.to_dataframe("tokens").groupby("id"):
        rows.append(model(torch.tensor([tokens["token_id"].tolist()])).logits[0].detach().numpy())
    logits = np.stack(rows, axis=1).reshape(64 * len(rows), -1)
    ours, theirs = [], []
    for _ in range(5):
        theirs.append(peers.numpy_rate(logits))
        start = time.perf_counter()
        logitherm.features(logits, np.resize(TEMPERATURES, len(logits)))
        ours.append(len(logits) / (time.perf_counter() - start))
    print(f"features: {np.median(ours):.0f} rows a second, NumPy {np.median(theirs):.0f}")


def backend(folder: Path, prompts: Path, max_tokens: int) -> None:
    options = {"limit": 16, "max_tokens": max_tokens, "ignore_eos": True, "progress": False}
    ours = logitherm.sweep(
        prompts, model=MODEL, backend="transformers", output=folder / "b.db", **options
    )
    job = peers.Sweep(MODEL, prompt_ids(folder / "b.db"), TEMPERATURES, max_tokens, 48)
    print(
        f"backend: {ours.tokens_per_second:.0f} tokens a second, peer {peers.transformers(job):.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--max-tokens", type=int, default=128)
    with tempfile.TemporaryDirectory() as scratch:
        features(Path(scratch))
        backend(Path(scratch), **vars(parser.parse_args()))
