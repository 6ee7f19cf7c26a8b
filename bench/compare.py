#!/usr/bin/env python3
"""Times logitherm beside its peers, in interleaved rounds, and prints the medians.

Run bench/setup.sh for each model and `cargo build --release --bins --examples` first. Then run this
with the Python that setup.sh installed, while nothing else is running.
"""

import argparse
import json
import os
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import (
    BUILD,
    MODEL,
    PEERS,
    TEMPERATURES,
    THREADS,
    hub_folder,
    last_json,
    output,
    prompt_ids,
)

# NumPy's best conditions: one BLAS thread, and no fresh pages for each temporary.
NUMPY_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": "100000000",
    "MALLOC_TRIM_THRESHOLD_": "1000000000",
}
Timers = dict[str, Callable[[], float]]


@dataclass
class Cell:
    """The standard sweep, or that with one thing changed."""

    model: str = MODEL
    prompts: int = 16
    temperatures: tuple[float, ...] = TEMPERATURES
    new_tokens: int = 128
    batch: int = 48
    # Plain prompts of this length, in place of the file's own in the chat template.
    prompt_tokens: int | None = None


# Where a peer would take over two minutes, a cell has fewer prompts or fewer new tokens.
CELLS = {
    "standard": Cell(),
    "360M": Cell(model="HuggingFaceTB/SmolLM2-360M-Instruct", new_tokens=64),
    "1.7B": Cell(model="HuggingFaceTB/SmolLM2-1.7B-Instruct", prompts=8, new_tokens=32),
    "streams-1": Cell(prompts=1, temperatures=(0.8,)),
    "streams-8": Cell(prompts=8, temperatures=(0.8,)),
    "streams-200": Cell(prompts=100, temperatures=(0.8, 1.5), new_tokens=32, batch=200),
    "prompts-20": Cell(prompt_tokens=20),
    "prompts-2000": Cell(prompts=2, prompt_tokens=2000),
    "outputs-30": Cell(new_tokens=30),
    "outputs-1000": Cell(prompts=3, new_tokens=1000),
    "ten-times": Cell(prompts=160, new_tokens=16),
}


class Bench:
    def __init__(self, prompts: Path, weights: list[str], folder: Path) -> None:
        self.prompts, self.weights, self.folder = prompts, weights, folder
        self.run = folder / "run.db"

    def ours(self, *words: object) -> float:
        self.run.unlink(missing_ok=True)
        result = last_json(BUILD / "logitherm", *words, "-o", self.run, "--json")
        return float(result["tokens_per_second"])

    def passages(self, count: int, length: int) -> Path:
        """Runs of this many tokens from the prompts, each from another place."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(hub_folder(MODEL) / "tokenizer.json"))
        ids = tokenizer.encode(" ".join(self.prompts.read_text().split())).ids
        texts = [tokenizer.decode(ids[97 * at :][:length]) for at in range(count)]
        (path := self.folder / "passages.txt").write_text("\n".join(texts))
        return path

    def our_sweep(self, cell: Cell) -> float:
        source: list[object] = [self.prompts, "--limit", cell.prompts]
        if cell.prompt_tokens:
            source = [self.passages(cell.prompts, cell.prompt_tokens), "--raw"]
        flags = ["-t", ",".join(map(str, cell.temperatures)), "--max-tokens", cell.new_tokens]
        fixed = ["-m", cell.model, "--batch", cell.batch, "--ignore-eos"]
        return self.ours("sweep", *source, *flags, *fixed)

    def sweep(self, cell: Cell) -> Timers:
        def job() -> peers.Sweep:
            ids = prompt_ids(self.run)
            return peers.Sweep(cell.model, ids, cell.temperatures, cell.new_tokens, cell.batch)

        def llama_cpp(weights: str) -> float:
            return peers.llama_cpp(job(), weights)

        timers: Timers = {
            "logitherm": lambda: self.our_sweep(cell),
            "limit": lambda: peers.limit(job(), hub_folder(cell.model)),
            "openvino": lambda: peers.openvino(job()),
            **{f"llama_cpp-{kind}": partial(llama_cpp, kind) for kind in self.weights},
        }
        if cell == CELLS["standard"]:
            timers["transformers"] = lambda: peers.transformers(job())
        return timers

    def scoring(self, texts: int, length: int) -> Timers:
        """Beside llama.cpp on one such text, with logits for every token and for the last alone."""

        def score() -> float:
            path = self.passages(texts, length)
            return self.ours("score", path, "-m", MODEL, "--raw", "--no-creativity")

        def whole(model: Path) -> float:
            return float(output(PEERS / "llama-build/bin/llama_score", model, length, THREADS))

        def prefill(model: Path) -> float:
            return peers.llama_batch(model, 1, length, 1)["speed_pp"]

        timers: Timers = {"logitherm": score}
        for kind in self.weights:
            timers[f"llama_cpp-{kind}"] = partial(whole, peers.gguf(MODEL, kind))
            timers[f"prefill-{kind}"] = partial(prefill, peers.gguf(MODEL, kind))
        return timers

    def real_rows(self) -> np.ndarray:
        """The logits behind two samples at each temperature, taken in turn."""
        self.our_sweep(Cell(prompts=2))
        query = """SELECT prompts.token_ids, samples.token_ids FROM samples
            JOIN prompts ON prompts.key = samples.prompt ORDER BY samples.prompt, condition"""
        by_sample = []
        for prompt, answer in sqlite3.connect(self.run).execute(query).fetchall():
            ids = json.loads(prompt) + json.loads(answer)[:-1]
            raw = output(BUILD / "examples/logits", hub_folder(MODEL), "bf16", *ids)
            by_sample.append(np.frombuffer(raw, np.float32).reshape(len(ids), -1)[-128:])
        return np.stack(by_sample, axis=1).reshape(128 * len(by_sample), -1)

    def features(self, width: int) -> Timers:
        """A wider row is a real one, followed by jittered copies of its own logits."""
        real, rng = self.real_rows(), np.random.default_rng(0)
        copies = real[:, rng.integers(real.shape[1], size=width - real.shape[1])]
        jitter = rng.normal(scale=0.1, size=copies.shape).astype(np.float32)
        np.hstack([real, copies + jitter]).tofile(path := self.folder / "rows")

        def ours(line: int) -> float:
            with path.open("rb") as rows:
                printed = output(BUILD / "examples/features_speed", width, stdin=rows)
            return float(printed.split()[line])

        def numpy() -> float:
            rows = f"numpy.fromfile({str(path)!r}, 'float32').reshape(-1, {width})"
            program = f"import numpy, peers; print(peers.numpy_rate({rows}))"
            here, tuned = Path(__file__).parent, os.environ | NUMPY_TUNING
            return float(output(sys.executable, "-c", program, cwd=here, env=tuned))

        return {"logitherm": partial(ours, 0), "with a draw": partial(ours, 1), "numpy": numpy}


WORKLOADS: dict[str, Callable[[Bench], Timers]] = {
    **{name: partial(Bench.sweep, cell=cell) for name, cell in CELLS.items()},
    "scoring": lambda bench: bench.scoring(4, 500),
    "scoring-ten-times": lambda bench: bench.scoring(40, 200),
    "features-49152": lambda bench: bench.features(49_152),
    "features-128256": lambda bench: bench.features(128_256),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "prompts", type=Path, help="a text file of prompts; two cells need up to 160"
    )
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--once", nargs="+", default=[], help="slow peers to time only once")
    parser.add_argument("--skip", nargs="+", default=[], help="peers to leave out")
    parser.add_argument("--weights", nargs="*", default=["f16", "f32"], help="llama.cpp's types")
    job = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for workload in job.workloads:
            timers = WORKLOADS[workload](Bench(job.prompts, job.weights, Path(folder)))
            rates: dict[str, list[float]] = {name: [] for name in timers if name not in job.skip}
            for _ in range(job.rounds):
                for name, values in rates.items():
                    if not (name in job.once and values):
                        values.append(timers[name]())
            ours = statistics.median(rates["logitherm"])
            for name, values in rates.items():
                median, each = statistics.median(values), [round(value) for value in values]
                line = f"{workload:18} {name:14} {median:8.1f}/s  {ours / median:5.2f}x  {each}"
                print(line, flush=True)


if __name__ == "__main__":
    main()
