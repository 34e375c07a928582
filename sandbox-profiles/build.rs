//! Turns the built-in profiles into JSON, which every start reads several times faster than TOML.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const BUILT_IN: &str =
    "base toolchains aider amp claude cline codex copilot gemini opencode pi qwen";

fn main() -> Result<(), Box<dyn Error>> {
    let mut profiles = BTreeMap::new();
    for name in BUILT_IN.split(' ') {
        let file = format!("{name}.toml");
        println!("cargo::rerun-if-changed={file}");
        let profile = fs::read_to_string(&file)?.parse::<toml::Table>();
        profiles.insert(name, profile.map_err(|cause| format!("{file}: {cause}"))?);
    }
    let out = PathBuf::from(env::var("OUT_DIR")?).join("built_in.json");
    Ok(fs::write(out, serde_json::to_string(&profiles)?)?)
}
