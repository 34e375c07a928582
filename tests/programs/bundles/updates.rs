//! Which bundles are let in, by `add`, `update` and `serve`.

use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, Telegram};

use super::{World, version};

#[test]
fn a_bad_update_keeps_the_last_good_bundle_and_the_owner_is_told() {
    let world = World::new();
    world.add(&["--core"]).succeeds();
    let refused = |cause: &str| {
        world.bundle(&["update"]).run().exits(1).says(cause);
        world.add(&["--core"]).exits(1).says(cause);
        assert_eq!(world.listed()[0]["version"], 2);
        world.check("shipit wipe").exits(2).says(cause);
    };
    world.scratch.write(world.file("rules.toml"), "version = 3");
    refused("changed after it was signed");
    world.publish_as("stranger.key", "version = 3");
    refused("another key");
    world
        .scratch
        .write(world.file("rules.toml.minisig"), "<html>");
    refused("not a minisign signature");
    std::fs::remove_file(world.file("rules.toml.minisig")).unwrap();
    refused(".minisig signature beside it cannot be read");
    for (text, cause) in [
        ("version = 1".into(), "older"),
        ("version = 2".into(), "other content under the same version"),
        ("version = 3\ntitle = 'Other'".into(), "another title"),
        (version(3).replace("manage.py release", "cargo"), "ordinary"),
        (version(3).replace("touch applied/a", "ls"), "its example"),
        (version(3).replace("\"never\"", "\"allow\""), "`allow`"),
        (version(3) + &"#".repeat(256 << 10), "larger than 256 KiB"),
    ] {
        world.publish(&text);
        refused(cause);
    }
    world
        .sh("true")
        .run()
        .succeeds()
        .says("team was not updated");

    world.publish(&version(2));
    world
        .bundle(&["update"])
        .run()
        .succeeds()
        .says("up to date");
    world.publish("version = 3");
    world
        .bundle(&["update", "team"])
        .run()
        .succeeds()
        .says("version 3");
    world
        .check("shipit wipe")
        .exits(0)
        .never_says("not updated");
}

#[test]
fn a_key_is_its_text_or_its_file_and_stays_as_it_was_added() {
    let world = World::new();
    let scratch = &world.scratch;
    let add = |name, key: &str| {
        world
            .bundle(&["add", name, "rules.toml", "--key", key])
            .run()
    };
    let secret = scratch.read(world.file("author.key"));
    let secret = secret.lines().last().unwrap();
    add("team", "stranger.pub").exits(1).says("another key");
    add("team", "author.key")
        .exits(1)
        .says("no minisign public key");
    add("team", secret).exits(1).never_says(secret);
    add("../team", "author.pub").exits(1).says("a name has");
    assert_eq!(world.listed(), json!([]));

    let public = scratch.read(world.file("author.pub"));
    add("team", public.lines().last().unwrap()).succeeds();
    world.publish_as("stranger.key", &version(3));
    add("team", "stranger.pub")
        .exits(1)
        .says("bundle remove team");
    assert_eq!(world.listed()[0]["version"], 2);
}

#[test]
fn files_saved_on_windows_read_like_clean_ones_or_name_the_cause() {
    let world = World::new();
    let resave = |name| {
        let text = world.scratch.read(world.file(name)).replace('\n', "\r\n");
        world
            .scratch
            .write(world.file(name), format!("\u{feff}{text}"));
    };
    resave("rules.toml");
    world.bundle(&["check", "rules.toml"]).run().succeeds();
    world.add(&["--core"]).exits(1).says("CRLF");
    world.publish(&world.scratch.read(world.file("rules.toml")));
    resave("rules.toml.minisig");
    resave("author.pub");
    world.add(&["--core"]).succeeds();
    world.check("shipit wipe").exits(2);
}

#[test]
fn check_lists_every_failure_and_runs_no_example() {
    let world = World::new();
    let text = version(1)
        .replace("touch applied/a", "touch made")
        .replace("manage.py release", "ls");
    world.scratch.write(world.file("draft.toml"), text);
    let outcome = world.bundle(&["check", "draft.toml"]).run();
    outcome
        .exits(1)
        .shows("its example: touch made")
        .shows("ordinary command: ls");
    assert!(!world.file("made").exists());
    world.bundle(&["check", "rules.toml"]).run().succeeds();
}

fn age(world: &World, name: &str, hours: u64) {
    let path = world.stored().with_file_name(format!("{name}.json"));
    let mut record: Value = serde_json::from_str(&world.scratch.read(&path)).unwrap();
    record["checked"] = json!(record["checked"].as_u64().unwrap() - hours * 3600);
    world.scratch.write(path, record.to_string());
}

#[test]
fn serve_updates_what_is_a_day_old_with_no_chat_linked() {
    let world = World::new();
    world.add(&["--core"]).succeeds();
    let fresh = world.bundle(&["add", "fresh", "rules.toml", "--key", "author.pub"]);
    fresh.run().succeeds();
    age(&world, "fresh", 23);
    age(&world, "team", 24);
    world.publish(&version(3));
    let mut serve = world.scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("team is now at version 3");
    let listed = world.listed();
    assert_eq!([&listed[0]["version"], &listed[1]["version"]], [2, 3]);
}

#[test]
fn serve_tells_the_chat_of_a_bad_update() {
    let world = World::new();
    world.add(&["--core"]).succeeds();
    let telegram = Telegram::linked(&world.scratch, ChatKind::Private);
    telegram.kill_serve();
    world.publish(&version(1));
    age(&world, "team", 24);
    let _serve = world.scratch.zapbox(["serve"]).spawn();
    telegram.wait_for_text("its version 1 is older than 2");
    assert_eq!(world.listed()[0]["version"], 2);
}
