"""Features, aggregates and exports against the oracle, NumPy and pandas."""

import gzip

import numpy as np
import oracle
import pandas as pd
import pytest
from conftest import BUILD, logitherm, table


def test_the_oracle_agrees_on_rows_of_real_size():
    assert oracle.check(str(BUILD / "logitherm"), seed=1) == 0


@pytest.mark.parametrize("kind", ["<f2", "<f4", ">f4", "<f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_layouts(tmp_path, kind, order):
    rows = np.array([[2, 1, 0.5], [-1, 0, -np.inf]], dtype=kind, order=order)
    np.save(tmp_path / "rows.npy", rows)
    answers = logitherm("explain", "--logits", tmp_path / "rows.npy", "-t", 2)
    for answer, row in zip(answers, rows.astype(np.float64), strict=True):
        assert not list(oracle.faults(answer, row, 2.0))


@pytest.fixture(scope="module")
def sweep(tiny_models, tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "run.db"
    flags = ["-t", "0,0.8,inf", "--max-tokens", 37, "--head", 20]
    logitherm("sweep", "-m", tiny_models / "llama", "-o", path, *flags)
    return path


@pytest.mark.parametrize("measurement", ["exact", "head"])
def test_aggregates_and_baselines(sweep, measurement):
    tokens = pd.DataFrame(table(sweep, "tokens", "--measurement", measurement))
    prefix = "" if measurement == "exact" else "head:"
    for sample in table(sweep):
        own = tokens[tokens["id"] == sample["id"]].loc[:, "n90_p":].astype(float)
        for name, values in own.loc[:, np.isfinite(own).all()].items():
            expected = [values.mean(), *np.percentile(values, [50, 10, 90, 100])]
            got = [sample[f"{prefix}{name}.{a}"] for a in ("mean", "median", "p10", "p90", "max")]
            assert got == pytest.approx(expected, rel=1e-12)
        assert sample[prefix + "perplexity"] == pytest.approx(np.exp(-own["logprob_p"].mean()))
        assert sample["tokens"] == len(own)
        if raw := sample["text"].encode():
            assert sample["gzip_ratio"] == len(gzip.compress(raw)) / len(raw)


@pytest.mark.parametrize("name", ["samples", "tokens"])
def test_every_format_holds_the_same_numbers(sweep, tmp_path, name):
    for file in ("table.csv", "table.parquet"):
        logitherm("export", sweep, "--table", name, "-o", tmp_path / file)
    jsonl = pd.DataFrame(table(sweep, name))
    parquet = pd.read_parquet(tmp_path / "table.parquet")
    csv = pd.read_csv(tmp_path / "table.csv", dtype=str, engine="python")
    assert list(jsonl) == list(parquet) == list(csv)
    numbers = list(parquet.select_dtypes("number"))
    for other in (jsonl, csv):
        pd.testing.assert_frame_equal(
            other[numbers].astype(float), parquet[numbers].astype(float), check_exact=True
        )
    ours, theirs = (t.drop(columns=numbers).to_json(orient="values") for t in (jsonl, parquet))
    assert ours == theirs
