//! Seeded properties of reading and editing.

use std::fs;

use fastrand::Rng;
use zapbox_policy::{UserRule, UserTier};

use super::*;

const STARTS: [&str; 7] = [
    "",
    "# only a note 1\n",
    "[rules]\nask = [ # note 1\n]\n",
    "rules = { ask = [\"old\"] } # note 1\n",
    "rules.ask = [\"old\", \"older\"] # note 1\n[sandbox] # note 2\nenv = []\n",
    "\u{feff}# note 1\r\n[rules]\r\nask = [\r\n  # note 2\r\n  \"old\", # note 3\r\n  'older' # note 4\r\n]\r\n# note 5\r\n",
    "# note 1\n[[rules.ask]] # note 2\nrule = \"old\" # note 3\n# note 4\n[[rules.ask]]\n# note 5\nrule = \"older\"\n",
];

pub fn context(home: &Path) -> Context {
    Context::bare(zapbox_base::Folders {
        home: home.to_owned(),
        config: home.to_owned(),
        state: home.join("state"),
        cache: home.join("cache"),
        data: home.join("data"),
    })
}

fn ids(rules: &[UserRule]) -> Vec<(String, Option<String>)> {
    let mut ids: Vec<_> = rules
        .iter()
        .map(|rule| (rule.id(), rule.reason.clone()))
        .collect();
    ids.sort();
    ids
}

#[test]
fn any_series_of_edits_reads_back_and_keeps_every_comment() {
    let home = tempfile::tempdir().unwrap();
    let context = context(home.path());
    let file = File::user(&context);
    let mut rng = Rng::with_seed(3);
    for start in STARTS.iter().cycle().take(28) {
        fs::write(&file.path, start).unwrap();
        let mut expected = Config::load(&context).unwrap().rules;
        for _ in 0..10 {
            let tier = rng
                .choice([UserTier::Ask, UserTier::Ask, UserTier::Never])
                .unwrap();
            let text = rng
                .choice(["old", "older", "git tag", "path:a b/#]", "é"])
                .unwrap();
            let reason = rng
                .choice([None, Some("a \"b\" \\ '''"), Some("# ]")])
                .unwrap();
            let mut rule = new_rule(tier, text, reason, false, &context).unwrap();
            let place = expected.iter().position(|old| old.id() == rule.id());
            let old = place.map(|place| expected.remove(place));
            if rng.bool() {
                let removed = file.remove_rule(&rule.id(), None).unwrap();
                assert_eq!(removed, old.map(|old| old.id()));
            } else {
                file.add_rule(&rule).unwrap();
                rule.reason = rule.reason.or(old.and_then(|old| old.reason));
                expected.push(rule);
            }
            let text = file.read().unwrap();
            assert_eq!(
                ids(&Config::load(&context).unwrap().rules),
                ids(&expected),
                "{text}"
            );
            assert_eq!(
                text.matches("note ").count(),
                start.matches("note ").count(),
                "{start}\n{text}"
            );
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_with_a_line_and_nothing_invisible() {
    let context = context(Path::new("/home/user"));
    let file = File::user(&context);
    let whole = "version = 1\nprojects_root = '~/p'\nprobe_timeout = 90\n[rules]\n\
        ask = [\"git tag\", { rule = \"path:é/**\", reason = \"why\", observe = true }]\n\
        [sandbox]\nwrite = [\"/a\"]\nenv = [\"A\"]\n";
    let pieces = [
        "\u{1b}[2J",
        "\\u001b",
        "\\u202e",
        "“",
        "\r",
        "\n",
        "\"",
        "[",
        "]",
        "{",
        ".",
        "\u{202e}",
        "=",
        "",
    ];
    let mut rng = Rng::with_seed(5);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut text: Vec<String> = whole.chars().map(String::from).collect();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..text.len());
            text[at] = rng.choice(pieces).unwrap().to_owned();
        }
        let said = match Config::default().merge(&file, &text.concat(), false) {
            Ok(config) => {
                let shown = config.show().join("\n");
                let again = Config::default().merge(&file, &shown, false).unwrap();
                assert_eq!(again.rules, config.rules);
                assert_eq!(again.sandbox.write, config.sandbox.write);
                shown
            }
            Err(error) => {
                refused += 1;
                assert!(error.to_string().contains(": line "), "{error}");
                error.to_string()
            }
        };
        assert!(!said.contains(['\u{1b}', '\r', '\u{202e}']), "{said:?}");
    }
    assert!((1..2000).contains(&refused));
}

#[test]
fn the_defaults_that_are_shown_are_the_defaults() {
    let context = context(Path::new("/home/user"));
    let shown = Config::default().get("probe_timeout", &context).unwrap();
    assert_eq!(
        zapbox_base::time::parse_time(&shown[0]),
        Ok(Config::default().probe_timeout)
    );
    let examples = include_str!("template.toml").lines().skip(1);
    let examples: Vec<_> = examples.map(|line| line.trim_start_matches("# ")).collect();
    File::user(&context).check(&examples.join("\n")).unwrap();
}

#[test]
fn every_key_is_read() {
    let context = context(Path::new("/home/user"));
    let file = File::user(&context);
    for key in keys::KEYS {
        let applied = keys::apply(key, Given(&1.5.into(), &file), &mut Config::default());
        assert!(
            !applied.unwrap_err().contains("does not read"),
            "{}",
            key.name
        );
    }
}
