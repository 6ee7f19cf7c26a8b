"""What the benchmarks share."""

import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("BUILD", Path(__file__).parent.parent / "target/release"))
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/logitherm-peers"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPERATURES = (0.3, 0.8, 1.5)
THREADS = os.cpu_count() or 1


# A child's peak memory is never below its parent's, so a small parent stands between.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def output(*command: object, **options: Any) -> bytes:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, **options)
    # 3 is the verdict of `check`.
    if done.returncode not in (0, 3):
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode()[-2000:]}")
    return bytes(done.stdout)


def measured(*words: object) -> tuple[Any, float, float]:
    """A command's result, its seconds, and its peak memory in MB."""
    printed = output(sys.executable, "-c", METER, BUILD / "logitherm", *words, "--json")
    result, usage = printed.splitlines()[-2:]
    seconds, kibibytes = map(float, usage.split())
    return json.loads(result), seconds, kibibytes * 1024 / 1e6


def last_json(*command: object, **options: Any) -> Any:
    return json.loads(output(*command, **options).splitlines()[-1])


def prompt_ids(run: Path) -> list[list[int]]:
    """The tokens that a run's model read, so that a peer reads the very same."""
    rows = sqlite3.connect(run).execute("SELECT token_ids FROM prompts ORDER BY key")
    return [json.loads(ids) for (ids,) in rows]


def hub_folder(model: str) -> Path:
    """Of a model that setup.sh has downloaded."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, "config.json")).parent
