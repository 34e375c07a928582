//! No rule is silently useless.

use zapbox_test_support::Scratch;

#[test]
fn a_bare_file_name_protects_the_file_from_every_program() {
    let scratch = Scratch::new();
    scratch.configure("rules.never = ['.env', 'README.md', '.git', 'Touch A, touch b']");
    scratch.write(".env", "COLOUR=blue\n");
    scratch.write("README.md", "mine\n");
    scratch.write(
        "job.sh",
        "cat .env README.md; echo x >.env; rm README.md; touch a; touch b; touch c; git add c",
    );
    let outcome = scratch
        .sh("sh job.sh; echo x >.git/mine; git ls-files")
        .run();
    outcome.prints("mine\nc\n").says("looks like a list");
    assert_eq!(
        scratch.read(".env") + &scratch.read("README.md"),
        "COLOUR=blue\nmine\n"
    );
    assert!(!scratch.exists("a") && !scratch.exists("b") && !scratch.exists(".git/mine"));
}

#[test]
fn no_guess_keeps_an_agent_from_starting() {
    let scratch = Scratch::new();
    scratch.configure("rules.never = ['Env', 'Sh', 'node, touch']");
    let agent = scratch.script("agent", "#!/usr/bin/env sh\necho started; touch made");
    scratch
        .session([agent])
        .run()
        .exits(126)
        .prints("started\n");
    assert!(!scratch.exists("made"));
}

#[test]
fn a_folder_that_is_taken_for_a_program_is_named_and_stops_no_session() {
    let scratch = Scratch::new();
    scratch.configure("rules.never = ['migrations', 'touch']");
    scratch.mkdir("migrations");
    scratch.mkdir("touch");
    scratch
        .sh("true")
        .run()
        .succeeds()
        .says("write path:migrations")
        .never_says("path:touch");
}

#[test]
fn adding_an_allow_names_the_rule_that_overrides_it() {
    let scratch = Scratch::new();
    scratch.configure("rules.never = ['git tag', 'mcp__db']\nrules.ask = ['path:docs']");
    let add = |rule| scratch.zapbox(["rule", "add", "--allow", rule]).run();
    for (rule, stricter) in [
        ("git push", "floor:git-push still asks"),
        ("Bash(git commit:*)", "floor:git-commit still asks"),
        ("rm -rf", "floor:rm-rf still asks"),
        ("prisma migrate reset", "floor:database still asks"),
        ("terraform destroy *", "floor:infrastructure still asks"),
        ("npm publish", "floor:publish still asks"),
        ("path:staging/**", "floor:staging still asks"),
        ("Edit(docs/*.md)", "ask:path:docs still asks"),
        ("git tag -l", "never:git tag still refuses"),
        ("mcp__db__query", "never:mcp__db still refuses"),
        ("Read(~/.ssh/**)", "never:secret still refuses"),
        ("path:/etc/**", "never:outside-write still refuses"),
    ] {
        add(rule).succeeds().says(stricter).never_says("it holds");
        scratch.zapbox(["rule", "list"]).run().says(stricter);
    }
    for rule in ["git status", "git log *", "path:src/**", "mcp__other"] {
        add(rule).succeeds().says("it holds").never_says("still");
    }
}

#[test]
fn a_list_is_not_added_as_one_rule() {
    let scratch = Scratch::new();
    let add = |rule| scratch.zapbox(["rule", "add", rule]).run();
    add("git tag, npm publish").exits(1).says("a separate rule");
    add("git commit -m 'a, b'").succeeds();
    scratch
        .zapbox(["config", "get", "rules.ask"])
        .run()
        .prints("git commit -m 'a, b'\n");
}
