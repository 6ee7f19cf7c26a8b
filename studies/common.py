"""Calls the built command."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

BINARY = os.environ.get("LOGITHERM", Path(__file__).parent.parent / "target/release/logitherm")
SMALL, MEDIUM, LARGE = (
    f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")
)
Row = dict[str, Any]


def output(*arguments: object) -> str:
    words = [str(word) for word in (BINARY, *arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def result(*arguments: object) -> Any:
    return json.loads(output(*arguments, "--json"))


def samples(run: Path) -> list[Row]:
    return [
        json.loads(line) for line in output("export", run, "--format", "jsonl").split("\n")[:-1]
    ]
