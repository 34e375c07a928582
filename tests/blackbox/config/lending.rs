//! The settings that say where a key or an upload may go, which only the owner may set.

use zapbox_test_support::Scratch;

const SETTINGS: &str = "login = \"inside\"\n[network]\nregistries = [\"packages.example.com\"]\n\
    [lend]\nONE = \"a.example.com\"\n\"two.key\" = [\"b.example.com\", \"c.example.com:8443\"]\n";

#[test]
fn only_the_owners_file_sets_them() {
    let scratch = Scratch::new();
    let get = |key| scratch.zapbox(["config", "get", key]).run();
    scratch.write(".zapbox.toml", SETTINGS);
    scratch.zapbox(["trust", "--yes"]).run();
    get("login").prints("lent\n").says("only your own file");
    get("lend").prints("");
    get("network.registries").prints("");

    scratch.configure(SETTINGS);
    for _ in 0..2 {
        get("login").prints("inside\n");
        get("lend").prints(SETTINGS.split_once("[lend]\n").unwrap().1);
        get("network.registries").prints("packages.example.com\n");
        // What is shown reads back as the same.
        scratch.configure(&scratch.zapbox(["config", "show"]).run().stdout);
    }
}

#[test]
fn a_key_is_lent_only_to_a_host_that_is_named_in_full() {
    let scratch = Scratch::new();
    let run = |loan: &str| {
        let session = scratch.sh("touch ran").env("KEY", "dummy-value-of-a-key");
        session.options(["--lend", loan]).run()
    };
    run("KEY").exits(125).says("NAME=HOST");
    for (name, host, advice) in [
        ("KEY", "*.example.com", "wildcard"),
        ("KEY", "https://example.com/v1", "only the host"),
        ("KEY", "", "not a host"),
        ("$KEY", "example.com", "only the name"),
    ] {
        scratch.configure("");
        run(&format!("{name}={host}")).exits(125).says(advice);
        scratch.configure(format!("[lend]\n'{name}' = '{host}'\n"));
        let session = scratch.sh("touch ran").run();
        session.exits(125).says("line 2").says(advice);
    }
    assert!(!scratch.exists("ran"));
    scratch.configure("");
    run("KEY=example.com:8443").succeeds();
    assert!(scratch.exists("ran"));
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let scratch = Scratch::new();
    for (text, meant) in [
        ("[lends]\nKEY = 'example.com'", "`lend`"),
        ("[network]\nregistry = []", "`network.registries`"),
        ("lend = ['KEY=example.com']", "write [lend]"),
    ] {
        scratch.configure(text);
        scratch.zapbox(["config", "show"]).run().fails().says(meant);
    }
}

#[test]
fn config_set_changes_one_entry_of_a_table() {
    let scratch = Scratch::new();
    let set = |words: &[&str]| scratch.zapbox(["config", "set"]).args(words).run();
    let get = |key| scratch.zapbox(["config", "get", key]).run();
    set(&["lend.ONE", "old.example.com"]).succeeds();
    set(&["lend.ONE", "a.example.com"]).succeeds();
    set(&["lend.two.key", "b.example.com", "c.example.com:8443"]).succeeds();
    set(&["prices.big-1.5", "{ input = 2 }"]).succeeds();
    set(&["lend.ONE", "*.example.com"]).fails().says("wildcard");
    set(&["lend", "ONE=example.com"]).fails().says("lend.NAME");
    let by_project = set(&["--project", "lend.ONE", "example.com"]);
    by_project.fails().says("a project cannot");
    get("lend").prints(SETTINGS.split_once("[lend]\n").unwrap().1);
    get("prices").prints("\"big-1.5\" = { input = 2 }\n");
}
