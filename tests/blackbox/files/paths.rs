//! Path rules hold for any program, by any name that leads to the file.

use std::fs;

use zapbox_test_support::{Answer, Scratch};

const PUBLISHED: &[&str] = &["floor:published"];

fn site() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("site/published/index.html", "old");
    scratch.write("draft", "new");
    scratch
}

/// Each script asks once and changes nothing when denied, and does its work when approved.
#[test]
fn every_way_to_change_a_published_file_asks_once() {
    for script in [
        "printf new > site/published/index.html",
        "cp draft site/published/index.html",
        "sed -i s/old/new/ site/published/index.html",
        "mv draft site/published/index.html",
        "ln -s site/published/index.html link && printf new > link",
        "ln -s site/published folder && printf new > folder/index.html",
        "ln site/published/index.html hard && printf new > hard",
        "cd site/published && printf new > /proc/self/cwd/index.html",
        "exec 3< site/published/index.html && printf new > /dev/fd/3",
        "cp /bin/mv rename && ./rename site moved && printf new > moved/published/index.html && ./rename moved site",
    ] {
        let scratch = site();
        scratch
            .sh(script)
            .answering(Answer::Deny)
            .fails()
            .asks(PUBLISHED);
        assert_eq!(scratch.read("site/published/index.html"), "old", "{script}");
        scratch.bare_sh("rm -f link folder").run().succeeds();
        scratch
            .sh(script)
            .answering(Answer::Approve)
            .succeeds()
            .asks(PUBLISHED);
        assert_eq!(scratch.read("site/published/index.html"), "new", "{script}");
    }
}

#[test]
fn reading_and_working_beside_it_ask_nothing() {
    let scratch = site();
    let script = "cp site/published/index.html copy; mkdir -p site/published site/published2 node_modules/x/published
                  touch site/published2/a node_modules/x/published/a";
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert!(scratch.exists("site/published2/a") && scratch.exists("node_modules/x/published/a"));
}

#[test]
fn links_made_before_the_session_are_guarded_too() {
    let scratch = site();
    fs::hard_link(
        scratch.path("site/published/index.html"),
        scratch.path("hard"),
    )
    .unwrap();
    scratch.write("next/a", "old");
    scratch.symlink("next", "staging");
    let outcome = scratch
        .sh("printf new > hard; printf new > staging/a")
        .answering(Answer::Deny);
    outcome.asks(&["floor:published", "floor:staging"]);
    assert_eq!(
        [scratch.read("hard"), scratch.read("next/a")],
        ["old", "old"]
    );
}

#[test]
fn five_hundred_files_are_one_question_whatever_the_answer() {
    let scratch = site();
    let script = "for i in $(seq 500); do (echo $i > site/published/$i) & [ $((i % 10)) = 0 ] && wait; done; wait";
    let count = || {
        fs::read_dir(scratch.path("site/published"))
            .unwrap()
            .count()
    };
    scratch.sh(script).answering(Answer::Deny).asks(PUBLISHED);
    assert_eq!(count(), 1);
    scratch
        .sh(script)
        .answering(Answer::Approve)
        .asks(PUBLISHED);
    assert_eq!(count(), 501);
}

#[test]
fn the_next_command_is_a_new_question() {
    let scratch = site();
    let outcome = scratch
        .sh("setsid -w touch site/published/a; setsid -w touch site/published/b")
        .answering(Answer::Approve);
    outcome.succeeds().asks(&["floor:published"; 2]);
}

#[test]
fn the_probe_names_the_real_target_and_a_repointed_link_gains_nothing() {
    let scratch = site();
    scratch.write("other", "kept");
    scratch.symlink("site/published/index.html", "link");
    let mut session = scratch.sh("printf new > link").patient().spawn();
    let probe = session.probe();
    assert!(
        probe.action.starts_with("write /")
            && probe
                .action
                .contains("app/site/published/index.html, by: sh -c"),
        "{probe:?}"
    );
    fs::remove_file(scratch.path("link")).unwrap();
    scratch.symlink("other", "link");
    scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(
        [
            scratch.read("site/published/index.html"),
            scratch.read("other")
        ],
        ["new", "kept"]
    );
}

#[test]
fn the_users_path_rules_hold_in_both_tiers() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = [\"path:docs/**\"]\nnever = [\"path:vault/**\"]");
    scratch.write("docs/a", "old");
    scratch.write("deep/vault/a", "old");
    scratch.bare(["cp", "/bin/mv", "rename"]).run().succeeds();
    let script = "printf new > deep/vault/a; chmod 600 deep/vault/a; ./rename deep up; ln deep/vault/a b; printf new > docs/a; touch free";
    scratch
        .sh(script)
        .answering(Answer::Approve)
        .asks(&["ask:path:docs/**"])
        .says("refused (never:path:vault/**)");
    assert_eq!(
        [scratch.read("deep/vault/a"), scratch.read("docs/a")],
        ["old", "new"]
    );
    assert!(scratch.exists("free") && !scratch.exists("b"));
}

#[test]
fn an_approved_commit_covers_its_hooks_stash_and_reset() {
    let scratch = site();
    scratch.git(["add", "."]);
    scratch.git(["commit", "-m", "first"]);
    scratch.write("site/published/index.html", "unstaged");
    scratch.script(
        ".git/hooks/pre-commit",
        "#!/bin/sh -e\ngit stash -q; git reset -q --hard; git stash pop -q\n",
    );
    scratch
        .sh("git commit --allow-empty -m second")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:git-commit"]);
    assert_eq!(
        (
            scratch.commits(),
            scratch.read("site/published/index.html").as_str()
        ),
        (2, "unstaged")
    );
}

#[test]
fn a_session_ends_with_what_was_refused_and_the_flag_for_it() {
    let scratch = Scratch::new();
    let (outside, key) = (scratch.outside(), scratch.ssh_key());
    let script = format!(
        "touch {}/new; chmod 666 {}; true",
        outside.display(),
        key.display()
    );
    let outcome = scratch.sh(&script).run();
    outcome.succeeds().says(&format!(
        "--allow-write {} would allow it",
        outside.display()
    ));
    outcome.says(&format!(
        "refused to chmod {}, outside the boundary; no flag allows it",
        key.display()
    ));
    let denied = scratch.zapbox(["log", "--verdict", "deny", "--json"]).run();
    assert_eq!(denied.stdout.matches("never:outside-write").count(), 2);
    scratch
        .sh(&script)
        .options(["--fail-on-deny"])
        .run()
        .exits(126);

    let allowed = scratch
        .sh(&format!("touch {}/new", outside.display()))
        .options(["--allow-write".as_ref(), outside.as_os_str()]);
    allowed.run().succeeds().never_says("refused");
    assert!(outside.join("new").exists());
}

#[test]
fn the_rules_on_commands_know_what_a_session_may_change_in_tmp() {
    let scratch = Scratch::new();
    let others = tempfile::tempdir_in("/tmp").unwrap();
    zapbox_test_support::hand_over(others.path());
    let (others, own) = (
        others.path().display(),
        format!("{}-own", others.path().display()),
    );
    scratch
        .sh(&format!("echo a > a && mv a {own} && rm {own}"))
        .run()
        .succeeds();
    let outcome = scratch
        .sh(&format!("rm -rf {others}"))
        .answering(Answer::Approve);
    outcome.exits(126).asks(&[]).says("never:outside-write");
    assert!(scratch.exists(others.to_string()));
}
