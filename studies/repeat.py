#!/usr/bin/env python3
"""Repeats "Before and After Temperature" with logitherm: sweep, judge, evaluate.

PROMPTS is a folder with writing.txt, hellaswag.txt and uses.txt, one prompt or noun a line;
docs/study.md says where to get them. Run it again to carry on after an interruption.
"""

import argparse
import hashlib
import json
from pathlib import Path

from common import LARGE, SMALL, output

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


def logitherm(*arguments: object) -> None:
    print("$ logitherm", *arguments, flush=True)
    print(output(*arguments), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/study"), help="a folder")
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--judge", default=LARGE)
    parser.add_argument("--judged", type=int, default=60, help="how many prompts to judge")
    job = parser.parse_args()

    job.out.mkdir(parents=True, exist_ok=True)
    prompts, run = job.out / "prompts.jsonl", job.out / "study.db"
    prompts.write_text("".join(json.dumps(row) + "\n" for row in read_prompts(job.prompts)))
    settings = ["-t", "0.3,0.8,1.5", "--max-tokens", 300, "--head", "100,100,200"]
    logitherm("sweep", prompts, "-m", job.model, *settings, "-o", run)
    logitherm("judge", run, "-m", job.judge, "--limit", job.judged)
    logitherm("evaluate", run)
    for feature in ("n90_p.p10", "dn95.mean", "head:n90_p.p10", "head:dn95.mean"):
        logitherm("evaluate", run, "--feature", feature)


if __name__ == "__main__":
    main()
