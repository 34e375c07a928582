//! `zapbox cache`, and the caches that the last release made.

use std::fs;

use zapbox_test_support::Scratch;

use super::unasked;
use crate::common::write_home;

#[test]
fn clean_frees_only_caches_and_only_where_no_session_runs() {
    let scratch = Scratch::new();
    let owners = write_home(&scratch, ".npm/_cacache/a", "");
    unasked(
        &scratch,
        "mkdir -p ~/.cache/a ~/go/pkg/mod/a ~/.tool; head -c 2000000 /dev/urandom >~/.cache/a/big
        touch ~/go/pkg/mod/a/b ~/.tool/data; chmod -R a-w ~/go/pkg/mod; ln -s \"$REAL/.npm\" ~/.npm",
    );
    let listed = scratch.json(&["cache", "list"]);
    assert_eq!(listed[0]["project"], scratch.project().to_str().unwrap());
    assert!(
        listed[0]["cache_bytes"].as_u64() >= Some(2_000_000)
            && listed[0]["other_bytes"].as_u64() < Some(1_000_000)
    );

    scratch.bare(["mkfifo", "fifo"]).run().succeeds();
    let mut running = scratch.sh("echo ready; read line <fifo").spawn();
    running.first_line();
    scratch
        .zapbox(["cache", "clean"])
        .run()
        .says("where a session runs");
    scratch.bare_sh("echo >fifo").run().succeeds();
    running.finish().succeeds();
    unasked(&scratch, "test -e ~/.cache/a/big");

    scratch
        .zapbox(["cache", "clean"])
        .run()
        .succeeds()
        .says("freed 2.0 MB");
    unasked(
        &scratch,
        "test ! -e ~/.cache/a; test ! -e ~/go/pkg/mod; test -e ~/.tool/data",
    );
    assert!(owners.exists());
}

#[test]
fn the_caches_of_the_last_release_carry_over() {
    let scratch = Scratch::new();
    unasked(&scratch, "true");
    let mut caches = fs::read_dir(scratch.home().join(".cache/zapbox/projects")).unwrap();
    let cache = caches
        .find_map(|it| Some(it.unwrap().path()).filter(|it| it.is_dir()))
        .unwrap();
    fs::remove_dir_all(scratch.home().join(".local/share/zapbox")).unwrap();
    for file in ["xdg/tool/a", "pip/b", "npm/_cacache/c", "uv-python/d"] {
        scratch.write(cache.join(file), "kept\n");
    }
    let read = format!(
        "cat ~/.cache/tool/a ~/.cache/pip/b ~/.npm/_cacache/c {}/uv-python/d",
        cache.display()
    );
    unasked(&scratch, &read).prints(&"kept\n".repeat(4));
}
