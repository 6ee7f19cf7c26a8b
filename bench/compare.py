#!/usr/bin/env python3
"""Times logitherm beside its peers, in interleaved rounds, and prints the medians.

Run bench/setup.sh and `cargo build --release --bins --examples` first, then run this with the
Python that setup.sh installed, while nothing else is running.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from peers import PEERS, TEMPERATURES

HERE = Path(__file__).parent
BUILD = HERE.parent / "target/release"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# NumPy's best conditions: one BLAS thread, and no fresh pages for each temporary.
NUMPY_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": "100000000",
    "MALLOC_TRIM_THRESHOLD_": "1000000000",
}
Timers = dict[str, Callable[[], float]]


def output(*command: object, data: bytes | None = None, env: dict[str, str] | None = None) -> bytes:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    words = [str(word) for word in command]
    done = subprocess.run(words, input=data, env=inherited | (env or {}), capture_output=True)
    if done.returncode:
        sys.exit(f"{words[0]} failed:\n{done.stderr.decode()}")
    return done.stdout


def last_json(*command: object, env: dict[str, str] | None = None) -> Any:
    return json.loads(output(*command, env=env).splitlines()[-1])


class Bench:
    def __init__(self, prompts: Path, weights: str, folder: Path) -> None:
        self.prompts, self.weights, self.folder = prompts, weights, folder
        self.run = folder / "run.db"

    def sweep(self, *flags: object) -> float:
        self.run.unlink(missing_ok=True)
        command = [BUILD / "logitherm", "sweep", self.prompts, "-m", MODEL, "-o", self.run]
        fixed = ["--max-tokens", 128, "--ignore-eos", "--json"]
        return float(last_json(*command, *fixed, *flags)["tokens_per_second"])

    def peer(self, name: str, *flags: object, env: dict[str, str] | None = None) -> float:
        command = [sys.executable, HERE / "peers.py", name, "--prompts", self.prompts]
        return float(last_json(*command, *flags, env=env)["tokens_per_second"])

    def llama_alone(self, prompt_tokens: int, new_tokens: int) -> Iterator[dict[str, float]]:
        for kind in self.weights.split(","):
            tool = PEERS / "llama-build/bin/llama-batched-bench"
            model = PEERS / f"{Path(MODEL).name}-{kind}.gguf"
            sizes = ["-npl", 1, "-c", 2048, "-npp", prompt_tokens, "-ntg", new_tokens]
            flags = ["-fa", "on", "-t", os.cpu_count(), "--output-format", "jsonl"]
            lines = output(tool, "-m", model, *sizes, *flags).splitlines()
            yield next(json.loads(line) for line in lines if line.startswith(b"{"))

    def standard(self) -> Timers:
        limit = self.folder / "limit"
        output("gcc", "-O2", "-march=native", "-fopenmp", HERE / "limit.c", "-o", limit)
        return {
            "logitherm": lambda: self.sweep("--limit", 16),
            "limit": lambda: float(last_json(limit)["tokens_per_second"]),
            "openvino": lambda: self.peer("openvino"),
            "llama_cpp": lambda: self.peer("llama_cpp", "--weights", self.weights),
            "transformers": lambda: self.peer("transformers"),
        }

    def one_stream(self) -> Timers:
        return {
            "logitherm": lambda: self.sweep("--limit", 1, "-t", 0.8),
            "llama_cpp": lambda: max(row["speed_tg"] for row in self.llama_alone(62, 128)),
        }

    def scoring(self) -> Timers:
        """Four texts of about 500 tokens, beside llama.cpp's prefill of one such text."""
        words = self.prompts.read_text().split()
        texts = self.folder / "texts.txt"
        texts.write_text("\n".join(" ".join(words[at : at + 400]) for at in range(0, 1200, 300)))

        def score() -> float:
            self.run.unlink(missing_ok=True)
            flags = ["-m", MODEL, "--raw", "-o", self.run, "--json"]
            return float(
                last_json(BUILD / "logitherm", "score", texts, "--no-creativity", *flags)[
                    "tokens_per_second"
                ]
            )

        return {
            "logitherm": score,
            "llama_cpp": lambda: max(row["speed_pp"] for row in self.llama_alone(500, 1)),
        }

    def real_rows(self) -> np.ndarray:
        """The logits behind one sample at each temperature, taken in turn."""
        from huggingface_hub import snapshot_download

        folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
        self.sweep("--limit", 1)
        query = """SELECT prompts.token_ids, samples.token_ids FROM samples
            JOIN prompts ON prompts.key = samples.prompt ORDER BY condition"""
        by_temperature = []
        for prompt, answer in sqlite3.connect(self.run).execute(query).fetchall():
            ids = json.loads(prompt) + json.loads(answer)[:-1]
            raw = output(BUILD / "examples/logits", folder, "bf16", *ids)
            by_temperature.append(np.frombuffer(raw, np.float32).reshape(len(ids), -1)[-128:])
        return np.stack(by_temperature, axis=1).reshape(128 * len(TEMPERATURES), -1)

    def features(self, width: int) -> Timers:
        """A wider row is a real one, followed by jittered copies of its own logits."""
        real, rng = self.real_rows(), np.random.default_rng(0)
        copies = real[:, rng.integers(real.shape[1], size=width - real.shape[1])]
        jitter = rng.normal(scale=0.1, size=copies.shape).astype(np.float32)
        rows = np.ascontiguousarray(np.hstack([real, copies + jitter]))
        path = self.folder / f"{width}.npy"
        np.save(path, rows)
        ours = BUILD / "examples/features_speed"
        return {
            "logitherm": lambda: float(output(ours, width, data=rows.tobytes())),
            "numpy": lambda: self.peer("numpy_kernel", "--logits", path, env=NUMPY_TUNING),
        }


WORKLOADS: dict[str, Callable[[Bench], Timers]] = {
    "standard": Bench.standard,
    "one-stream": Bench.one_stream,
    "scoring": Bench.scoring,
    "features-49152": lambda bench: bench.features(49_152),
    "features-128256": lambda bench: bench.features(128_256),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="a text file of at least 16 prompts")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--once", nargs="+", default=[], help="slow peers to time only once")
    parser.add_argument("--weights", default="bf16,f16,f32", help="llama.cpp's types to try")
    job = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for workload in job.workloads:
            timers = WORKLOADS[workload](Bench(job.prompts, job.weights, Path(folder)))
            rates: dict[str, list[float]] = {name: [] for name in timers}
            for _ in range(job.rounds):
                for name, timer in timers.items():
                    if not (name in job.once and rates[name]):
                        rates[name].append(timer())
            ours = statistics.median(rates["logitherm"])
            for name, values in rates.items():
                median, each = statistics.median(values), [round(value) for value in values]
                line = f"{workload:16} {name:13} {median:8.1f}/s  {ours / median:5.2f}x  {each}"
                print(line, flush=True)


if __name__ == "__main__":
    main()
