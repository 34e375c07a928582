//! The table of crates in `docs/architecture.md` is the rule for which crate may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const PAGE: &str = include_str!("../../../docs/architecture.md");

#[derive(Debug)]
struct Crate {
    uses: BTreeSet<String>,
    lines: usize,
}

/// The rows `| crate | job | what a bug in it breaks | lines | may use |`.
fn documented() -> BTreeMap<String, Crate> {
    let row = |line: &str| {
        let cells = Vec::from_iter(line.strip_prefix("| `")?.split('|').map(str::trim));
        let [name, _, _, lines, uses, ""] = cells[..] else {
            return None;
        };
        let uses = uses
            .split(", ")
            .filter(|it| !it.is_empty())
            .map(str::to_owned);
        let (uses, lines) = (uses.collect(), lines.replace(',', "").parse().ok()?);
        Some((name.trim_end_matches('`').to_owned(), Crate { uses, lines }))
    };
    PAGE.lines().filter_map(row).collect()
}

fn built() -> BTreeMap<String, Crate> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let name = |it: &Value| Some(it["name"].as_str()?.strip_prefix("zapbox-")?.to_owned());
    let describe = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        let uses = all
            .filter(|it| it["kind"] != "dev")
            .filter_map(name)
            .collect();
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let lines = product_lines(&manifest.with_file_name("src"));
        (name(package).unwrap_or("cli".into()), Crate { uses, lines })
    };
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .map(describe)
        .filter(|(name, _)| name != "test-support")
        .collect()
}

fn product_lines(path: &Path) -> usize {
    if path
        .file_stem()
        .unwrap()
        .to_str()
        .unwrap()
        .starts_with("test")
    {
        0
    } else if let Ok(entries) = fs::read_dir(path) {
        entries.map(|it| product_lines(&it.unwrap().path())).sum()
    } else {
        let text = fs::read_to_string(path).unwrap();
        text.split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines()
            .count()
    }
}

#[test]
fn each_crate_uses_exactly_what_the_page_allows() {
    let uses = |crates: BTreeMap<String, Crate>| {
        Vec::from_iter(crates.into_iter().map(|(name, it)| (name, it.uses)))
    };
    assert_eq!(uses(built()), uses(documented()));
}

#[test]
fn each_size_on_the_page_is_right_within_a_fifth() {
    let documented = documented();
    for (name, Crate { lines, .. }) in built() {
        assert!(
            documented[&name].lines.abs_diff(lines) <= lines / 5,
            "{name} has {lines} lines"
        );
    }
}
