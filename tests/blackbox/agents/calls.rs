//! One agent calls another, and each has only its own keys.

use zapbox_test_support::{Answer, Cmd, Scratch, wait_until};

use super::auth::{install, zapbox};

const LOGIN: &str = "floor:credentials";

/// A script that runs as `claude`, with `codex` installed as another.
fn calling<'a>(scratch: &'a Scratch, options: &str, claude: &str, codex: &str) -> Cmd<'a> {
    install(scratch, "claude", claude);
    install(scratch, "codex", codex);
    scratch.write(scratch.home().join(".codex/auth.json"), "login\n");
    (zapbox(scratch, format!("run {options}").trim()).arg("claude"))
        .env("OPENAI_API_KEY", "for-codex")
        .env("ANTHROPIC_API_KEY", "for-claude")
}

#[test]
fn one_yes_runs_the_other_agent_with_its_own_login_for_the_whole_session() {
    let scratch = Scratch::new();
    scratch.mkdir("src");
    let claude = "cd src; echo input | codex exec first; echo status $?
        codex exec second </dev/null >/dev/null; cat $TMPDIR/second
        echo claude: $OPENAI_API_KEY; cat ~/.codex/auth.json $CODEX_HOME/auth.json";
    let codex = r#"for last; do :; done; echo $last >>calls; echo "$last in temp" >$(cat ../temp)/$last
        cat - ~/.codex/auth.json; echo codex: $OPENAI_API_KEY $ANTHROPIC_API_KEY; exit 7"#;
    let session = calling(
        &scratch,
        "",
        &format!("echo $TMPDIR >temp; {claude}"),
        codex,
    );

    let denied = session.clone().answering(Answer::Deny);
    denied.shows("status 126").asks(&[LOGIN, LOGIN]);
    assert!(!scratch.exists("src/calls"));

    let approved = session.answering(Answer::Approve);
    approved.asks(&[LOGIN]).says("codex runs as session");
    approved.prints("input\nlogin\ncodex: for-codex\nstatus 7\nsecond in temp\nclaude:\n");
    assert!(approved.probes()[0].action.contains("codex exec first"));
    assert_eq!(scratch.read("src/calls"), "first\nsecond\n");
}

#[test]
fn the_called_agent_has_the_callers_boundary_and_its_own_journal() {
    let scratch = Scratch::new();
    let codex = "touch made $OUTSIDE/made ~/projects/made";
    let options = format!(
        "--approve {LOGIN} --allow-write {}",
        scratch.outside().display()
    );
    let session = calling(&scratch, &options, "codex exec -- --no-sandbox", codex);
    session.run().exits(1);
    assert!(scratch.exists("made") && scratch.outside().join("made").exists());
    assert!(!scratch.home().join("projects/made").exists());
    scratch.zapbox(["undo", "--yes"]).run().succeeds();
    assert!(!scratch.exists("made"));
}

#[test]
fn its_questions_come_to_the_callers_terminal() {
    let scratch = Scratch::new();
    let commits = scratch.commits();
    let codex = "git commit --allow-empty -qm called";
    let claude = "codex exec a | cat; echo finished";
    let mut tty = calling(&scratch, &format!("--approve {LOGIN}"), claude, codex).tty();
    let probe = tty.probe();
    assert_eq!(probe.rule, "floor:git-commit");
    tty.wait_for_text(&probe.id);
    tty.wait_for_text("y approve");
    tty.send("y");
    tty.wait_for_text("finished");
    assert_eq!((tty.finish(), scratch.commits()), (0, commits + 1));
}

#[test]
fn it_ends_with_its_caller() {
    let scratch = Scratch::new();
    let claude = "codex exec a & until [ -s pid ]; do sleep 0.05; done";
    let codex = "echo $$ >pid; exec sleep 600";
    let session = calling(&scratch, &format!("--approve {LOGIN}"), claude, codex);
    session.run().succeeds();
    let pid = scratch.read("pid").trim().parse().unwrap();
    wait_until("its end", || !zapbox_test_support::is_alive(pid));
}

#[test]
fn asking_for_its_version_is_no_question() {
    let scratch = Scratch::new();
    let codex = "echo version; cat ~/.codex/auth.json";
    let outcome = calling(&scratch, "", "codex --version", codex).answering(Answer::Approve);
    outcome.prints("version\n").asks(&[]);
}

#[test]
fn a_key_that_the_agents_settings_name_is_its_own_and_naming_another_asks() {
    let scratch = Scratch::new();
    let file = scratch.home().join(".codex/config.toml");
    let settings = "[model_providers.team]\nenv_key = 'TEAM_TOKEN'\n";
    scratch.write(&file, settings);
    let script = "echo $TEAM_TOKEN $OTHER_TOKEN; sed -i s/TEAM/OTHER/ ~/.codex/config.toml";
    let run = |agent| {
        install(&scratch, agent, script);
        let session = zapbox(&scratch, "run").arg(agent).env("TEAM_TOKEN", "team");
        session.env("OTHER_TOKEN", "other").answering(Answer::Deny)
    };
    run("codex").prints("team\n").asks(&["floor:runs-later"]);
    run("claude").prints("\n");
    assert_eq!(scratch.read(file), settings);
}

#[test]
fn only_an_agent_that_loads_a_dotenv_sees_its_own_key_there() {
    let scratch = Scratch::new();
    let [own, other] = [
        "AIzaq8Zr1vX0bN4mK7pL2wY9cT5hJ3dF6gS0aE1",
        "sk_live_uR8iO4mK7pL2wY9cT5hJ3dF6",
    ];
    scratch.write(
        ".env",
        format!("GEMINI_API_KEY={own}\nSTRIPE_KEY={other}\n"),
    );
    let itself = "while read -r line; do echo $line; done <.env";
    for (agent, login, script, sees) in [
        ("qwen", "lent", itself, true),
        ("gemini", "inside", itself, true),
        ("gemini", "lent", itself, false),
        ("gemini", "inside", "cat .env; true", false),
        ("opencode", "inside", itself, false),
    ] {
        install(&scratch, agent, script);
        let outcome = zapbox(&scratch, "run --login")
            .args([login, agent])
            .answering(Answer::Approve);
        outcome.shows("STRIPE_KEY=").asks(&[]);
        assert_eq!(outcome.stdout.contains(own), sees, "{agent}: {script}");
        assert!(!outcome.stdout.contains(other));
    }
}
