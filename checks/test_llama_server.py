"""A real llama-server on loopback, with the real model, against our engine."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request

import gguf
import numpy as np
import pytest
from conftest import BUILD, logitherm, table
from safetensors.torch import load_file


def write_gguf(folder, path):
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(heads)
    out.add_head_count_kv(kv_heads)
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary, added = tokenizer["model"]["vocab"], {t["id"] for t in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types([3 if index in added else 1 for index in range(len(vocabulary))])
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(
        json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        values = tensor.float().numpy()
        # llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head.
        if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


@pytest.fixture(scope="module")
def server(real_model, tmp_path_factory):
    assert shutil.which("llama-server"), "this check needs llama.cpp's llama-server on the path"
    model = tmp_path_factory.mktemp("llama") / "small.gguf"
    write_gguf(real_model, model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["llama-server", "-m", model, "--port", port, "-np", "4", "-c", "2048"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        url = f"http://127.0.0.1:{port}"
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(f"{url}/health")
                    break
                except OSError:
                    time.sleep(0.1)
            yield url
        finally:
            process.kill()
            model.unlink()


def test_a_sweeps_bounds_hold_our_exact_features_and_it_can_be_judged(server, real_model, tmp_path):
    run = tmp_path / "run.db"
    logitherm(
        "sweep", "--server", server, "--limit", 2, "-t", "0.5,1.5", "--max-tokens", 8, "-o", run
    )
    logitherm(
        "score", run, "-m", real_model, "--precision", "f32", "--name", "ours", "--no-creativity"
    )
    assert {row["logprobs"] for row in table(run)} == {"before temperature (probed)"}
    ours = {
        (row["id"], row["position"]): row for row in table(run, "tokens", "--measurement", "ours")
    }
    firsts = [row for row in table(run, "tokens") if row["position"] == 0]
    assert len(firsts) == 4
    for theirs in firsts:
        exact = ours[theirs["id"], 0]
        np.testing.assert_allclose(theirs["top1_p"], exact["top1_p"], atol=0.01)
        for name in ("entropy_p", "entropy_q", "leak90", "js", "n95_q"):
            assert theirs[f"{name}.low"] - 0.02 <= exact[name] <= theirs[f"{name}.high"] + 0.02
    judged = logitherm("judge", run, "--server", server, "--limit", 1)["judges"][0]
    assert (judged["ratings"], judged["missing"]) == (6, 0)


def test_its_top_k_is_switched_off_unless_it_is_to_be_measured(server):
    def ranks(*flags):
        call = ["generate", "Hi", "--server", server, "-t", 50, "--max-tokens", 12, *flags]
        return [token["rank.low"] for token in logitherm(*call, "--top-logprobs", 60)["tokens"]]

    assert max(ranks("--as-deployed")) <= 40 < max(ranks())


def test_it_audits_and_refuses_to_score(server, tmp_path):
    audit = logitherm("audit", "Name a river.", "--server", server, "--runs", 4, "--max-tokens", 4)
    assert sum(output["count"] for output in audit["outputs"]) == 4
    command = [BUILD / "logitherm", "score", "-", "--server", server, "-o", tmp_path / "run.db"]
    done = subprocess.run(command, input="A text.", capture_output=True, text=True)
    assert done.returncode == 1 and "no prompt logprobs" in done.stderr
