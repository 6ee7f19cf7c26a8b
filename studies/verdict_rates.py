#!/usr/bin/env python3
"""How often the verdict calls a text collapsed: a model's own samples, and other authors' texts."""

import argparse
from collections import Counter
from pathlib import Path

from common import SMALL, Row, result, samples


def report(name: str, rows: list[Row]) -> None:
    kinds = Counter(row["collapse_kind"] for row in rows)
    print(f"{name}: {len(rows)} texts, {kinds['gibberish']} gibberish, {kinds['loop']} loops")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("texts", type=Path, nargs="*", help="files of texts that are sound")
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--out", type=Path, default=Path("runs/verdict"), help="a folder")
    job = parser.parse_args()
    folder = job.out / Path(job.model).name

    result("sweep", job.prompts, "-m", job.model, "-t", "0.8,1.5", "-o", folder / "sweep.db")
    rows = samples(folder / "sweep.db")
    report("T = 0.8", [row for row in rows if row["temperature"] == 0.8])
    hot = [row for row in rows if row["temperature"] == 1.5]
    report("T = 1.5", hot)
    report("T = 1.5, all 200 tokens", [row for row in hot if row["tokens"] == 200])
    for index, texts in enumerate(job.texts):
        run = folder / f"texts-{index}.db"
        result("score", texts, "-m", job.model, "--no-creativity", "-o", run)
        report(texts.name, samples(run))


if __name__ == "__main__":
    main()
