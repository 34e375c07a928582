//! Each format's entries, as data.

use fastrand::Rng;

use super::*;

const CODEX: &str = r#"
# prefix_rule(pattern = ["in", "a", "comment"])
prefix_rule(
    pattern = ["git", ["tag", 'fetch']],  # either )
    decision = "prompt",
    justification = "It says \"why\"",
    match = [["git", "tag"], "git fetch"],
)
prefix_rule(["cargo", "test"])
prefix_rule(pattern=["bash", "-lc", "make && make test"], decision="allow")
prefix_rule(pattern=["ls", "*"])
host_executable(name = "git", paths = ["/usr/bin/git"])
"#;

const AGENTPERM: &str = r#"// Mine
{ version: 1, "permissions": {
  "allow": ["Bash(ls:*)", "Bash(pwd)", "Shell(git {log,show} values(-C, -c))", "Shell(git branch !-*)", "Python(readonly)",],
  "ask": [{"tool": "Bash", "command": "sed", "when": {"hasOption": ["-i", "--in-place"]}, "reason": "It edits"}],
  "deny": [{"Shell(sudo)": {"reason": "No root"}}, {"rule": "WebFetch(domain:example.com)"}],
}}"#;

const OPENCODE: &str = r#"{"permission": {
  "bash": {"*": "ask", "make *": "allow", "rm *": "deny", "rm -i *": "allow"},
  "edit": {"docs/*": "ask"}, "read": {"*.env": "deny"}, "webfetch": "ask", "doom_loop": "ask"}}"#;

/// The ids of the rules that carry over, and how many entries are left behind.
fn carried(name: &str, text: &str, owner: Owner) -> (Vec<String>, usize) {
    let (rules, left) = carry(
        &entries(Path::new(name), text, owner, &context()).unwrap(),
        owner,
        &context(),
    );
    (rules.iter().map(UserRule::id).collect(), left.len())
}

#[track_caller]
fn gives(name: &str, text: &str, ids: &[&str], left: usize) {
    let found = carried(name, text, Owner::User);
    assert_eq!(
        (found.0.iter().map(String::as_str).collect(), found.1),
        (ids.to_vec(), left)
    );
}

#[test]
fn codex_rules_expand_their_alternatives() {
    gives(
        "a.rules",
        CODEX,
        &["ask:git tag", "ask:git fetch", "allow:cargo test"],
        3,
    );
}

#[test]
fn codex_code_is_not_read_and_holds_back_the_allows_it_may_limit() {
    let text = "prefix_rule([\"git\"])\nif False:\n    prefix_rule([\"curl\"])\n";
    gives("a.rules", text, &[], 3);
}

#[test]
fn agentperm_rules_come_in_every_form() {
    let ids = [
        "ask:sed -i",
        "ask:sed --in-place",
        "never:sudo",
        "never:WebFetch(domain:example.com)",
        "allow:ls",
        "allow:Bash(pwd)",
        "allow:git log",
        "allow:git show",
    ];
    gives("policy.jsonc", AGENTPERM, &ids, 2);
}

#[test]
fn opencode_exceptions_are_left_behind() {
    let ids = [
        "never:rm",
        "ask:Edit(docs/**)",
        "never:Read(**/*.env)",
        "ask:WebFetch",
        "allow:make",
    ];
    gives("opencode.json", OPENCODE, &ids, 3);
    let overridden = r#"{"permission": {"bash": {"make *": "allow", "*": "deny"}}}"#;
    gives("opencode.json", overridden, &[], 2);
    let listed =
        r#"{"permissions": [{"action": "shell", "resource": "git tag *", "effect": "deny"}]}"#;
    gives("opencode.json", listed, &["never:git tag"], 0);
}

#[test]
fn agent_zap_specs_keep_their_kind() {
    let text = r#"{"user_never_rules": ["secrets/*", "cmd:helm delete", "!git push"],
        "user_command_rules": ["git tag"], "user_path_rules": ["Makefile"]}"#;
    let ids = [
        "never:path:secrets/**",
        "never:helm delete",
        "ask:git tag",
        "ask:path:Makefile",
    ];
    gives("config.json", text, &ids, 1);
}

#[test]
fn a_claude_restriction_may_widen_and_an_allow_may_not() {
    for (written, never, allow) in [
        ("Bash(npm test:*)", Some("npm test"), Some("npm test")),
        ("Bash(npm test *)", Some("npm test"), Some("npm test")),
        (
            "Bash(npm test)",
            Some("Bash(npm test)"),
            Some("Bash(npm test)"),
        ),
        ("Bash(./gradlew test:*)", Some("cmd:./gradlew test"), None),
        ("Bash(git diff*)", Some("cmd:git diff*"), Some("git diff")),
        ("Bash(git * main)", Some("Bash(git ** main)"), None),
        ("Bash(curl * | sh)", None, None),
        ("Bash", Some("Bash"), None),
        (
            "Read(//etc/**)",
            Some("Read(/etc/**)"),
            Some("Read(/etc/**)"),
        ),
        ("Read(./.env)", Some("Read(.env)"), None),
        ("Edit(src/**)", Some("Edit(src/**)"), None),
        (
            "WebFetch(domain:example.com)",
            Some("WebFetch(domain:example.com)"),
            None,
        ),
        ("mcp__db", Some("mcp__db__*"), Some("mcp__db__*")),
        ("Agent(Explore)", None, None),
    ] {
        for (list, tier, rule) in [("deny", "never", never), ("allow", "allow", allow)] {
            let text = format!(r#"{{"permissions": {{"{list}": ["{written}"]}}}}"#);
            let ids = Vec::from_iter(rule.map(|rule| format!("{tier}:{rule}")));
            let expected = (ids, usize::from(rule.is_none()));
            assert_eq!(
                carried("settings.json", &text, Owner::User),
                expected,
                "{text}"
            );
        }
    }
}

#[test]
fn an_allow_stays_behind_with_the_restriction_on_it() {
    let text = r#"{"permissions": {"allow": ["Bash(curl:*)", "Bash(ls:*)"], "deny": ["Bash(curl * | sh)"]}}"#;
    gives("settings.json", text, &["allow:ls"], 2);
}

#[test]
fn generated_codex_files_read_back_in_any_layout() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..300 {
        let mut expected = Vec::new();
        let mut text = String::new();
        for _ in 0..rng.usize(..4) {
            let word = format!("w{}#,]", rng.u8(..));
            let quote = rng.choice(["\"", "'", "\"\"\""]).unwrap();
            let (word_in_quotes, comma) = (
                format!("{quote}{word}{quote}"),
                rng.choice(["", ","]).unwrap(),
            );
            let tokens = [
                "pattern",
                "=",
                "[",
                "'run'",
                ",",
                &word_in_quotes,
                comma,
                "]",
                ",",
                "decision",
                "=",
                "'forbidden'",
                comma,
                ")",
            ];
            text += "prefix_rule(";
            for token in tokens {
                text += rng.choice(["", " ", "\r\n\t", " # \" ) '\n"]).unwrap();
                text += token;
            }
            text += rng.choice(["\n", "\r\n\r\n", " # (\n"]).unwrap();
            expected.push(format!("never:run {word}"));
        }
        assert_eq!(
            carried("a.rules", &text, Owner::User),
            (expected, 0),
            "{text}"
        );
    }
}

#[test]
fn damaged_files_give_rules_that_load_and_reports_that_are_safe_to_show() {
    let mut rng = Rng::with_seed(11);
    let pieces = [
        "", "\"", "(", ")", "[", "{", "}", "\\", "*", "é", "\u{1b}", "\\u001b", "\n", "!",
    ];
    for (name, whole) in [
        ("a.rules", CODEX),
        ("b.jsonc", AGENTPERM),
        ("c.json", OPENCODE),
    ] {
        for _ in 0..500 {
            let mut text: Vec<String> = whole.chars().map(String::from).collect();
            let at = rng.usize(..text.len());
            text[at] = rng.choice(pieces).unwrap().to_owned();
            let said = match entries(Path::new(name), &text.concat(), Owner::User, &context()) {
                Err(problem) => problem,
                Ok(entries) => {
                    let (rules, left) = carry(&entries, Owner::User, &context());
                    for rule in rules {
                        assert_eq!(
                            new_rule(rule.tier(), rule.text(), None, false, &context())
                                .unwrap()
                                .id(),
                            rule.id()
                        );
                    }
                    left.into_iter()
                        .map(|(written, why)| written + &why)
                        .collect()
                }
            };
            assert!(!said.contains(['\u{1b}', '\n']), "{said:?}");
        }
    }
}

fn context() -> Context {
    crate::tests::context(Path::new("/home/user"))
}
