//! What the profiles hide and withhold.

use zapbox_test_support::Scratch;

use crate::common::{SEARCH, SECRET, agent, write_home};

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
    for reads in ["broker", "direct"] {
        let options = ["--reads", reads, "--allow-read", "~"];
        scratch
            .sh(SEARCH)
            .options(options)
            .run()
            .prints("plain 1\nplain 2\n");
    }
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
    let mut session = scratch.sh(&script).options(["--allow-read", "~"]).spawn();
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
fn a_git_configuration_with_a_broken_line_is_hidden_and_the_rest_is_kept() {
    let scratch = Scratch::new();
    let script =
        "git config user.name; grep -cs extraHeader ~/.gitconfig $OUTSIDE/../home/.gitconfig -h";
    write_home(
        &scratch,
        ".gitconfig",
        "[user]\nname = Kept\n# extraHeader\n",
    );
    scratch.sh(script).run().prints("Kept\n0\n1\n");

    let broken = format!("[http]\nextraHeader {SECRET}\n[user]\nname = Kept\n");
    write_home(&scratch, ".gitconfig", &broken);
    assert_eq!(scratch.sh(script).run().stdout, "Kept\n0\n0\n");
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
        "SSL_CERT_DIR",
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
        .env(
            "SIGNER",
            format!("-----BEGIN PGP PRIVATE KEY BLOCK-----\n{SECRET}"),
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
        "{SEARCH}; cat ~/.claude.json; echo '{{\"saved\":1}}' >~/.claude.json; echo saved >~/.claude/.credentials.json"
    );
    agent(&scratch, "claude", &script)
        .run()
        .succeeds()
        .prints("{}\n");
    assert_eq!(
        scratch.read(scratch.home().join(".claude.json")),
        "{\"saved\":1}\n"
    );
    agent(
        &scratch,
        "codex",
        "cat ~/.codex/auth.json ~/.claude/.credentials.json",
    )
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
fn a_proxys_password_is_hidden_although_it_has_no_scheme() {
    let scratch = Scratch::new();
    let proxy = format!("proxy = me:{SECRET}@proxy.invalid:1");
    let git = format!("[user]\nemail = me@example.invalid\n[http]\n{proxy}\n");
    write_home(&scratch, ".gitconfig", &git);
    let pip = format!("[global]\n{proxy}\ntimeout = 5\n");
    write_home(&scratch, ".config/pip/pip.conf", &pip);
    scratch.bare_sh(SEARCH).run().shows(SECRET);
    let script = format!("{SEARCH}; git config user.email; cat ~/.config/pip/pip.conf");
    let outcome = scratch.sh(&script).run();
    outcome.prints("me@example.invalid\n[global]\ntimeout = 5\n");
}

#[test]
fn a_secret_is_withheld_whatever_its_variable_is_called() {
    let scratch = Scratch::new();
    let random = "q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU1oRi";
    let prefixes = ["npm_", "hf_", "AIza", "sk-", "pypi-", "xapp-", "ya29."];
    let mut secrets = Vec::from(prefixes.map(|prefix| format!("{prefix}{random}")));
    secrets.extend([
        format!("eyJhbGciOiJub25lIn0.eyJhIjoxfQ.{random}"),
        format!("--verbose --api-key {random}"),
        format!("{{\"client_secret\": \"{random}\"}}"),
    ]);
    let ordinary = [
        "hf_Llama3_8B_finetune_results",
        "/opt/pypi-Mirror2024-local-cache/bin:/usr/bin",
        "npm_config_user_agent_name",
        "2a0b768f0c1d4e5a6b7c8d9e0f1a2b3c4d5e6f70",
        "--max-tokens 4096 --token $TOKEN",
        "ssh://git@example.invalid/a/b",
        "-DWITH_AUTH=ON -DENABLE_JWT=OFF",
        "my_auth=debug",
        "registry/acme_auth:1.2.3",
        "/srv/django_auth:/usr/lib/python3.11/site-packages",
    ];
    let values = secrets.iter().map(String::as_str).chain(ordinary);
    let command = (values.enumerate()).fold(scratch.sh("env"), |command, (index, value)| {
        command.env(format!("NEUTRAL{index}"), value)
    });
    let outcome = command.run();
    outcome.succeeds().never_says(random);
    for value in ordinary {
        assert!(outcome.stdout.contains(&format!("={value}\n")), "{value}");
    }
}
