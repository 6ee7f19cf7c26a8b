"""Workbooks from two independent writers read as the same table in CSV does."""

import datetime
import subprocess

import pandas as pd
import pytest
from conftest import BUILD, logitherm, table

TEXTS = pd.DataFrame(
    {
        "prompt": ["Go <on> & on"] * 3,
        "id": [1, 20, 300],
        "text": ['Zoë said "no"\nand left', "龍 👩‍💻, _x000D", "-5 °C"],
        "temperature": [0.3, None, 1.5],
    }
)
RATINGS = pd.DataFrame({"id": [1, 20, 300], "rater": "Zoë", "wit": [2.5, 5, 1]})


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_texts_and_ratings(engine, tiny_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # An index of two levels is written with the prompt merged over its rows.
    TEXTS.set_index(["prompt", "id"]).to_excel("t.xlsx", engine=engine, startrow=2, startcol=1)
    RATINGS.to_excel("r.xlsx", engine=engine)
    TEXTS.to_csv("t.csv", index=False)
    RATINGS.to_csv("r.csv", index=False)
    for kind in ("csv", "xlsx"):
        logitherm("score", f"t.{kind}", "-m", tiny_models / "llama", "-o", f"{kind}.db")
    assert table("xlsx.db") == table("csv.db")
    assert logitherm("evaluate", "csv.db", "--ratings", "r.xlsx") == logitherm(
        "evaluate", "csv.db", "--ratings", "r.csv"
    )

    RATINGS.assign(wit=[datetime.date(2026, 5, 2), 5, 1]).to_excel("r.xlsx", engine=engine)
    command = [BUILD / "logitherm", "evaluate", "csv.db", "--ratings", "r.xlsx"]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    assert "row 2" in message and "'2026-05-02' is not a number" in message


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_worked_out(engine, tmp_path):
    pd.DataFrame({"prompt": ['="Write about "&1']}).to_excel(tmp_path / "p.xlsx", engine=engine)
    command = [BUILD / "logitherm", "sweep", tmp_path / "p.xlsx", "-m", tmp_path]
    assert "row 2: a formula" in subprocess.run(command, capture_output=True, text=True).stderr
