"""The examples run, and the synthetic world agrees with a desk that spells it out."""

import importlib.util
import json
from pathlib import Path

import pytest
from conftest import BUILD, logitherm, run

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_synthetic_world_equals_its_desk(tmp_path, capsys):
    spec = importlib.util.spec_from_file_location("world", EXAMPLES / "synthetic_world.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    example.main()
    assert "at T =" in capsys.readouterr().out

    example.POOL, world = 200, example.World()
    pool = [{"text": f"x{at}", "weight": world.slip / 200} for at in range(200)]
    own = [(1 - world.slip) * p for p in example.geometric(25, world.output_decay)]
    readings = [
        {
            "name": z,
            "weight": weight,
            "outputs": [{"text": f"{z} {y}", "weight": p} for y, p in enumerate(own)] + pool,
        }
        for z, weight in enumerate(example.geometric(40, world.reading_decay))
    ]
    (tmp_path / "desk.json").write_text(json.dumps({"readings": readings}))
    desk = logitherm("dials", "--desk", tmp_path / "desk.json", "--read", 3)
    texts = [output["text"] for output in desk["outputs"]]
    for probabilities, dial in [
        ([output["probability"] for output in desk["outputs"]], example.two_dials),
        (desk["one_dial"][0]["probabilities"], example.one_dial),
    ]:
        valid = {text: p for text, p in zip(texts, probabilities, strict=True) if text[0] != "x"}
        familiar = sum(p for text, p in valid.items() if int(text.split()[0]) < world.familiar)
        assert (1 - familiar, sum(valid.values())) == pytest.approx(dial(world, 3))


def test_the_rust_examples(tiny_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(BUILD / "examples/sweep", tiny_models / "llama").count(b"T = ") == 3
    assert b"collapsed: " in run(BUILD / "examples/guard", tiny_models / "llama")
