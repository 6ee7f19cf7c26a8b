#!/usr/bin/env python3
"""Fits the creativity score on HANNA's machine-written stories, and tests it.

`agreement` writes the formula that is built in. The other parts use the built-in formula.
"""

import argparse
import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
from common import MEDIUM, Row, result, samples
from scipy.stats import spearmanr

BASELINES = ["words", "perplexity", "entropy_p.mean", "margin_p.mean", "gzip_ratio"]
STUDY_FEATURES = ["n90_p.p10", "dn95.mean"]
JUDGES = ["beluga_13b", "chatgpt"]
# The stories before these helped to shape the formula.
SPOILT_STORIES, SPOILT_LETTERS = slice(24, 44), 600


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def scored(texts: list[Row], model: str, run: Path) -> pd.DataFrame:
    source = run.with_suffix(".jsonl")
    source.write_text("".join(json.dumps(text) + "\n" for text in texts))
    result("score", source, "-m", model, "-o", run)
    return pd.DataFrame(samples(run)).set_index("id")


def interval(values: "pd.Series[float]") -> str:
    draws = np.random.default_rng(0).choice(values.dropna(), (4000, values.count())).mean(axis=1)
    return "{:.3f} [{:.3f}, {:.3f}]".format(values.mean(), *np.percentile(draws, [2.5, 97.5]))


def agreement(data: Path, model: str, out: Path) -> None:
    hanna, run = data / "hanna", out / "hanna.db"
    stories = [text for text in read(hanna / "texts.jsonl") if text["system"] != "Human"]
    table = scored(stories, model, run)
    flags = ["--ratings", hanna / "ratings.csv", "--on-topic", 2.5]
    fit = result("fit", run, *flags, "-o", out / "formula.json")
    ratings = pd.read_csv(hanna / "ratings.csv", dtype={"id": str})
    columns = {
        "held_out": pd.DataFrame(fit["held_out"]).set_index("id")["creativity"],
        "rating": ratings.groupby("id")["score"].mean().round(9),
        "surprise": ratings[ratings["criterion"] == "surprise"].groupby("id")["score"].mean(),
    }
    published = pd.read_csv(hanna / "baselines.csv", dtype={"id": str}).set_index("id")[JUDGES]
    table = table.join(pd.DataFrame(columns)).join(published)

    def rho(x: str, y: str = "rating") -> "pd.Series[float]":
        groups = table.groupby("prompt_id")
        return pd.Series({prompt: group[x].corr(group[y], "spearman") for prompt, group in groups})

    own = rho("held_out")
    print("cross-validated", interval(own))
    print(
        "odd prompts, unseen in designing the signals", interval(own[own.index.map(int) % 2 == 1])
    )
    for name in BASELINES + STUDY_FEATURES + JUDGES:
        rival = rho(name).fillna(0)
        print(name, f"{rival.mean():.3f}, lead", interval(own - rival * np.sign(rival.mean())))
    print("surprise alone", interval(rho("held_out", "surprise")))
    a, b = rho("held_out", "words"), rho("words")
    print("length partialled out", interval((own - a * b) / np.sqrt((1 - a**2) * (1 - b**2))))


def transfer(data: Path, model: str, out: Path) -> None:
    table = scored(read(data / "peeperkorn/texts.jsonl"), model, out / "peeperkorn.db")
    ratings = pd.read_csv(data / "peeperkorn/ratings.csv", dtype={"id": str})
    means = ratings.pivot_table("score", "id", "criterion").loc[table.index]
    for name, values in means.assign(all=means.mean(axis=1)).items():
        rhos = (spearmanr(table[column], values).statistic for column in ("creativity", "words"))
        print(name, "creativity {:.2f}, words {:.2f}".format(*rhos))


def gaming(data: Path, model: str, out: Path) -> None:
    """Spoils the openings of stories by people, on which no formula was fitted."""
    stories = [text for text in read(data / "hanna/texts.jsonl") if text["system"] == "Human"]
    rng, texts = random.Random(0), []
    vocabulary = sorted({word for story in stories for word in story["text"].split()})
    for index, story in list(enumerate(stories))[SPOILT_STORIES]:
        sentences = re.findall(r".+?[.!?]+\S*\s+", story["text"][:SPOILT_LETTERS], re.DOTALL)
        text, at = "".join(sentences), rng.randrange(len(sentences))
        spoilt = {
            "good": text,
            "shuffled": " ".join(rng.sample(text.split(), len(text.split()))),
            "looped": "".join(sentences[:at] + [sentences[at]] * 3 + sentences[at:]),
            "doubled": text + text,
            "padded": text + " ".join(rng.sample(vocabulary, 15)),
            "unrelated": text,
        }
        for kind, variant in spoilt.items():
            prompt = stories[index - 1 if kind == "unrelated" else index]["prompt"]
            row = {"prompt": prompt, "text": variant.strip(), "story": index, "kind": kind}
            texts.append({"id": f"{index}-{kind}", **row})
    table = scored(texts, model, out / "gaming.db")
    scores = table.pivot(index="story", columns="kind", values="creativity")
    for kind in scores.columns.drop("good"):
        print(kind, (scores["good"] > scores[kind]).sum(), "of", len(scores))


def curve(data: Path, model: str, out: Path) -> None:
    run, temperatures = out / "curve.db", "0,0.4,0.7,0.9,1.1,1.3,1.5"
    flags = ["-m", model, "--limit", 10, "-t", temperatures, "--max-tokens", 150]
    result("sweep", data / "prompts/writing.txt", *flags, "-o", run)
    result("score", run)
    table = pd.DataFrame(samples(run)).groupby("temperature")
    print(table.agg({"creativity": ["mean", "sem"], "collapsed": "mean"}).round(2))


def main() -> None:
    parts = {"agreement": agreement, "transfer": transfer, "gaming": gaming, "curve": curve}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with hanna/, peeperkorn/ and prompts/")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default=MEDIUM)
    parser.add_argument("--out", type=Path, default=Path("runs/creativity"), help="a folder")
    job = parser.parse_args()
    out = job.out / Path(job.model).name
    out.mkdir(parents=True, exist_ok=True)
    for part in job.parts:
        parts[part](job.data, job.model, out)


if __name__ == "__main__":
    main()
