#!/usr/bin/env python3
"""How wide the bounds from a server's top 20 are, beside the same texts measured exactly."""

import argparse
from pathlib import Path
from statistics import mean

from common import SMALL, result, samples

FEATURES = ["entropy_p", "entropy_q", "leak90", "js", "n95_q"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help=f"one that serves {SMALL}")
    parser.add_argument("--out", type=Path, default=Path("runs/bounds.db"))
    job = parser.parse_args()
    result("sweep", "--server", job.server, "-t", "0.8,1.5", "--max-tokens", 64, "-o", job.out)
    result("score", job.out, "-m", SMALL, "--name", "ours", "--no-creativity")
    rows = samples(job.out)
    for name in FEATURES:
        cells = []
        for temperature in sorted({row["temperature"] for row in rows}):
            own = [row for row in rows if row["temperature"] == temperature]
            columns = (f"{name}.mean.low", f"{name}.mean.high", f"ours:{name}.mean")
            low, high, exact = (mean(row[column] for row in own) for column in columns)
            cells.append(f"{low:.3g} to {high:.3g} ({exact:.3g})")
        print(name, *cells, sep=" | ")


if __name__ == "__main__":
    main()
