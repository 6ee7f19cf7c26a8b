#!/usr/bin/env python3
"""Coherence against diversity, for plain sampling, three samplers and the guard.

Coherence is the mean log probability under a larger model. Diversity is the share of a sample's
word pairs that no other sample of its prompt has. The guard looks at neither.
"""

import argparse
from itertools import groupby, pairwise
from pathlib import Path
from statistics import mean, stdev

import matplotlib.pyplot as plt
from common import MEDIUM, SMALL, Row, result, samples

METHODS = {
    "plain": ["-t", "0.95,1.05"],
    "top_p": ["-t", "1.5", "--top-p", "0.35,0.55"],
    "min_p": ["-t", "1.5", "--min-p", "0.1,0.02"],
    "top_nsigma": ["-t", "1.5", "--top-nsigma", "1.0,1.4"],
    "guard": ["-t", "1.2,1.5,2.0", "--guard"],
}


def diversity(texts: list[str]) -> float:
    pairs = [list(pairwise(text.lower().split())) for text in texts]
    shares = []
    for index, own in enumerate(pairs):
        others = {pair for other in pairs[:index] + pairs[index + 1 :] for pair in other}
        # A pair that a text repeats is new only once.
        shares += [len(set(own) - others) / len(own)] if own else []
    return mean(shares)


def point(rows: list[Row]) -> list[tuple[float, float]]:
    """Diversity and coherence, each with its standard error over the prompts."""
    prompts = [list(group) for _, group in groupby(rows, lambda row: row["prompt_id"])]
    varied = [diversity([row["text"] for row in group]) for group in prompts]
    coherent = [mean(row["larger:logprob_p.mean"] for row in group) for group in prompts]
    return [(mean(each), stdev(each) / len(each) ** 0.5) for each in (varied, coherent)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--limit", type=int, default=12)
    parser.add_argument("--out", type=Path, default=Path("runs/guard"), help="a folder")
    job = parser.parse_args()
    shared = [job.prompts, "-m", SMALL, "--limit", job.limit, "-n", 4, "--max-tokens", 64]

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    for (method, flags), marker in zip(METHODS.items(), "os^vD", strict=True):
        run = job.out / f"{method}.db"
        result("sweep", *shared, *flags, "-o", run)
        result("score", run, "-m", MEDIUM, "--name", "larger", "--no-creativity")
        settings: dict[tuple[float, object], list[Row]] = {}
        for row in samples(run):
            settings.setdefault((row["temperature"], row.get(method)), []).append(row)
        points = [point(rows) for rows in settings.values()]
        for (setting, rows), (x, y) in zip(settings.items(), points, strict=True):
            collapsed = f"{sum(row['collapsed'] for row in rows)} of {len(rows)} collapsed"
            numbers = f"diversity {x[0]:.3f} ± {x[1]:.3f}, coherence {y[0]:.2f} ± {y[1]:.2f}"
            print(method, setting, numbers, collapsed, flush=True)
        (xs, x_errors), (ys, y_errors) = (
            zip(*axis, strict=True) for axis in zip(*points, strict=True)
        )
        axes.errorbar(xs, ys, y_errors, x_errors, marker=marker, label=method, elinewidth=0.5)
    axes.set(
        xlabel="Diversity: word pairs no other sample has", ylabel="Coherence: log probability"
    )
    axes.legend(frameon=False)
    figure.savefig(job.out / "guard.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
