#!/usr/bin/env python3
"""Repeats "Before and After Temperature" with logitherm: sweep, judge, evaluate.

PROMPTS is a folder with writing.txt, hellaswag.txt and uses.txt, one prompt or noun a line;
docs/study.md says where to get them. Run it again to carry on after an interruption.
"""

import argparse
import hashlib
import json
import subprocess
from pathlib import Path

INSTRUCTIONS = {
    "writing": "{}",
    "hellaswag": "{}",
    "uses": "List unusual and creative uses for this object: {}.",
}


def read_prompts(folder: Path) -> list[dict[str, str]]:
    """In an order that mixes the sets, so that the first prompts are a fair sample to judge."""
    prompts = [
        {"prompt": instruction.format(line.strip()), "set": name}
        for name, instruction in INSTRUCTIONS.items()
        for line in (folder / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        if line.strip()
    ]
    return sorted(prompts, key=lambda row: hashlib.sha256(row["prompt"].encode()).digest())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/study"), help="a folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--judge", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--judged", type=int, default=60, help="how many prompts to judge")
    parser.add_argument("--binary", default="target/release/logitherm")
    job = parser.parse_args()

    def logitherm(*arguments: object) -> None:
        words = [str(argument) for argument in arguments]
        print("\n$ logitherm", *words, flush=True)
        subprocess.run([job.binary, *words], check=True)

    job.out.mkdir(parents=True, exist_ok=True)
    prompts, run = job.out / "prompts.jsonl", job.out / "study.db"
    prompts.write_text("".join(json.dumps(row) + "\n" for row in read_prompts(job.prompts)))
    settings = ["-t", "0.3,0.8,1.5", "--max-tokens", 300, "--head", "100,100,200"]
    logitherm("sweep", prompts, "-m", job.model, *settings, "-o", run)
    logitherm("judge", run, "-m", job.judge, "--limit", job.judged)
    logitherm("evaluate", run)


if __name__ == "__main__":
    main()
