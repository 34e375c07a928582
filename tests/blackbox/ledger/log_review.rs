//! `zapbox log report` gives advice that works, and `zapbox log rescan` reports only real changes.

use serde_json::{Value, json};
use zapbox_test_support::{Answer, Scratch};

use crate::common::COMMIT;

fn review(scratch: &Scratch, command: &str) -> Value {
    serde_json::from_str(
        &scratch
            .zapbox(["log", command, "--json"])
            .run()
            .succeeds()
            .stdout,
    )
    .unwrap()
}

/// Each as `WAS NOW RULE: ACTION`.
fn changes(scratch: &Scratch) -> Vec<String> {
    let describe = |change: &Value| {
        let [was, now, rule, action] =
            ["was", "now", "rule", "action"].map(|it| change[it].as_str().unwrap());
        format!("{was} {now} {rule}: {action}")
    };
    review(scratch, "rescan")["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn the_report_counts_and_its_advice_quiets_each_rule() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = ['git tag']\nnever = ['git gc']");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{port}'");
    scratch
        .sh(&format!("{COMMIT}; {COMMIT}"))
        .answering(Answer::Approve)
        .succeeds();
    scratch
        .sh(&format!("echo >a; echo >b; git gc; git tag v1; {connect}"))
        .run()
        .fails();
    scratch
        .sh("/bin/mkdir -p .")
        .options(["--probe", "yes"])
        .answering(Answer::Deny)
        .fails();

    let report = review(&scratch, "report");
    for (field, count) in [
        ("sessions", 3),
        ("asked", 3),
        ("refused", 3),
        ("files_changed", 2),
    ] {
        assert_eq!(report[field], count, "{field} in {report}");
    }
    assert_eq!(report["answers"], json!({"approved": 2, "denied": 1}));
    assert_eq!(
        report["refusing_rules"],
        json!([{"rule": "never:git gc", "refused": 1}])
    );
    assert_eq!(report["hosts"][0]["refused"], 1);
    let rules = report["asking_rules"].as_array().unwrap();
    let scripts = [
        ("floor:git-commit", COMMIT),
        ("ask:git tag", "git tag v1"),
        ("floor:network", &connect),
        ("posture:probe", "/bin/mkdir -p ."),
    ];
    assert_eq!(rules.len(), scripts.len(), "{report}");
    let text = scratch.zapbox(["log", "report"]).run();
    for (rule, (id, script)) in rules.iter().zip(scripts) {
        assert_eq!(rule["rule"], id);
        let advice = rule["quiet"].as_str().unwrap();
        text.shows(advice);
        let flags = advice.strip_prefix("zapbox").unwrap();
        let typed = format!("\"$0\" {flags} --fail-on-deny sh -c \"$1\"");
        let binary = scratch.binary();
        scratch
            .bare(["sh", "-c", &typed, binary.to_str().unwrap(), script])
            .run()
            .succeeds();
    }
    assert_eq!(review(&scratch, "report")["hosts"][0]["allowed"], 1);
}

#[test]
fn rescan_lists_what_a_rule_that_came_or_went_would_change_and_runs_nothing() {
    let scratch = Scratch::new();
    scratch
        .configure("[rules]\nask = ['git branch']\nnever = [{ rule = 'git tag', observe = true }]");
    scratch
        .sh("git branch b; git tag v1; /bin/mkdir made; /bin/rmdir made; /bin/mkdir made")
        .run()
        .succeeds();
    std::fs::remove_dir(scratch.path("made")).unwrap();
    assert_eq!(changes(&scratch), [""; 0]);

    scratch.configure("[rules]\nnever = ['git tag']");
    scratch.write(".zapbox.toml", "[rules]\nask = ['mkdir']");
    let expected = [
        "ask allow ask:git branch: git branch b",
        "allow deny never:git tag: git tag v1",
        "allow ask ask:mkdir: /bin/mkdir made",
    ];
    assert_eq!(changes(&scratch), expected);
    let elsewhere = scratch
        .zapbox(["log", "rescan"])
        .cwd(scratch.outside())
        .run();
    elsewhere
        .succeeds()
        .shows("2 times")
        .shows("4 would get another verdict");
    assert!(!scratch.exists("made"));

    scratch.write(".zapbox.toml", "[rules");
    scratch
        .zapbox(["log", "rescan"])
        .run()
        .exits(1)
        .says(".zapbox.toml")
        .shows("not judged");
}

#[test]
fn scratch_posture_allowances_and_hashes_are_no_change() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = ['git tag']");
    let script = format!(
        "{COMMIT} && git tag v1 && mkdir $TMPDIR/a && rm -rf $TMPDIR/a && touch {}/a",
        scratch.outside().display()
    );
    let flags = [
        "--approve",
        "floor:git-commit",
        "--approve",
        "ask:git tag",
        "--allow-write",
    ];
    scratch
        .sh(&script)
        .options([scratch.outside()])
        .options(flags)
        .run()
        .succeeds();
    scratch
        .sh("mkdir b")
        .options(["--probe", "yes"])
        .answering(Answer::Approve)
        .succeeds();
    scratch.sh(COMMIT).run().fails();
    let before = review(&scratch, "rescan");
    assert_eq!(
        (&before["changes"], &before["hashed"]),
        (&json!([]), &json!(0))
    );
    assert!(before["judged"].as_u64().unwrap() >= 7, "{before}");

    scratch.configure("[rules]\nask = ['git tag']\n[ledger]\ncommands = 'hash'");
    scratch.sh("/bin/true hidden").run().succeeds();
    let after = review(&scratch, "rescan");
    assert_eq!(
        (&after["judged"], &after["hashed"]),
        (&before["judged"], &json!(1))
    );
    scratch
        .zapbox(["log", "rescan"])
        .run()
        .shows("1 command not judged: kept only as a hash");
    scratch
        .zapbox(["log", "--json"])
        .run()
        .shows("action_hash")
        .never_says("hidden");
}
