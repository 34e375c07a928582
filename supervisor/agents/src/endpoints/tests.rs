use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::testing::{Session, words};

/// A session whose home is its runtime folder.
fn session() -> Session {
    let mut session = Session::new();
    session
        .env
        .push(("HOME".into(), session.runtime.path().into()));
    session
}

fn write(file: PathBuf, text: impl ToString) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text.to_string()).unwrap();
}

fn found(session: &Session, agent: &str, args: &[&str]) -> String {
    let args: Vec<_> = args.iter().map(OsString::from).collect();
    let variables = ["BASE_URL".to_owned()];
    let all = session.with_context(|context| super::endpoints(agent, &variables, &args, context));
    let mut urls = Vec::from_iter(all.into_iter().map(|it| it.url));
    urls.sort();
    urls.join(" ")
}

#[test]
fn codex_is_read_in_layers_and_a_project_counts_once_trusted() {
    let session = session();
    let config = session.runtime.path().join(".codex/config.toml");
    let own = "\u{feff}model_providers.a.base_url = 'model'\r\n\
               mcp_servers.on.url = 'on'\r\nmcp_servers.off = { url = 'off', enabled = false }\r\n";
    write(config.clone(), own);
    write(
        config.with_file_name("work.config.toml"),
        "openai_base_url = 'work'",
    );
    write(
        session.project.path().join(".codex/config.toml"),
        "mcp_servers.p.url = 'project'\nmodel_providers.p.base_url = 'never'",
    );
    assert_eq!(found(&session, "codex", &[]), "model on");
    let flags = [
        "exec",
        "-pwork",
        "-c",
        "model_providers.a.base_url=http://flag",
    ];
    assert_eq!(found(&session, "codex", &flags), "http://flag on work");
    let local = [
        "--ignore-user-config",
        "--oss",
        "--local-provider",
        "lmstudio",
    ];
    assert_eq!(found(&session, "codex", &local), "http://localhost:1234");

    let project = session.project.path().canonicalize().unwrap();
    write(
        config,
        format!("{own}projects.{project:?}.trust_level = 'trusted'"),
    );
    assert_eq!(found(&session, "codex", &[]), "model on project");
}

#[test]
fn codexs_stdio_servers_keep_their_variables_and_gain_the_proxys() {
    let mut session = session();
    session.env.push(("https_proxy".into(), "x".into()));
    write(
        session.runtime.path().join(".codex/config.toml"),
        "mcp_servers.a = { command = 'a', env_vars = ['OWN'] }\nmcp_servers.b.url = 'b'",
    );
    let launch = session.launch("codex", &[]).unwrap();
    let mut added = words(&launch);
    added.retain(|word| word.starts_with("mcp_servers"));
    assert_eq!(added, [r#"mcp_servers.a.env_vars=["OWN", "https_proxy"]"#]);
}

#[test]
fn claude_takes_from_a_project_only_what_the_user_approved() {
    let session = session();
    let (home, project) = (
        session.runtime.path(),
        session.project.path().canonicalize().unwrap(),
    );
    write(
        home.join(".claude/settings.json"),
        json!({"env": {"BASE_URL": "model", "OTHER": "no"}}),
    );
    write(
        project.join(".mcp.json"),
        json!({"mcpServers": {"a": {"url": "approved"}, "b": {"url": "no"}}}),
    );
    write(
        project.join(".claude/settings.local.json"),
        json!({"enabledMcpjsonServers": ["a"], "env": {"BASE_URL": "no"}}),
    );
    for (trusted, expected) in [
        (false, "local model user"),
        (true, "approved local model user"),
    ] {
        let about =
            json!({"hasTrustDialogAccepted": trusted, "mcpServers": {"l": {"url": "local"}}});
        let state = json!({
            "mcpServers": {"u": {"url": "${UNSET:-user}"}},
            "projects": {project.to_str().unwrap(): about, "/other": {"mcpServers": {"o": {"url": "no"}}}},
        });
        write(home.join(".claude.json"), state);
        assert_eq!(found(&session, "claude", &[]), expected);
    }
    let inline = r#"{"mcpServers": {"f": {"url": "flag"}}}"#;
    let flags = ["--mcp-config", "absent.json", inline, "--strict-mcp-config"];
    assert_eq!(found(&session, "claude", &flags), "flag model");
}

#[test]
fn gemini_and_opencode_are_read_from_the_users_files_alone() {
    let mut session = session();
    session.env.push(("WHERE".into(), "model".into()));
    let home = session.runtime.path();
    write(
        home.join(".gemini/settings.json"),
        "// mine\n{\"mcpServers\": {\"a\": {\"httpUrl\": \"mcp\"}}}",
    );
    write(
        home.join(".gemini/.env"),
        "export BASE_URL=\"model\"\r\nOTHER=no\r\n",
    );
    assert_eq!(found(&session, "gemini", &[]), "mcp model");

    let config = json!({"provider": {"a": {"options": {"baseURL": "{env:WHERE}/v1"}}}, "mcp": {"a": {"url": "mcp"}}});
    write(session.project.path().join("opencode.json"), &config);
    assert_eq!(found(&session, "opencode", &[]), "");
    write(home.join(".config/opencode/opencode.jsonc"), config);
    assert_eq!(found(&session, "opencode", &[]), "mcp model/v1");
}

#[test]
fn a_file_of_any_shape_names_nothing() {
    let session = session();
    for text in [
        "",
        "[]",
        "7",
        "{",
        r#"{"projects": 1, "mcpServers": [1], "env": 2}"#,
        &"[".repeat(100_000),
    ] {
        for file in [
            ".claude.json",
            ".claude/settings.json",
            ".codex/config.toml",
        ] {
            write(session.runtime.path().join(file), text);
        }
        assert_eq!(
            found(&session, "claude", &[]) + &found(&session, "codex", &[]),
            ""
        );
    }
}
