//! What the engine cannot run is refused by name.

use std::{fs, path::Path};

use logitherm_engine::{Engine, Feed};
use logitherm_fixtures::{Dtype, TinyModel};
use serde_json::json;

fn refusal(folder: &Path) -> String {
    Engine::load(folder, None).err().expect("a refusal").to_string()
}

#[test]
fn configs_that_it_would_run_wrongly() {
    let folder = TinyModel::llama().with(json!({"attention_bias": true})).save();
    for (fields, named) in [
        (json!({"model_type": "gpt2"}), "gpt2"),
        (json!({"architectures": ["LlamaForSequenceClassification"]}), "architectures"),
        (json!({"hidden_act": "gelu"}), "hidden_act"),
        (json!({"quantization_config": {"bits": 4}}), "quantization_config"),
        (json!({"final_logit_softcapping": 30.0}), "final_logit_softcapping"),
        (json!({"rope_scaling": {"type": "dynamic", "factor": 2}}), "dynamic"),
        (json!({"rope_scaling": {"rope_type": "llama3"}}), "low_freq_factor"),
        (json!({"rope_parameters": {"full_attention": {}}}), "rope_parameters"),
        (json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor"),
        (json!({"layer_types": ["linear_attention", "full_attention"]}), "layer_types"),
        (json!({"num_key_value_heads": 4}), "num_key_value_heads"),
        (json!({"hidden_size": 0}), "hidden_size"),
        (json!({"hidden_size": "wide"}), "hidden_size"),
        (json!({"intermediate_size": 100}), "gate_proj"),
        (json!({"tie_word_embeddings": false}), "lm_head"),
        (json!({"attention_bias": false}), "k_proj.bias"),
    ] {
        fs::write(
            folder.path().join("config.json"),
            TinyModel::llama().with(fields).config.to_string(),
        )
        .unwrap();
        let message = refusal(folder.path());
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn damaged_weights() {
    let folder = TinyModel { dtype: Dtype::F16, ..TinyModel::llama() }.save();
    let path = folder.path().join("model.safetensors");
    let whole = fs::read(&path).unwrap();
    let mut infinite = whole.clone();
    infinite[10_000..10_002].copy_from_slice(&0x7C00u16.to_le_bytes());
    let pointer = b"version https://git-lfs.github.com/spec/v1";
    for (bytes, cause) in [
        (&whole[..0], "cut off"),
        (&whole[..100], "cut off"),
        (&whole[..whole.len() - 1], "cut off"),
        (pointer, "LFS"),
        (&infinite, "not finite"),
    ] {
        fs::write(&path, bytes).unwrap();
        let message = refusal(folder.path());
        assert!(message.contains("model.safetensors") && message.contains(cause), "{message}");
    }
}

#[test]
fn tokens_outside_the_vocabulary_or_the_context() {
    let mut engine = Engine::load(TinyModel::llama().save().path(), None).unwrap();
    let sequence = engine.open();
    for (tokens, cause) in [(&[9999][..], "9999"), (&[5; 257], "257 tokens")] {
        let error = engine.step(&[Feed { sequence, tokens, rows: 1 }], &|_, _, _| {}).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
