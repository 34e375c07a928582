//! Prepares the built-in rules: without their examples they are read faster, and every exec is
//! checked against the names of their tools without reading them at all.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let (mut rules, mut tools) = (Vec::new(), BTreeSet::new());
    let mut all = toml::Table::new();
    for file in ["rules.toml", "irreversible.toml"] {
        println!("cargo::rerun-if-changed={file}");
        let mut table: toml::Table = fs::read_to_string(file)?.parse()?;
        rules.extend(
            table
                .remove("rule")
                .ok_or("no rules")?
                .try_into::<Vec<toml::Table>>()?,
        );
        all.extend(table);
    }
    for rule in &mut rules {
        rule.retain(|key, _| !key.starts_with("must"));
        let patterns = rule
            .get("matches")
            .and_then(|it| it.get("runs")?.as_array());
        let programs = patterns
            .into_iter()
            .flatten()
            .filter_map(|it| it.as_str()?.split(' ').next());
        tools.extend(programs.flat_map(|it| it.split('|')).map(str::to_owned));
    }
    all.insert("rule".into(), rules.into());
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("tools.rs"), format!("{:?}", Vec::from_iter(tools)))?;
    Ok(fs::write(
        out.join("rules.json"),
        serde_json::to_string(&all)?,
    )?)
}
