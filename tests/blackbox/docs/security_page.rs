//! The tables at the end of `docs/security.md` name tests. A name that is no test would be a false claim.

use std::fs;
use std::path::Path;

const PAGE: &str = include_str!("../../../docs/security.md");

/// Whether `folder/file::name` is a test. Every folder but `programs` is in `blackbox`.
fn is_test(reference: &str) -> bool {
    let Some((file, name)) = reference.split_once("::") else {
        return false;
    };
    let folder = if file.starts_with("programs/") {
        ""
    } else {
        "blackbox"
    };
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let file = tests.join(folder).join(file).with_extension("rs");
    let source = fs::read_to_string(file).unwrap_or_default();
    let Some((before, _)) = source.split_once(&format!("\nfn {name}()")) else {
        return false;
    };
    let mut attributes = before
        .lines()
        .rev()
        .take_while(|line| line.starts_with("#["));
    attributes.any(|line| line == "#[test]")
}

#[test]
fn every_row_names_tests_that_exist_or_says_why_it_has_none() {
    let (_, tables) = PAGE.split_once("\n## The tests\n").expect("the section");
    let cells: Vec<_> = (tables.lines())
        .filter_map(|row| Some(row.strip_suffix(" |")?.rsplit_once(" | ")?.1))
        .filter(|cell| *cell != "Test")
        .collect();
    assert!(cells.len() > 30, "{cells:?}");
    for cell in cells.iter().filter(|cell| !cell.starts_with("None: ")) {
        for reference in cell.split(", ") {
            assert!(is_test(reference.trim_matches('`')), "{reference}");
        }
    }
    assert!(!is_test("docs/security_page::is_test") && !is_test("absent::file"));
}
