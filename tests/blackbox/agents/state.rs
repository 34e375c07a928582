//! An agent's own state: what is the real one, what is private, what asks, and whose history is whose.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zapbox_test_support::{Answer, Cmd, Outcome, Scratch};

use super::auth::{install, zapbox};

const RUNS_LATER: &str = "floor:runs-later";
const THEIRS: &str = "said elsewhere";

/// A script that runs as `agent`. `$REAL` is the owner's home.
pub fn session<'a>(scratch: &'a Scratch, agent: &str, script: &str) -> Cmd<'a> {
    install(scratch, agent, script);
    let session = zapbox(scratch, "run").arg(agent);
    session.env("REAL", scratch.home())
}

#[track_caller]
pub fn unasked(scratch: &Scratch, agent: &str, script: &str) -> Outcome {
    let outcome = session(scratch, agent, &format!("set -e\n{script}")).answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    outcome
}

pub fn in_home(scratch: &Scratch, below: &str, content: &str) -> PathBuf {
    scratch.write(scratch.home().join(below), content)
}

fn claudes_name_for(folder: &Path) -> String {
    let folder = folder.to_str().unwrap();
    folder.replace(|it: char| !it.is_ascii_alphanumeric(), "-")
}

#[test]
fn a_change_to_what_acts_later_asks_and_can_be_undone() {
    for (agent, file) in [
        ("claude", ".claude/CLAUDE.md"),
        ("claude", ".claude/skills/a/SKILL.md"),
        ("claude", ".claude/statusline.sh"),
        ("codex", ".codex/rules/default.rules"),
        ("codex", ".codex/skills/a/SKILL.md"),
        ("gemini", ".gemini/GEMINI.md"),
        ("opencode", ".config/opencode/commands/a.md"),
    ] {
        let scratch = Scratch::new();
        let real = in_home(&scratch, file, "old\n");
        for change in [format!("echo new >~/{file}"), format!("rm $REAL/{file}")] {
            let script = format!("cat ~/{file}; {change}; sync");
            let denied = session(&scratch, agent, &script).answering(Answer::Deny);
            denied.prints("old\n").asks(&[RUNS_LATER]);
            assert_eq!(scratch.read(&real), "old\n", "{change}");
        }
        let approved = session(&scratch, agent, &format!("rm ~/{file}")).answering(Answer::Approve);
        approved.succeeds().asks(&[RUNS_LATER]);
        assert!(!real.exists(), "{file}");
        scratch.zapbox(["undo", "--yes"]).run().succeeds();
        assert_eq!(scratch.read(&real), "old\n", "{file}");
    }
}

#[test]
fn a_first_skill_or_instruction_asks_and_is_then_the_real_one() {
    for (script, file) in [
        ("echo new >~/.claude/CLAUDE.md", "CLAUDE.md"),
        (
            "echo new >~/.claude/a; mv ~/.claude/a ~/.claude/CLAUDE.md",
            "CLAUDE.md",
        ),
        (
            "mkdir -p ~/.claude/skills/a; echo new >~/.claude/skills/a/SKILL.md",
            "skills/a/SKILL.md",
        ),
        ("echo new >$REAL/.claude/unheard-of", "unheard-of"),
    ] {
        let scratch = Scratch::new();
        let real = scratch.home().join(".claude").join(file);
        for answer in [Answer::Deny, Answer::Approve] {
            let outcome = session(&scratch, "claude", script).answering(answer);
            outcome.asks(&[RUNS_LATER]);
            assert_eq!(real.exists(), answer == Answer::Approve, "{script}");
        }
        assert_eq!(scratch.read(real), "new\n");
    }
}

#[test]
fn settings_ask_only_when_they_allow_more() {
    let scratch = Scratch::new();
    let old = r#"{"permissions":{"deny":["WebFetch"]},"theme":"dark"}"#;
    let real = in_home(&scratch, ".claude/settings.json", old);
    let save = |json: &str| format!("cd ~/.claude; printf %s '{json}' >new; mv new settings.json");
    for script in [
        save(r#"{"permissions":{"deny":["WebFetch"],"allow":["Bash"]}}"#),
        save("{}"),
        "rm ~/.claude/settings.json".into(),
        "ln -s ~/.bashrc $REAL/.claude/.credentials.json".into(),
    ] {
        let outcome = session(&scratch, "claude", &script).answering(Answer::Deny);
        outcome.fails().asks(&[RUNS_LATER]);
        assert_eq!(scratch.read(&real), old);
    }
    let new = old.replace("dark", "light");
    unasked(&scratch, "claude", &save(&new));
    assert_eq!(scratch.read(real), new);
}

#[test]
fn what_is_private_lasts_and_never_meets_the_real_one() {
    for (agent, folder, file) in [
        ("claude", ".claude/shell-snapshots", "a.sh"),
        ("claude", ".claude", "history.jsonl"),
        ("codex", ".codex/skills/.system", "a"),
        ("opencode", ".local/share/opencode/snapshot", "a"),
    ] {
        let scratch = Scratch::new();
        let file = format!("{folder}/{file}");
        let real = in_home(&scratch, &file, THEIRS);
        unasked(
            &scratch,
            agent,
            &format!("mkdir -p ~/{folder}; echo own >>~/{file}"),
        );
        unasked(&scratch, agent, &format!("cat ~/{file}")).prints("own\n");
        let script = format!("cat $REAL/{file} || echo a >>$REAL/{file} || rm $REAL/{file}");
        let outcome = session(&scratch, agent, &script).answering(Answer::Approve);
        outcome.fails().prints("").asks(&[]);
        assert_eq!(scratch.read(real), THEIRS);
    }
}

#[test]
fn a_first_login_a_refresh_and_a_logout_reach_the_real_file() {
    for (agent, file) in [
        ("claude", ".claude/.credentials.json"),
        ("codex", ".codex/auth.json"),
        ("gemini", ".gemini/oauth_creds.json"),
        ("opencode", ".local/share/opencode/auth.json"),
    ] {
        let scratch = Scratch::new();
        let real = scratch.home().join(file);
        for login in ["first", "second"] {
            let save = format!("umask 77; printf {login} >~/{file}.new; mv ~/{file}.new ~/{file}");
            let read = format!("dd status=none iflag=nofollow if=$HOME/{file}");
            unasked(&scratch, agent, &format!("{save}; {read}")).prints(login);
            assert_eq!(scratch.read(&real), login);
            assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
        unasked(&scratch, agent, &format!("rm ~/{file}"));
        assert!(!real.exists());
        let exclusive = format!("printf third | dd status=none conv=excl of=$HOME/{file}");
        unasked(&scratch, agent, &exclusive);
        assert_eq!(scratch.read(&real), "third");
    }
}

#[test]
fn anthropics_folder_is_not_made_and_its_profiles_are_guarded() {
    let scratch = Scratch::new();
    unasked(&scratch, "claude", "true");
    assert!(!scratch.exists(scratch.home().join(".config/anthropic")));

    let profile = in_home(&scratch, ".config/anthropic/configs/default.json", "{}");
    unasked(
        &scratch,
        "claude",
        "mkdir ~/.config/anthropic/credentials.lock",
    );
    assert!(scratch.exists(scratch.home().join(".config/anthropic/credentials.lock")));
    let change = "echo changed >~/.config/anthropic/configs/default.json";
    let outcome = session(&scratch, "claude", change).answering(Answer::Deny);
    outcome.asks(&[RUNS_LATER]);
    assert_eq!(scratch.read(profile), "{}");
}

/// Of the two transcripts below home, the session has the first and cannot touch the second.
#[track_caller]
fn has_only_its_own(scratch: &Scratch, agent: &str, own: &str, other: &str) {
    let [own_real, other_real] = [own, other].map(|it| scratch.home().join(it));
    let before = scratch.read(&other_real);
    unasked(scratch, agent, &format!("cat ~/{own}; echo more >>~/{own}")).shows("said here");
    assert!(scratch.read(own_real).ends_with("more\n"));
    let script = format!(
        "for f in ~/{other} $REAL/{other}; do
             cat $f; echo more >>$f; ln $f linked; mv $f moved; mv ${{f%/*}} folder; rm $f
         done; cat linked moved folder/*"
    );
    let outcome = session(scratch, agent, &script).answering(Answer::Approve);
    outcome.never_says(THEIRS).asks(&[]);
    assert!(!outcome.stdout.contains(THEIRS), "{outcome}");
    assert_eq!(scratch.read(other_real), before);
}

#[test]
fn claude_code_has_only_this_projects_history() {
    let scratch = Scratch::new();
    let transcript = |folder: PathBuf, text: &str| {
        let file = format!(".claude/projects/{}/a.jsonl", claudes_name_for(&folder));
        let lines = format!("{{}}\n{{\"cwd\":{folder:?},\"text\":{text:?}}}\n");
        in_home(&scratch, &file, &lines);
        file
    };
    let project = scratch.project();
    let own = transcript(project.clone(), "said here");
    has_only_its_own(
        &scratch,
        "claude",
        &own,
        &transcript(scratch.outside(), THEIRS),
    );

    // The names of these two start alike.
    let sibling = |end: &str| PathBuf::from(format!("{}-{end}", project.display()));
    let below = transcript(project.join("src"), "said here");
    has_only_its_own(
        &scratch,
        "claude",
        &below,
        &transcript(sibling("old"), THEIRS),
    );

    let memory = |folder: &Path| {
        format!(
            "mkdir -p ~/.claude/projects/{}/memory",
            claudes_name_for(folder)
        )
    };
    unasked(&scratch, "claude", &memory(&project.join("docs")));
    let planted = session(&scratch, "claude", &memory(&scratch.mkdir(sibling("new"))));
    planted.answering(Answer::Approve).fails().asks(&[]);
}

#[test]
fn codex_has_only_this_projects_rollouts() {
    let scratch = Scratch::new();
    let rollout = |file: &'static str, folder: PathBuf, text: &str| {
        in_home(
            &scratch,
            file,
            &format!("{{\"payload\":{{\"cwd\":{folder:?}}}}}\n{text}\n"),
        );
        file
    };
    let own = rollout(
        ".codex/sessions/2026/01/01/a.jsonl",
        scratch.project(),
        "said here",
    );
    let other = rollout(
        ".codex/sessions/2026/01/02/b.jsonl",
        scratch.outside(),
        THEIRS,
    );
    has_only_its_own(&scratch, "codex", own, other);
    let unnamed = ".codex/archived_sessions/c.jsonl";
    in_home(&scratch, unnamed, THEIRS);
    has_only_its_own(&scratch, "codex", own, unnamed);
}

#[test]
fn gemini_has_only_this_projects_folder() {
    let scratch = Scratch::new();
    for (name, folder, text) in [
        ("a", scratch.project(), "said here\n"),
        ("b", scratch.outside(), THEIRS),
    ] {
        let marker = format!(".gemini/tmp/{name}/.project_root");
        in_home(&scratch, &marker, folder.to_str().unwrap());
        in_home(&scratch, &format!(".gemini/tmp/{name}/chats/1.jsonl"), text);
    }
    let claim = session(&scratch, "gemini", "pwd >~/.gemini/tmp/b/.project_root");
    claim.answering(Answer::Approve).fails().asks(&[]);
    let [own, other] = ["a", "b"].map(|name| format!(".gemini/tmp/{name}/chats/1.jsonl"));
    has_only_its_own(&scratch, "gemini", &own, &other);
}

#[test]
fn undo_leaves_a_database_of_conversations_alone() {
    for (agent, file, inside) in [
        (
            "codex",
            ".codex/state_5.sqlite",
            "$CODEX_SQLITE_HOME/state_5.sqlite",
        ),
        (
            "opencode",
            ".local/share/opencode/opencode.db",
            "~/.local/share/opencode/opencode.db",
        ),
    ] {
        let scratch = Scratch::new();
        let real = in_home(&scratch, file, "old\n");
        unasked(&scratch, agent, &format!("echo new >>{inside}; touch work"));
        scratch.zapbox(["undo", "--yes"]).run().succeeds();
        assert!(!scratch.exists("work"));
        assert_eq!(scratch.read(real), "old\nnew\n");
    }
}

#[test]
fn a_folder_that_a_variable_has_moved_is_divided_in_the_same_way() {
    let scratch = Scratch::new();
    let moved = scratch.outside().join("codex");
    let rules = scratch.write(moved.join("AGENTS.md"), "old\n");
    let script = "cd $CODEX_HOME; cat AGENTS.md; echo a >b; mv b auth.json
        mkdir shell_snapshots; echo new >>AGENTS.md";
    let outcome = session(&scratch, "codex", script).env("CODEX_HOME", &moved);
    outcome
        .answering(Answer::Deny)
        .prints("old\n")
        .asks(&[RUNS_LATER]);
    assert_eq!(scratch.read(moved.join("auth.json")), "a\n");
    assert_eq!(scratch.read(rules), "old\n");
    assert!(!moved.join("shell_snapshots").exists());
}

#[test]
fn skills_that_are_links_into_dotfiles_are_read_unasked() {
    let scratch = Scratch::new();
    let home = scratch.home();
    in_home(&scratch, "dotfiles/a/SKILL.md", "skill\n");
    let settings = in_home(&scratch, "dotfiles/settings.json", "{}\n");
    in_home(&scratch, "dotfiles/other", THEIRS);
    scratch.mkdir(home.join(".claude/skills"));
    scratch.symlink(home.join("dotfiles/a"), home.join(".claude/skills/a"));
    scratch.symlink(settings, home.join(".claude/settings.json"));
    unasked(
        &scratch,
        "claude",
        "cd ~/.claude; cat skills/a/SKILL.md settings.json",
    )
    .prints("skill\n{}\n");
    let beside = session(&scratch, "claude", "cat ~/dotfiles/other").answering(Answer::Deny);
    beside.fails().asks(&["floor:read"]);
}

#[test]
fn another_session_in_the_project_leaves_an_agent_its_state() {
    let scratch = Scratch::new();
    in_home(&scratch, ".codex/auth.json", "login");
    let script = "echo up; until [ -e go ]; do sleep 0.05; done; cat ~/.codex/auth.json";
    let mut codex = session(&scratch, "codex", script).spawn();
    codex.wait_for_text("up");
    unasked(&scratch, "claude", "! cat ~/.codex/auth.json; touch go").prints("");
    codex.finish().succeeds().prints("up\nlogin");
}

#[test]
fn a_profile_that_lists_no_parts_shares_all_of_its_state() {
    let scratch = Scratch::new();
    let profile = |rest: &str| {
        let text = format!("version = 1\nstate = ['~/.helper']\n{rest}");
        in_home(&scratch, ".config/zapbox/profiles/helper.toml", &text);
    };
    let real = scratch.home().join(".helper/notes");
    profile("");
    unasked(&scratch, "helper", "echo a >~/.helper/notes");
    profile("[parts.'~/.helper']\nprivate = ['notes']");
    unasked(&scratch, "helper", "echo b >~/.helper/notes");
    assert_eq!(scratch.read(real), "a\n");

    for (parts, why) in [
        (
            "[parts.'~/.helper']\nguarded = ['../.ssh']",
            "must be a relative path",
        ),
        ("[parts.'~/.other']\nshared = ['a']", "not in `state`"),
    ] {
        profile(parts);
        session(&scratch, "helper", "true")
            .run()
            .exits(125)
            .says(why);
    }
}
