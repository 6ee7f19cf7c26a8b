#!/usr/bin/env python3
"""Sets `cliff`, with five seeds, against a full grid of temperatures."""

import argparse
from pathlib import Path

from common import SMALL, result, samples

GRID = [round(0.8 + 0.05 * step, 2) for step in range(15)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="64 prompts, each sampled once at each step")
    parser.add_argument("--out", type=Path, default=Path("runs/cliff-grid"), help="a folder")
    parser.add_argument("--max-tokens", type=int, default=100)
    job = parser.parse_args()
    shared = [job.prompts, "-m", SMALL, "--limit", 64, "--max-tokens", job.max_tokens]

    grid = job.out / "grid.db"
    result("sweep", *shared, "-t", ",".join(map(str, GRID)), "--seed", 100, "-o", grid)
    rows = samples(grid)
    kinds = [[row["collapse_kind"] for row in rows if row["temperature"] == t] for t in GRID]
    shares = [each.count("gibberish") / len(each) for each in kinds]
    above = next(step for step, share in enumerate(shares) if share >= 0.5)
    crossing = GRID[above] - 0.05 * (shares[above] - 0.5) / (shares[above] - shares[above - 1])
    tokens = sum(row["tokens"] for row in rows)
    print("gibberish:", {t: round(share, 2) for t, share in zip(GRID, shares, strict=True)})
    print(f"grid: {crossing:.3f}, from {tokens} tokens", flush=True)

    for seed in range(5):
        run = job.out / f"cliff-{seed}.db"
        found = result("cliff", *shared, "--seed", seed, "-o", run)
        cost = sum(row["tokens"] for row in samples(run)) / tokens
        edges = {name: found[name] for name in ("cliff", "low", "high", "safe", "cold_edge")}
        print(f"seed {seed}: {edges}, for {cost:.0%} of the tokens", flush=True)


if __name__ == "__main__":
    main()
