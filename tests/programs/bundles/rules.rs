//! Where a bundle's rules hold.

use serde_json::{Value, json};
use zapbox_test_support::{Answer, Scratch};

use super::{APPLIED, RELEASE, World, version};

#[test]
fn a_core_bundle_asks_and_denies_at_the_exec_gate_and_in_shims() {
    for scratch in [Scratch::new(), Scratch::shim_only()] {
        let world = World::within(scratch);
        world.add(&["--core"]).succeeds();
        for (script, answer, asks, runs) in [
            ("shipit status", Answer::Deny, &[][..], "status\n"),
            ("shipit release", Answer::Deny, &[RELEASE], ""),
            ("shipit release", Answer::Approve, &[RELEASE], "release\n"),
            ("shipit wipe", Answer::Approve, &[], ""),
        ] {
            world.sh(script).answering(answer).asks(asks);
            assert_eq!(world.take_runs(), runs, "{script}");
        }
        let approving = |rule| {
            world
                .sh("shipit release")
                .options(["--approve", rule])
                .run()
        };
        approving("never:bundle:team/wipe").exits(125);
        approving(RELEASE).succeeds();
        assert_eq!(world.take_runs(), "release\n");
    }
}

#[test]
fn the_file_broker_holds_any_program_to_a_core_bundle() {
    let world = World::new();
    let scratch = &world.scratch;
    world.add(&["--core"]).succeeds();
    scratch.write("applied/1.sql", "old\n");
    scratch.write("payroll.csv", "salaries");
    let edit = "echo new > draft.sql; echo new > applied/1.sql";
    world.sh(edit).answering(Answer::Deny).asks(&[APPLIED]);
    assert_eq!(
        scratch.read("draft.sql") + &scratch.read("applied/1.sql"),
        "new\nold\n"
    );
    world.sh(edit).answering(Answer::Approve).asks(&[APPLIED]);
    assert_eq!(scratch.read("applied/1.sql"), "new\n");
    world
        .sh("cat draft.sql payroll.csv")
        .run()
        .fails()
        .prints("new\n");
}

#[test]
fn check_floor_and_the_hook_know_a_core_bundle_until_it_is_removed() {
    let world = World::new();
    let scratch = &world.scratch;
    let hook = |line: &str| {
        let call = json!({"hook_event_name": "PreToolUse", "cwd": scratch.project(),
            "tool_name": "Bash", "tool_input": {"command": line}});
        let args = ["hook", "run", "claude"];
        let inside = scratch.session([scratch.binary()]).args(args);
        [scratch.zapbox(args), inside]
            .map(|it| it.stdin(call.to_string()).run().stdout.contains("\"deny\""))
    };
    world.add(&["--core"]).succeeds();
    world
        .check("npx shipit release")
        .exits(1)
        .shows("The bundle team says");
    world.check("shipit wipe").exits(2);
    world.check("shipit status").exits(0);
    // SQLite excuses only what the built-in rule about databases would ask.
    scratch.write("site/settings.py", "ENGINE = 'sqlite3'");
    world.check("python manage.py flush").exits(0);
    world.check("python manage.py release").exits(1);
    scratch.zapbox(["floor"]).run().shows(RELEASE);
    assert_eq!(
        [hook("shipit wipe"), hook("shipit status")],
        [[true; 2], [false; 2]]
    );

    world.bundle(&["remove", "team"]).run().succeeds();
    world.check("shipit wipe").exits(0);
    world
        .bundle(&["remove", "team"])
        .run()
        .exits(1)
        .says("no bundle is called");
}

#[test]
fn without_core_a_bundle_only_observes() {
    let world = World::new();
    world.add(&[]).succeeds().says("only observes");
    world.scratch.write("payroll.csv", "salaries");
    let script = "shipit release; shipit wipe; mkdir applied; touch applied/a; cat payroll.csv";
    let outcome = world.sh(script).answering(Answer::Deny);
    outcome.succeeds().asks(&[]).prints("salaries");
    outcome
        .says(&format!("observed {RELEASE}: 1"))
        .says(&format!("observed {APPLIED}"));
    assert_eq!(world.take_runs(), "release\nwipe\n");
    assert!(world.scratch.exists("applied/a"));
    world.check("shipit wipe").exits(0);
}

#[test]
fn being_observed_excuses_nothing() {
    let world = World::new();
    let scratch = &world.scratch;
    let note = scratch.write(scratch.home().join("diary/note.txt"), "dear diary");
    world.publish(
        "version = 1
        [[rule]]
        id = 'a'
        reason = 'A.'
        matches.runs = ['nice']
        example = 'nice ls'
        [[rule]]
        id = 'b'
        reason = 'B.'
        matches = { access = ['read'], place.glob = '~/diary' }
        example = 'cat ~/diary/a'",
    );
    world.add(&[]).succeeds();
    let asking = world.sh("nice shipit status").options(["--probe", "yes"]);
    asking
        .answering(Answer::Deny)
        .asks(&["posture:probe"])
        .says("observed floor:bundle:team/a");
    assert_eq!(world.take_runs(), "");
    let reading = scratch.session(["cat"]).arg(note);
    reading
        .answering(Answer::Deny)
        .asks(&["floor:read"])
        .prints("");
}

#[test]
fn no_session_or_project_changes_a_bundle() {
    let world = World::new();
    let scratch = &world.scratch;
    world.add(&["--core"]).succeeds();
    world.publish(&version(3));
    let before = scratch.read(world.stored());
    for words in [
        "remove team",
        "update team",
        "add other rules.toml --key a.pub",
    ] {
        let session = scratch.session([scratch.binary()]).arg("bundle");
        session
            .args(words.split(' '))
            .run()
            .exits(1)
            .says("a session cannot");
    }
    // A verdict that left the bundle out would be wrong.
    let checking = scratch.session([scratch.binary()]).args(["check", "ls"]);
    checking.run().exits(125).says("closed to sessions");
    for script in [
        "rm \"$1\"",
        "echo > \"$1\"",
        "echo > \"${1%/*}/other.json\"",
    ] {
        scratch
            .session(["sh", "-c", script, "sh"])
            .arg(world.stored())
            .run()
            .fails();
    }
    scratch.write(".zapbox.toml", "[rules]\nallow = ['shipit']");
    scratch.zapbox(["trust", "--yes"]).run().succeeds();
    world.check("shipit release").exits(1);
    assert_eq!(scratch.read(world.stored()), before);
    assert_eq!(world.listed().as_array().unwrap().len(), 1);
}

#[test]
fn a_damaged_core_bundle_stops_sessions_and_one_that_observes_is_named() {
    let world = World::new();
    let scratch = &world.scratch;
    let edit = || {
        scratch
            .read(world.stored())
            .replace("shipit wipe", "shipit wipf")
    };
    world.add(&[]).succeeds();
    scratch.write(world.stored(), edit());
    world
        .sh("shipit status")
        .run()
        .succeeds()
        .says("team is damaged");
    assert_eq!(world.take_runs(), "status\n");

    world.add(&["--core"]).succeeds();
    for damaged in [edit(), String::new()] {
        scratch.write(world.stored(), damaged);
        world
            .sh("shipit wipe")
            .run()
            .exits(125)
            .says("team is damaged");
        world.check("ls").exits(125);
        world.bundle(&["list"]).run().exits(1).shows("damaged");
        world.bundle(&["update"]).run().exits(1).says("damaged");
        scratch
            .zapbox(["doctor"])
            .run()
            .exits(1)
            .shows("team is damaged");
    }
    assert_eq!(world.take_runs(), "");
    world.bundle(&["remove", "team"]).run().succeeds();
    world.sh("true").run().succeeds();
}

#[test]
fn a_rescan_applies_bundles_to_past_sessions_and_draws_a_bar_only_on_a_terminal() {
    let world = World::new();
    let scratch = &world.scratch;
    world.sh("shipit status; shipit release").run().succeeds();
    let changes = || {
        let outcome = scratch.zapbox(["log", "rescan", "--json"]).run();
        assert_eq!(outcome.succeeds().stderr, "");
        let all: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let all = all["changes"].as_array().unwrap().iter();
        let shipit = all.filter(|it| it["action"] == "shipit release");
        Value::from_iter(shipit.map(|it| json!([it["now"], it["rule"], it["observed"]])))
    };
    assert_eq!(changes(), json!([]));
    world.add(&[]).succeeds();
    assert_eq!(changes(), json!([["ask", RELEASE, true]]));
    world.add(&["--core"]).succeeds();
    assert_eq!(changes(), json!([["ask", RELEASE, null]]));

    let mut tty = scratch.zapbox(["log", "rescan"]).env("TERM", "xterm").tty();
    assert_eq!(tty.finish(), 0);
    assert!(String::from_utf8_lossy(&tty.transcript()).contains("judging ["));
    assert!(tty.text().contains(RELEASE) && !tty.text().contains("judging ["));
}
