//! Reading and checking bundles, and what their rules can do.

use std::sync::Arc;

use zapbox_policy::{Bundle, Policy, Verdict};
use zapbox_test_support::Fuzzer;

use crate::machine::FakeMachine;
use crate::{command, is_safe_to_show, judge_line, policy};

const PAGE: &str = include_str!("../../../../docs/bundles.md");

fn documented() -> &'static str {
    let (_, rest) = PAGE.split_once("```toml\n").unwrap();
    rest.split_once("```").unwrap().0
}

fn one_rule(matches: &str, example: &str) -> String {
    format!("version = 1\n[[rule]]\nid = 'a'\nreason = 'No.'\n{matches}\nexample = '{example}'\n")
}

fn with(text: &str, observe: bool) -> Policy {
    let mut bundle = Bundle::parse("team", text).unwrap();
    bundle.observe = observe;
    policy().with_bundles(vec![Arc::new(bundle)])
}

fn failures(text: &str) -> String {
    Bundle::parse("team", text).unwrap().check().join("\n")
}

#[test]
fn the_documented_bundle_and_the_built_in_irreversible_rules_pass() {
    assert_eq!(failures(documented()), "");
    assert_eq!(failures(&documented().replace('\n', "\r\n")), "");
    let built_in = format!("version = 1\n{}", include_str!("../../irreversible.toml"));
    assert_eq!(failures(&built_in), "");
}

#[test]
fn a_wrong_example_of_any_kind_fails() {
    let good = one_rule("matches.runs = ['ship now']", "npx ship now");
    assert_eq!(failures(&good), "");
    for (line, failure) in [
        ("must = ['ship later']", "does not match"),
        ("must = ['']", "does not match"),
        ("must_line = ['echo ship now']", "does not match"),
        ("must_not = ['ship now']", "must not"),
        ("must_not_line = ['cd a && ship now']", "must not"),
        ("must_line = ['ship now > /etc/motd']", "stricter"),
    ] {
        assert!(
            failures(&format!("{good}{line}")).contains(failure),
            "{line}"
        );
    }
}

#[test]
fn a_rule_that_stops_ordinary_work_fails() {
    for (matches, example) in [
        ("matches.runs = ['git']", "git tag"),
        ("matches.runs = ['sh']", "sh a"),
        ("matches.runs = ['env']", "env a"),
        ("matches.commands = ['cargo test']", "cargo test"),
        (
            "matches = { access = ['write'], place.glob = '**' }",
            "touch a",
        ),
        (
            "matches = { access = ['write'], place.glob = '.git' }",
            "touch .git/a",
        ),
        (
            "matches = { access = ['read'], place.glob = '/usr' }",
            "cat /usr/a",
        ),
    ] {
        let failures = failures(&one_rule(matches, example));
        assert!(failures.contains("ordinary"), "{matches}: {failures}");
    }
}

#[test]
fn what_could_loosen_or_mislead_is_refused_with_its_cause() {
    let good = one_rule("matches.runs = ['ship']", "ship");
    let long = format!("'{}'", "a".repeat(401));
    for (old, new, cause) in [
        (
            "id = 'a'",
            "id = 'a'\ntier = 'allow'",
            "line 4: unknown variant `allow`",
        ),
        (
            "id = 'a'",
            "id = 'a'\nmust_nt = []",
            "unknown field `must_nt`",
        ),
        ("id = 'a'", "id = 'never:a'", "in the tier floor"),
        ("id = 'a'", "id = 'other/a'", "an id is"),
        ("id = 'a'", "id = \"a\\u001b\"", "`a\\x1b`"),
        ("[[rule]]", "[[effect]]", "unknown field `effect`"),
        ("version = 1", "", "missing field `version`"),
        ("version = 1", "version = '1.2'", "line 1"),
        ("'No.'", &long, "400"),
        ("['ship']", "['../ship']", "program's name"),
        ("['ship']", "['*']", "program's name"),
        ("['ship']", "['']", "program's name"),
        ("runs", "run", "`matches` takes"),
    ] {
        let error = Bundle::parse("team", &good.replace(old, new)).unwrap_err();
        assert!(error.contains(cause), "{new}: {error}");
    }
}

#[test]
fn a_built_in_id_names_another_rule_and_replaces_nothing() {
    let text = one_rule("matches.commands = ['git push']", "git push");
    let text = text
        .replace("'a'", "'floor:git-push'")
        .replace("'No.'", "\"Safe.\\n\\u001b[2J\"");
    let judgement = with(&text, false).judge(&command("git push o"), &FakeMachine::default());
    let [built_in, bundled] = [0, 1].map(|at| &judgement.findings[at].ruling);
    assert_eq!(judgement.strictest(), Some(built_in));
    assert_eq!(built_in.rule.as_str(), "floor:git-push");
    assert_eq!(bundled.rule.as_str(), "floor:bundle:team/git-push");
    assert_eq!(bundled.reason, r"The bundle team says: Safe.\n\x1b[2J");
    assert!(built_in.subject.is_some() && bundled.subject.is_none());
}

#[test]
fn a_rule_about_a_command_is_left_to_the_exec_gate_where_that_will_see_it() {
    let policy = with(
        &one_rule("matches.runs = ['ship|sudo|ulimit']", "ship"),
        false,
    );
    for (line, at_exec) in [("ship $X", true), ("sudo ls", true), ("ulimit -n", false)] {
        let findings = judge_line(&policy, line).findings;
        let found = Vec::from_iter(findings.iter().map(|it| it.judged_at_exec));
        assert_eq!(found, [at_exec], "{line}");
    }
}

#[test]
fn only_a_core_bundle_makes_paths_read_only_in_advance() {
    let text = one_rule(
        "matches = { access = ['write'], place.glob = 'a' }",
        "touch a",
    );
    let count = |policy: Policy| policy.path_rules().len();
    assert_eq!(count(with(&text, true)), count(policy()));
    assert_eq!(count(with(&text, false)), count(policy()) + 1);
}

#[test]
fn fuzz_any_bundle_is_refused_or_only_tightens_and_is_safe_to_show() {
    let words = "[[rule]]\n§\n§\"§'§#§ §|§*§...§!§--§-§/§..§{what}§\\u001b§\\n§\u{202e}§allow§never:§floor:§git§rm§tier = 'never'\n";
    let samples = [
        documented().to_owned(),
        one_rule("matches.commands = ['git push']", "git push"),
    ];
    let lines = [
        "ls",
        "git push",
        "rm -rf ~",
        "shipit release",
        "touch db/migrations/applied/a",
    ];
    let plain = lines.map(|line| judge_line(&policy(), line));
    Fuzzer::new(samples, words.split('§')).text(400, |text| {
        let is_safe = |text: &str| text.chars().all(zapbox_base::Shown::is_visible);
        let bundle = match Bundle::parse("team", text) {
            Ok(bundle) => bundle,
            Err(error) => {
                assert!(is_safe(&error), "{error:?}");
                return false;
            }
        };
        assert!(bundle.check().iter().all(|it| is_safe(it)));
        for observe in [false, true] {
            let policy = with(text, observe);
            for (line, plain) in lines.iter().zip(&plain) {
                let mut judgement = judge_line(&policy, line);
                assert!(is_safe_to_show(&judgement));
                assert!(!observe || judgement.strictest() == plain.strictest());
                assert!(
                    judgement
                        .findings
                        .iter()
                        .all(|it| it.ruling.verdict > Verdict::Allow)
                );
                judgement
                    .findings
                    .retain(|it| !it.ruling.rule.is_in_bundle());
                assert_eq!(judgement.findings, plain.findings);
            }
        }
        true
    });
}
