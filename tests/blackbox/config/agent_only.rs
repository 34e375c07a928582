//! Imported rules are about what the agent itself types or edits.

use serde_json::json;
use zapbox_test_support::{Answer, Scratch};

use crate::common::{agent, write_home};
use crate::sandbox::shim_only::hooked;

/// A project with one commit and one changed file, whose owner has imported these denials.
fn denying(scratch: Scratch, rules: &[&str]) -> Scratch {
    scratch.write("a", "old\n");
    scratch.git(["add", "a"]);
    scratch.git(["commit", "-m", "first"]);
    scratch.write("a", "new\n");
    let settings = json!({"permissions": {"deny": rules}});
    write_home(&scratch, ".claude/settings.json", &settings.to_string());
    scratch.zapbox(["rule", "import"]).run().succeeds();
    scratch
}

#[test]
fn two_dashes_keep_their_meaning() {
    let codex = denying(Scratch::new(), &[]);
    let rule = r#"prefix_rule(["git", "checkout", "--"], "forbidden")"#;
    write_home(&codex, ".codex/rules/a.rules", rule);
    codex.zapbox(["rule", "import"]).run().succeeds();
    for scratch in [codex, denying(Scratch::new(), &["Bash(git checkout -- *)"])] {
        for line in ["git checkout -- a", "git checkout a; exit"] {
            scratch.sh(line).run().exits(126);
        }
        assert_eq!(scratch.read("a"), "new\n");
        scratch
            .sh("git checkout -b topic && git checkout -")
            .run()
            .succeeds();
        scratch.git(["rev-parse", "topic"]);
    }
}

#[test]
fn gits_own_steps_are_not_typed() {
    for scratch in [Scratch::new(), Scratch::shim_only()] {
        let scratch = denying(scratch, &["Bash(git reset --hard *)", "Bash(git config:*)"]);
        scratch.git(["config", "alias.st", "status"]);
        for line in [
            "git reset --hard",
            "exec git reset --hard",
            "timeout 9 git reset --hard; exit",
        ] {
            scratch
                .sh(line)
                .run()
                .exits(126)
                .says("never:git reset --hard");
        }
        assert_eq!(scratch.read("a"), "new\n");
        for line in [
            "exec git stash",
            "git stash pop && git st && git stash && git worktree add tree",
        ] {
            scratch
                .sh(line)
                .answering(Answer::Deny)
                .succeeds()
                .asks(&[])
                .never_says("refused");
        }
        assert_eq!(scratch.read("a") + &scratch.read("tree/a"), "old\nold\n");
    }
}

#[test]
fn a_path_is_closed_to_the_agents_edits_and_open_to_its_tools() {
    let scratch = denying(Scratch::new(), &["Write(./.git/**)"]);
    for line in [
        "echo x >.git/x",
        "(echo x >.git/x)",
        "cp a .git/x; exit",
        "echo .git/x | xargs touch",
        "mv a .git/x",
    ] {
        scratch.sh(line).run().fails().says("never:Write(.git/**)");
        assert!(!scratch.exists(".git/x"), "{line}");
    }
    hooked(&scratch, "tee .git/x", "true").run().exits(9);
    hooked(&scratch, "git add a", "git add a; exit")
        .run()
        .succeeds();
    scratch.write("b", "");
    scratch.sh("exec git add b").run().succeeds();
    assert_eq!(
        scratch.git(["diff", "--cached", "--name-only"]).trim(),
        "a\nb"
    );
}

#[test]
fn a_secret_is_kept_from_every_program_and_a_tools_files_from_the_agent() {
    let rules = [
        "Read(./.env)",
        "Edit(./.env)",
        "Read(./notes/**)",
        "Read(./node_modules/**)",
        "Read(./.git/**)",
    ];
    let scratch = denying(Scratch::new(), &rules);
    for name in [".env", "notes/a", "node_modules/a"] {
        scratch.write(name, format!("IN={name}\n"));
    }
    scratch.write("job.sh", "cat .env notes/a node_modules/a; echo x >.env");
    scratch
        .sh("cat node_modules/a; sh job.sh; git ls-files")
        .run()
        .prints("IN=node_modules/a\na\n");
    assert_eq!(scratch.read(".env"), "IN=.env\n");
}

#[test]
fn the_agent_its_shell_and_its_scripts_start() {
    let scratch = denying(
        Scratch::new(),
        &["Bash(perl:*)", "Bash(sh:*)", "Bash(touch:*)"],
    );
    scratch.script("job", "#!/bin/sh\ntouch by-script\n");
    scratch.script("tool", "#!/usr/bin/env perl\nmkdir 'by-tool'\n");
    let program = "#!/usr/bin/env perl
        system 'perl', '-e', 'open F, q(>), q(server)';
        system 'sh', '-c', $_ for './job', 'exec ./tool', 'env perl -e mkdir+q,typed,', 'exec touch typed', 'exec perl -e mkdir+q,typed,', 'exec sh job';";
    let outcome = scratch.session([scratch.script("gemini", program)]).run();
    for name in ["server", "by-script", "by-tool", "typed"] {
        assert_eq!(scratch.exists(name), name != "typed", "{name}: {outcome}");
    }
    outcome
        .says("never:touch")
        .says("never:perl")
        .says("never:sh");

    // An agent that zapbox does not know may run its commands without a shell.
    scratch
        .session([scratch.script("other", program)])
        .run()
        .says("never:perl");
    agent(&scratch, "script", "touch typed").run().exits(126);
}

#[test]
fn a_hook_and_the_exec_gate_ask_once() {
    let scratch = Scratch::new();
    scratch
        .zapbox(["rule", "add", "--agent-only", "touch"])
        .run()
        .succeeds();
    for (answer, is_made) in [(Answer::Deny, false), (Answer::Approve, true)] {
        hooked(&scratch, "touch a", "touch a")
            .answering(answer)
            .asks(&["ask:touch"]);
        assert_eq!(scratch.exists("a"), is_made);
    }
}

#[test]
fn a_stored_rule_binds_every_program_until_its_owner_narrows_it() {
    let scratch = Scratch::new();
    scratch.configure("rules.never = ['touch']");
    let scratch = denying(scratch, &["Bash(touch:*)"]);
    scratch
        .zapbox(["rule", "import"])
        .run()
        .shows("yours binds every program");
    scratch.write(
        ".zapbox.toml",
        "rules.never = [{ rule = 'touch', agent_only = true }]",
    );
    scratch.write("job.sh", "touch made");
    scratch.sh("sh job.sh; exit").run().exits(126);
    scratch
        .zapbox(["rule", "add", "--never", "--agent-only", "touch"])
        .run()
        .succeeds();
    scratch.sh("sh job.sh; exit").run().succeeds();
    assert!(scratch.exists("made"));
}
