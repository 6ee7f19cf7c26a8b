//! Saves every tiny model under the given folder, for checks against transformers.

fn main() {
    let root = std::env::args_os().nth(1).expect("usage: tiny_models FOLDER");
    for model in logitherm_fixtures::TinyModel::families() {
        model.save_in(&std::path::Path::new(&root).join(model.name));
    }
}
