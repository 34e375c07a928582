//! A protection that this machine cannot give is announced, or stops the session.

use zapbox_test_support::{Answer, Fixture, Scratch};

use crate::common::{
    ABSTRACT_SOCKETS, COMMIT, COMMIT_RULE, NAMED_SOCKETS, SIGNALS, TRUNCATE, abis, real_git,
};

#[test]
fn without_a_listener_each_older_abi_names_its_gaps_in_one_line_even_when_quiet() {
    let scratch = Scratch::new();
    for abi in abis(&scratch) {
        let outcome = scratch
            .bare([scratch.fixture(Fixture::TakeListener)])
            .arg(scratch.binary())
            .args(["run", "--quiet", "true"])
            .landlock_abi(abi)
            .run();
        for protection in [TRUNCATE, SIGNALS, ABSTRACT_SOCKETS, NAMED_SOCKETS] {
            protection.is_promised(abi, outcome.succeeds());
        }
        assert_eq!(outcome.stderr.trim_end(), outcome.announcement());
    }
}

#[test]
fn require_full_starts_only_with_every_protection() {
    let scratch = Scratch::new();
    for abi in abis(&scratch) {
        let mark = format!("ran-{abi}");
        let session = scratch
            .session(["touch", &mark])
            .options(["--require-full"])
            .landlock_abi(abi);
        session
            .clone()
            .options(["--files", "direct"])
            .run()
            .exits(125)
            .says("--files direct");
        assert!(!scratch.exists(&mark));
        // The brokers make up for all that an older Landlock lacks.
        assert_eq!(session.run().succeeds().stderr, "");
        assert!(scratch.exists(mark));
    }
}

#[test]
fn without_landlock_only_no_sandbox_runs() {
    let scratch = Scratch::new();
    for abi in [0, 1] {
        let mark = scratch.outside().join(format!("ran-{abi}"));
        let touch = scratch.session(["touch"]).arg(&mark).landlock_abi(abi);
        touch
            .clone()
            .run()
            .exits(125)
            .says("Landlock")
            .says("--no-sandbox");
        touch
            .clone()
            .options(["--no-sandbox", "--require-full"])
            .run()
            .exits(125);
        assert!(!mark.exists());
        touch
            .options(["--no-sandbox", "--quiet"])
            .run()
            .succeeds()
            .says("--no-sandbox");
        assert!(mark.exists());
    }
}

#[test]
fn no_sandbox_still_asks() {
    let scratch = Scratch::new();
    let commit = scratch.sh(COMMIT).options(["--no-sandbox"]).landlock_abi(0);
    commit
        .clone()
        .answering(Answer::Deny)
        .exits(126)
        .asks(&[COMMIT_RULE]);
    commit
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[COMMIT_RULE]);
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_cap_that_is_no_number_is_refused() {
    let scratch = Scratch::new();
    scratch
        .session(["true"])
        .env("ZAPBOX_LANDLOCK_ABI", "two")
        .run()
        .exits(125)
        .says("ZAPBOX_LANDLOCK_ABI");
}

#[test]
fn with_the_listener_taken_landlock_and_the_shim_remain() {
    let scratch = Scratch::new();
    let zapbox = scratch
        .bare([scratch.fixture(Fixture::TakeListener)])
        .arg(scratch.binary());
    let sh = |script: &str| zapbox.clone().args(["run", "--", "sh", "-c", script]);

    sh("touch ran")
        .options(["--require-full"])
        .run()
        .exits(125)
        .says("exec gate");
    assert!(!scratch.exists("ran"));

    let outcome = sh(&format!("touch ran $OUTSIDE/new; {COMMIT}")).answering(Answer::Deny);
    assert!(
        outcome
            .exits(126)
            .asks(&[COMMIT_RULE])
            .announcement()
            .contains("exec gate")
    );
    assert!(scratch.exists("ran") && !scratch.outside().join("new").exists());
    sh(&format!("{} by-name", scratch.fixture(Fixture::Pty)))
        .run()
        .prints("hello\n");

    // The gap that was announced.
    sh(&COMMIT.replace("git", &real_git(&scratch)))
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn with_no_listener_the_network_gap_is_announced_unless_the_network_is_open() {
    let scratch = Scratch::shim_only();
    let announced = |net| {
        let outcome = scratch.zapbox(["run", "--net", net, "--", "true"]).run();
        outcome.succeeds().announcement().to_owned()
    };
    let (off, open) = (announced("off"), announced("open"));
    assert!(off.contains("ignores the proxy"), "{off}");
    assert!(!open.contains("ignores the proxy"), "{open}");
    assert!(off.contains("no undo") && !off.contains("--files"), "{off}");
}
