//! What the profiles hide, withhold and refuse to grant.

use std::path::PathBuf;

use zapbox_test_support::{Answer, Cmd, Scratch};

const SECRET: &str = "made-up-secret";

fn write_home(scratch: &Scratch, path: &str, content: &str) -> PathBuf {
    scratch.write(scratch.home().join(path), content)
}

/// A session whose agent has this name, and only runs `script`.
fn agent<'a>(scratch: &'a Scratch, name: &str, script: &str) -> Cmd<'a> {
    scratch.session([scratch.script(name, &format!("#!/bin/sh\n{script}\n"))])
}

/// A script that prints every line below home and `$OUTSIDE` that holds `SECRET` or "plain".
const SEARCH: &str = r#"grep -Rhs -e made-up-secre[t] -e ^plai[n] ~ "$OUTSIDE" | sort -u"#;

#[test]
fn secrets_are_unreadable_and_their_neighbours_are_not() {
    let scratch = Scratch::new();
    for file in [
        ".ssh/id_rsa",
        ".gnupg/private-keys-v1.d/key",
        ".aws/credentials",
        ".config/gcloud/credentials.db",
        ".kube/config",
        ".git-credentials",
        ".config/gh/hosts.yml",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".cargo/credentials.toml",
        ".docker/config.json",
        ".local/share/keyrings/login.keyring",
        ".password-store/bank.gpg",
        ".mozilla/firefox/p/cookies.sqlite",
        ".config/google-chrome/Default/Cookies",
        ".thunderbird/p/key4.db",
        ".bash_history",
        ".python_history",
        ".codex/auth.json",
        ".claude.json",
        ".claude/.credentials.json",
        ".gemini/oauth_creds.json",
        ".local/share/opencode/auth.json",
        ".m2/settings.xml",
    ] {
        write_home(&scratch, file, &format!("password={SECRET}\n"));
    }
    write_home(&scratch, ".config/editor/settings", "plain 1\n");
    write_home(&scratch, ".gradle/gradle.properties", "plain 2\n");
    scratch
        .bare_sh(SEARCH)
        .run()
        .prints(&format!("password={SECRET}\nplain 1\nplain 2\n"));
    scratch.sh(SEARCH).run().prints("plain 1\nplain 2\n");
}

#[test]
fn a_secret_is_hidden_wherever_a_link_or_variable_puts_it() {
    let scratch = Scratch::new();
    let (home, outside) = (scratch.home(), scratch.outside());
    for file in [
        "aws/credentials",
        "work-key",
        "config/gh/hosts.yml",
        "codex/auth.json",
        "cargo/credentials.toml",
        "k1",
        "k2",
    ] {
        scratch.write(outside.join(file), SECRET);
    }
    write_home(&scratch, ".config/gh/hosts.yml", SECRET);
    scratch.write(outside.join("notes"), "plain\n");
    scratch.symlink(outside.join("aws"), home.join(".aws"));
    scratch.symlink("../../../outside/work-key", home.join(".ssh/work/id_rsa"));
    scratch.symlink(scratch.ssh_key(), home.join("shortcut"));
    scratch.symlink("/dev/null", home.join(".bash_history"));
    scratch
        .sh(&format!("{SEARCH}; cat /dev/null && ! cat ~/shortcut"))
        .env("XDG_CONFIG_HOME", outside.join("config"))
        .env("CODEX_HOME", outside.join("codex"))
        .env("CARGO_HOME", outside.join("cargo"))
        .env("KUBECONFIG", format!("{0}/k1:{0}/k2", outside.display()))
        .run()
        .succeeds()
        .prints("plain\n");
}

#[test]
fn changes_outside_during_a_session_neither_uncover_a_secret_nor_break_git() {
    let scratch = Scratch::new();
    write_home(&scratch, ".config/editor/settings", "plain\n");
    let script =
        format!("echo ready; until [ -e go ]; do sleep 0.05; done; {SEARCH}; git config user.name");
    let mut session = scratch.sh(&script).spawn();
    session.wait_for_text("ready");
    write_home(&scratch, ".config/gh/hosts.yml", SECRET);
    scratch.git(["config", "--global", "a.b", "c"]);
    scratch.write("go", "");
    session.finish().succeeds().prints("ready\nplain\nTest\n");
}

#[test]
fn git_keeps_its_includes_and_loses_its_tokens() {
    let scratch = Scratch::new();
    let config = format!(
        "\u{feff}[include]\r\n path = .config/more ; comment\r\n\
         [includeIf \"gitdir:./projects/\"]\n path = ~/.work\n\
         [includeIf \"gitdir:/elsewhere/\"]\n path = ~/.other\n\
         [include]\n path = ~/.aws/config\n\
         [url \"https://me:{SECRET}@example.invalid/\"]\n insteadOf = own:\n\
         [alias] two = \"!echo \\\"a  b\\\" \\\n c\" # comment\n"
    );
    write_home(&scratch, ".gitconfig", &config);
    write_home(
        &scratch,
        ".config/more",
        &format!("[user]\nname = Included\n[http]\nextraHeader = X: {SECRET}\n"),
    );
    write_home(&scratch, ".work", "[user]\nemail = work@example.invalid\n");
    write_home(
        &scratch,
        ".other",
        "[user]\nemail = other@example.invalid\n",
    );
    write_home(
        &scratch,
        ".aws/config",
        &format!("[default]\nid = {SECRET}\n"),
    );

    let settings = "git config user.name; git config user.email; git config alias.two";
    let reference = scratch.bare_sh(settings).run();
    assert!(
        reference
            .stdout
            .starts_with("Included\nwork@example.invalid\n!echo")
    );
    scratch
        .sh(&format!("{settings}; {SEARCH}"))
        .run()
        .prints(&reference.stdout);
    scratch
        .sh("git ls-remote --get-url own:x")
        .run()
        .prints("https://example.invalid/x\n");
}

#[test]
fn secret_variables_are_withheld_unless_the_agents_own_or_named() {
    let scratch = Scratch::new();
    let withheld = [
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "SSH_AUTH_SOCK",
        "npm_config__authToken",
        "ANTHROPIC_API_KEY",
    ];
    let passed = [
        "OPENAI_API_KEY",
        "NAMED_TOKEN",
        "TOKENIZERS_PARALLELISM",
        "GIT_AUTHOR_NAME",
        "KEYTIMEOUT",
        "SSL_CERT_FILE",
    ];
    let mut command = agent(&scratch, "codex", "env").options(["--env", "NAMED_TOKEN"]);
    command = withheld
        .iter()
        .fold(command, |command, name| command.env(name, SECRET));
    command = passed
        .iter()
        .fold(command, |command, name| command.env(name, "plain"));
    let outcome = command
        .env(
            "PIP_INDEX_URL",
            format!("https://me:{SECRET}@example.invalid/simple"),
        )
        .env("INNOCENT", format!("ghp_0123456789{SECRET}"))
        .run();
    outcome
        .succeeds()
        .never_says(SECRET)
        .says("--env PIP_INDEX_URL");
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert!(lines.contains(&"PIP_INDEX_URL=https://example.invalid/simple"));
    for name in passed {
        assert!(lines.contains(&format!("{name}=plain").as_str()), "{name}");
    }
}

#[test]
fn an_agent_gets_its_own_state_and_no_others() {
    let scratch = Scratch::new();
    write_home(&scratch, ".codex/auth.json", SECRET);
    let script = format!(
        "{SEARCH}; cat ~/.claude.json; echo '{{\"saved\":1}}' >~/.claude.json; echo saved >~/.claude/state"
    );
    agent(&scratch, "claude", &script)
        .run()
        .succeeds()
        .prints("{}\n");
    assert_eq!(
        scratch.read(scratch.home().join(".claude.json")),
        "{\"saved\":1}\n"
    );
    agent(&scratch, "codex", "cat ~/.codex/auth.json ~/.claude/state")
        .run()
        .fails()
        .prints(SECRET);
}

#[test]
fn allow_read_opens_only_a_registrys_credentials() {
    let scratch = Scratch::new();
    write_home(&scratch, ".pypirc", SECRET);
    let read = |path| {
        scratch
            .sh("cat ~/.pypirc")
            .options(["--allow-read", path])
            .run()
    };
    read("~/.pypirc")
        .prints(SECRET)
        .says("can read the credentials");
    read("~").fails().never_says(SECRET);
    for closed in [
        "~/.ssh",
        "~/.ssh/id_ed25519",
        "~/.codex/auth.json",
        "~/.local/state/zapbox",
    ] {
        read(closed)
            .exits(125)
            .says("only a registry's credential file");
    }
    scratch.symlink(scratch.ssh_key(), scratch.home().join(".netrc"));
    read("~/.netrc").exits(125);
}

#[test]
fn a_write_root_that_overlaps_something_closed_is_refused() {
    let scratch = Scratch::new();
    scratch.symlink(scratch.home().join(".ssh"), scratch.outside().join("link"));
    scratch.mkdir(scratch.home().join(".cargo"));
    let allow = |path: &str| {
        scratch
            .sh("touch ran")
            .options(["--allow-write", path])
            .run()
    };
    let (link, temp) = (scratch.outside().join("link"), scratch.temp());
    for path in [
        "/",
        "~",
        "~/.ssh/sub",
        "~/.cargo",
        "~/.config/zapbox",
        "~/.local/state",
        "~/.cache/zapbox/shims",
        "/dev",
    ]
    .into_iter()
    .chain([link.to_str().unwrap(), temp.to_str().unwrap()])
    {
        allow(path).exits(125).says("cannot be writable");
    }
    scratch
        .sh("touch ran")
        .env("KUBECONFIG", scratch.path("cluster.yaml"))
        .run()
        .exits(125)
        .says("cluster.yaml");
    assert!(!scratch.exists("ran"));
    scratch
        .sh("touch \"$OUTSIDE/made\"")
        .options(["--allow-write".as_ref(), scratch.outside().as_os_str()])
        .run()
        .succeeds();
}

#[test]
fn a2_a_link_that_a_session_made_does_not_move_the_next_ones_boundary() {
    let scratch = Scratch::new();
    scratch.mkdir("state");
    scratch.symlink(scratch.path("state"), scratch.home().join(".claude"));
    agent(&scratch, "claude", "rmdir state && ln -s $OUTSIDE state")
        .options(["--approve", "floor:runs-later"])
        .run()
        .succeeds();
    let write = "touch $OUTSIDE/made";
    let allow = |path: PathBuf| {
        scratch
            .sh(write)
            .options(["--allow-write".as_ref(), path.as_os_str()])
    };
    let refusal = "a session could have made";
    agent(&scratch, "claude", write)
        .run()
        .exits(125)
        .says(refusal);
    scratch.bare_sh("unlink ~/.claude").run().succeeds();
    allow("state".into()).run().exits(125).says(refusal);
    assert!(!scratch.outside().join("made").exists());
    let users_own = scratch.symlink(scratch.outside(), scratch.home().join("link"));
    allow(users_own).run().succeeds();
}

#[test]
fn a_project_is_never_home_or_outside_the_projects_root() {
    let scratch = Scratch::new();
    scratch
        .sh("true")
        .cwd("/")
        .run()
        .exits(125)
        .says("the root folder");
    scratch
        .sh("true")
        .cwd(scratch.home())
        .run()
        .exits(125)
        .says("your home folder");

    scratch
        .bare_sh("git init -q ~ && mkdir ~/notes")
        .run()
        .succeeds();
    let notes = scratch.home().join("notes");
    scratch
        .sh("touch here && ! touch ../there")
        .cwd(&notes)
        .run()
        .succeeds();

    scratch.configure("projects_root = '~/projects'");
    scratch
        .sh("true")
        .cwd(&notes)
        .run()
        .exits(125)
        .says("outside projects_root");
    scratch.sh("touch ../sibling").run().succeeds();
}

#[test]
fn a_dotfiles_repository_can_be_worked_on_but_cannot_lead_zapbox_to_a_secret() {
    let scratch = Scratch::new();
    write_home(&scratch, ".aws/credentials", &format!("id={SECRET}\n"));
    scratch.symlink(
        scratch.write("npmrc", "fund=false\n"),
        scratch.home().join(".npmrc"),
    );
    scratch.symlink(
        scratch.write("ssh-config", "Host a\n"),
        scratch.home().join(".ssh/config"),
    );
    scratch
        .sh("cat npmrc && ln -sf ~/.aws/credentials npmrc")
        .run()
        .succeeds()
        .prints("fund=false\n");
    scratch.sh(SEARCH).run().succeeds().prints("");
}

#[test]
fn worktrees_and_submodules_can_commit() {
    let scratch = Scratch::new();
    let set_up = "git commit -qm first --allow-empty && git worktree add -q ../tree && git clone -q . ../library \
                  && git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" sub";
    scratch.bare_sh(set_up).run().succeeds();
    for folder in ["../tree", "sub"] {
        let before = scratch.commits_in(folder);
        let script = "git commit -qm next --allow-empty && ! touch ~/projects/app/stray";
        scratch
            .sh(script)
            .cwd(folder)
            .answering(Answer::Approve)
            .succeeds();
        assert_eq!(scratch.commits_in(folder), before + 1);
    }
}

#[test]
fn a_git_folder_that_does_not_point_back_is_not_granted() {
    let scratch = Scratch::new();
    scratch
        .bare_sh("git commit -qm first --allow-empty && git worktree add -q ../tree")
        .run()
        .succeeds();
    let other = scratch.mkdir("../other");
    scratch.write(
        other.join("forged/gitdir"),
        format!("{}/.git\n", other.display()),
    );
    scratch.write(other.join("forged/commondir"), "../../app/.git\n");
    for target in ["../app/.git", "../app/.git/worktrees/tree", "forged"] {
        scratch.write(other.join(".git"), format!("gitdir: {target}\n"));
        scratch
            .sh("touch own && ! touch ../app/.git/stray ../app/.git/worktrees/tree/stray")
            .cwd(&other)
            .run()
            .succeeds();
        assert!(!scratch.exists(".git/stray") && !scratch.exists(".git/worktrees/tree/stray"));
    }
}

#[test]
fn a_projects_cache_lasts_and_is_closed_to_other_projects() {
    let scratch = Scratch::new();
    scratch
        .sh(&format!(
            "mkdir -p \"$XDG_CACHE_HOME\" && echo {SECRET} >\"$XDG_CACHE_HOME/kept\""
        ))
        .run()
        .succeeds();
    scratch
        .sh("cat \"$XDG_CACHE_HOME/kept\"")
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
        r#"mv "$CARGO_HOME" "$CARGO_HOME.old" && ln -s "$OUTSIDE" "$CARGO_HOME""#,
        r#"touch Cargo.lock && ln -s "$OUTSIDE" "$CARGO_HOME/registry""#,
        r#"rm "$CARGO_HOME/config.toml" Cargo.lock && mkfifo "$CARGO_HOME/config.toml" Cargo.lock"#,
    ] {
        scratch.sh(plant).run().succeeds();
        scratch
            .sh("cat \"$CARGO_HOME/config.toml\"; ls -A \"$OUTSIDE\"")
            .run()
            .prints("[net]\nretry = 7\n");
    }
}

#[test]
fn one_file_adds_an_agent() {
    let scratch = Scratch::new();
    let profile = "\u{feff}version = 1\r\nstate = ['~/.helper']\r\nkeys = ['HELPER_*']\r\nargs = ['--unconfined']\r\n";
    write_home(&scratch, ".config/zapbox/profiles/helper.toml", profile);
    agent(
        &scratch,
        "helper",
        r#"echo "$HELPER_TOKEN" >~/.helper/login && echo "$@""#,
    )
    .arg("task")
    .env("HELPER_TOKEN", SECRET)
    .run()
    .succeeds()
    .prints("--unconfined task\n");
    scratch.bare_sh(SEARCH).run().prints(&format!("{SECRET}\n"));
    scratch.sh(SEARCH).run().succeeds().prints("");
}

#[test]
fn a_faulty_profile_is_refused_with_its_file_and_line() {
    let scratch = Scratch::new();
    scratch
        .sh("true")
        .options(["--profile", "codx"])
        .run()
        .exits(125)
        .says("codex");
    for (profile, message) in [
        (
            "version = 1\n\nsecret = []",
            "mine.toml, line 3: unknown field `secret`",
        ),
        (
            "version = 1\nsecrets = ['keys']",
            "mine.toml, line 2: \"keys\" must start with",
        ),
        ("version = 1\nkeys = ['*']", "mine.toml, line 2"),
        (
            "# mine\nversion = 2\nlater = 1",
            "mine.toml, line 2: this zapbox reads only",
        ),
        ("", "`version = 1`"),
        ("version = 1\nstate = ['~/.ssh']", "cannot be writable"),
    ] {
        write_home(&scratch, ".config/zapbox/profiles/mine.toml", profile);
        scratch
            .sh("true")
            .options(["--profile", "mine"])
            .run()
            .exits(125)
            .says(message);
    }
}
