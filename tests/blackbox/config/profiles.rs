//! The owner's own profiles.

use zapbox_test_support::Scratch;

use crate::common::{SEARCH, SECRET, agent, write_home};

#[test]
fn one_file_adds_an_agent() {
    let scratch = Scratch::new();
    let profile = "\u{feff}version = 1\r\nstate = ['~/.helper']\r\nkeys = ['HELPER_*']\r\nargs = ['--unconfined']\r\n";
    write_home(&scratch, ".config/zapbox/profiles/helper.toml", profile);
    agent(
        &scratch,
        "helper",
        r#"echo "$HELPER_TOKEN" >~/.helper/login && echo "$@""#,
    )
    .arg("task")
    .env("HELPER_TOKEN", SECRET)
    .run()
    .succeeds()
    .prints("--unconfined task\n");
    scratch.bare_sh(SEARCH).run().prints(&format!("{SECRET}\n"));
    scratch.sh(SEARCH).run().succeeds().prints("");
}

#[test]
fn a_faulty_profile_is_refused_with_its_file_and_line() {
    let scratch = Scratch::new();
    scratch
        .sh("true")
        .options(["--profile", "codx"])
        .run()
        .exits(125)
        .says("codex");
    for (profile, message) in [
        (
            "version = 1\n\nsecret = []",
            "mine.toml, line 3: unknown field `secret`",
        ),
        (
            "version = 1\nsecrets = ['keys']",
            "mine.toml, line 2: \"keys\" must start with",
        ),
        ("version = 1\nkeys = ['*']", "mine.toml, line 2"),
        (
            "# mine\nversion = 2\nlater = 1",
            "mine.toml, line 2: this zapbox reads only",
        ),
        ("", "`version = 1`"),
        ("version = 1\nstate = ['~/.ssh']", "cannot be writable"),
    ] {
        write_home(&scratch, ".config/zapbox/profiles/mine.toml", profile);
        scratch
            .sh("true")
            .options(["--profile", "mine"])
            .run()
            .exits(125)
            .says(message);
    }
}
