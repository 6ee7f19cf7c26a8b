#!/usr/bin/env python3
"""Seconds for every command through the command line, Python and the lab, small and large.

Run it with a Python that has the wheel, after `cargo build --release --bins --examples`. Python and
the lab have the model loaded already, and the command loads it each time.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import logitherm
import numpy as np
import pandas as pd
from harness import BUILD, MODEL, measured, output
from logitherm._call import flags

OUT = "out"
PROMPT = "Write a one-line invitation sparked by the word Spring"
CRITERIA = ["relevance", "coherence", "empathy", "surprise", "engagement", "complexity"]


@dataclass
class Call:
    job: str
    subjects: list[Any]
    options: dict[str, Any] = field(default_factory=dict)
    # The name and the body of the lab's call that does the same.
    lab: tuple[str, dict[str, Any]] | None = None
    peer: Callable[[], object] | None = None
    label: str = ""


def prepare(start_from: str | None) -> None:
    Path(OUT).unlink(missing_ok=True)
    if start_from:
        shutil.copy(start_from, OUT)


def seconds(work: Callable[[], object], start_from: str | None) -> float:
    prepare(start_from)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def lab(run: str) -> Iterator[Callable[[str, dict[str, Any]], bytes]]:
    command = [str(BUILD / "logitherm"), "serve", run, "-m", MODEL, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = re.findall(r"http://[\d.:]+", server.stdout.readline())[0]

        def post(name: str, body: dict[str, Any]) -> bytes:
            with urllib.request.urlopen(f"{url}/api/{name}", json.dumps(body).encode()) as reply:
                return bytes(reply.read())

        try:
            post("check", {"text": "This loads the model."})
            yield post
        finally:
            server.terminate()


def report(calls: list[Call], run: str, model: logitherm.Model | None) -> None:
    """A call whose subject is `OUT` gets a fresh copy of `run` there."""
    with lab(run) as post:
        for call in calls:
            start_from = run if OUT in call.subjects else None
            timed = partial(seconds, start_from=start_from)
            named, kept = ({"model": MODEL}, {"model": model}) if model else ({}, {})
            cells = {}
            if hasattr(logitherm, call.job):
                prepare(start_from)
                words = [call.job, *call.subjects, *flags(call.options | named)]
                _, cells["command"], cells["MB"] = measured(*words)
                subjects = [call.subjects] if call.job == "merge" else call.subjects
                function = partial(getattr(logitherm, call.job), progress=False, **kept)
                cells["Python"] = timed(partial(function, *subjects, **call.options))
            if call.lab:
                cells["lab"] = timed(partial(post, *call.lab))
            if call.peer:
                cells["pandas"] = timed(call.peer)
            figures = "  ".join(f"{name} {value:.4g}" for name, value in cells.items())
            print(f"{run:10} {call.job:9} {call.label:22} {figures}", flush=True)


def on_the_model(prompts: Path) -> None:
    model, stored = logitherm.Model(MODEL), {"output": OUT}
    logitherm.sweep(prompts, model=model, limit=2, max_tokens=40, output="small.db", progress=False)
    text = " ".join(prompts.read_text().split()[-150:])
    Path("text.txt").write_text(text)
    asked, written = {"prompt": PROMPT}, {"max_tokens": 100, "ignore_eos": True}
    readings = [{"name": name, "weight": 1} for name in ("a season", "a coil")]
    Path("readings.json").write_text(json.dumps(readings))
    dials = stored | {"readings": "readings.json", "max_tokens": 20}
    calls = [
        Call("sweep", [prompts], stored | {"limit": 2, "max_tokens": 40}, label="6 texts of 40"),
        Call("explain", [], asked, ("explain", asked)),
        Call("generate", [PROMPT], written, ("generate", asked | written), label="100 tokens"),
        Call("check", [text], {}, ("check", {"text": text}), label="150 words"),
        Call("score", ["text.txt"], stored, ("score", {"text": text}), label="150 words"),
        Call("judge", [OUT], label="6 texts"),
        Call("audit", [PROMPT], {"runs": 16, "max_tokens": 12}, label="16 runs of 12"),
        Call("cliff", [], stored | {"max_tokens": 24, "samples": 48}, label="48 texts of 24"),
        Call(
            "dials",
            [PROMPT],
            dials,
            ("dials", asked | {"readings": readings, "max_tokens": 20}),
            label="2 readings",
        ),
    ]
    report(calls, "small.db", model)


def pandas_samples(run: str) -> pd.DataFrame:
    query = """SELECT id, prompt, measures.name, value FROM samples
        JOIN measurements ON measurements.sample = samples.key
        JOIN measures ON measures.measurement = measurements.key"""
    long = pd.read_sql(query, sqlite3.connect(run))
    return long.pivot(index=["id", "prompt"], columns="name", values="value")


def pandas_evaluate(run: str, ratings: str) -> pd.Series:
    """The mean ρ of each column within a prompt, with no intervals and no controls."""
    table = pandas_samples(run).apply(pd.to_numeric, errors="coerce").reset_index("prompt")
    table["target"] = pd.read_csv(ratings).groupby("id")["score"].mean()
    ranks = table.groupby("prompt").rank()
    ranks -= ranks.groupby(table["prompt"]).transform("mean")
    products = ranks.mul(ranks["target"], axis=0).groupby(table["prompt"]).sum()
    squares = (ranks**2).groupby(table["prompt"]).sum()
    return (products / squares.mul(squares["target"], axis=0) ** 0.5).mean()


def pandas_tokens(run: str) -> None:
    pd.read_sql("SELECT * FROM tokens", sqlite3.connect(run)).to_parquet(OUT)


def on_a_run(prompts: int, tiny: Path) -> None:
    """A tiny model writes it, since only its size matters here. Three raters rate each text."""
    run, ratings, rng = f"{3 * prompts}.db", f"{3 * prompts}.csv", np.random.default_rng(0)
    if not Path(run).exists():
        quiet: dict[str, Any] = {"model": tiny, "progress": False}
        tales = [f"Tale number {number}" for number in range(prompts)]
        logitherm.sweep(tales, max_tokens=50, ignore_eos=True, output=run, **quiet)
        logitherm.score(run, **quiet)
    texts, names = logitherm.table(run), ["id", "rater", "criterion"]
    marks = pd.MultiIndex.from_product([texts["id"], list("abc"), CRITERIA], names=names)
    wordy = (texts["words"] > texts["words"].median()).to_numpy().repeat(3 * len(CRITERIA))
    pd.DataFrame({"score": rng.integers(1, 5, len(marks)) + wordy}, marks).to_csv(ratings)
    rated, stored = {"ratings": ratings}, {"output": OUT}
    calls = [
        Call("evaluate", [run], rated, peer=partial(pandas_evaluate, run, ratings)),
        Call("evaluate", [run], rated | {"pooled": True}, label="--pooled"),
        Call("fit", [run], rated | stored),
        Call("report", [run], rated | stored),
        Call("export", [run], stored, peer=lambda: pandas_samples(run).to_csv(OUT), label="CSV"),
        Call(
            "export",
            [run],
            stored | {"table": "tokens", "format": "parquet"},
            peer=partial(pandas_tokens, run),
            label="tokens as Parquet",
        ),
        Call("merge", [run], stored),
        Call("browse", [], lab=("samples", {"run": 0}), label="first page"),
        Call("browse", [], lab=("samples", {"run": 0, "sort": "js.max"}), label="sorted"),
        Call("rate", [], lab=("sheet", {"run": 0, "rater": "a"}), label="a sheet"),
    ]
    report(calls, run, None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=lambda name: Path(name).resolve())
    parser.add_argument("--sizes", type=int, nargs="*", default=[500, 5000], help="in prompts")
    parser.add_argument("--no-model", action="store_true", help="only the commands on runs")
    parser.add_argument("--folder", help="keeps the runs for another time")
    job = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(job.folder or scratch)
        output(BUILD / "examples/tiny_models", scratch)
        if not job.no_model:
            on_the_model(job.prompts)
        for size in job.sizes:
            on_a_run(size, Path(scratch, "llama"))
