//! Each project's tool cache.

use zapbox_test_support::Scratch;

use crate::common::{SEARCH, SECRET, write_home};

#[test]
fn a_projects_cache_lasts_and_is_closed_to_other_projects() {
    let scratch = Scratch::new();
    scratch
        .sh(&format!(
            "mkdir -p \"$HOME/.cache\" && echo {SECRET} >\"$HOME/.cache/kept\""
        ))
        .run()
        .succeeds();
    scratch
        .sh("cat \"$HOME/.cache/kept\"")
        .run()
        .prints(&format!("{SECRET}\n"));
    scratch
        .sh(SEARCH)
        .cwd(scratch.mkdir("../other"))
        .run()
        .succeeds()
        .prints("");
}

#[test]
fn what_a_session_plants_in_its_cache_does_not_lead_zapbox_outside() {
    let scratch = Scratch::new();
    write_home(&scratch, ".cargo/config.toml", "[net]\nretry = 7\n");
    write_home(&scratch, ".cargo/registry/index/own/config.json", "{}");
    scratch.mkdir(scratch.home().join(".cargo/registry/cache/own"));
    for plant in [
        r#"mv "$HOME/.cargo" "$HOME/.cargo.old" && ln -s "$OUTSIDE" "$HOME/.cargo""#,
        r#"touch Cargo.lock && ln -s "$OUTSIDE" "$HOME/.cargo/registry""#,
        r#"rm "$HOME/.cargo/config.toml" Cargo.lock && mkfifo "$HOME/.cargo/config.toml" Cargo.lock"#,
    ] {
        scratch.sh(plant).run().succeeds();
        scratch
            .sh("cat \"$HOME/.cargo/config.toml\"; ls -A \"$OUTSIDE\"")
            .run()
            .prints("[net]\nretry = 7\n");
    }
}
