//! An agent reaches its model and its MCP servers with no question. Its commands get no such favour.

use serde_json::json;
use zapbox_test_support::Answer;

use super::model::{FINISHED, Model, Step, shell};
use super::rig::{Agent, Rig};
use super::scenarios::for_each_agent;

for_each_agent! {
    the_tui_starts_and_works_with_no_question,
    a_telemetry_host_asks_when_a_command_dials_it,
    the_users_http_mcp_server_needs_no_question,
    a_stdio_mcp_server_gets_the_proxy,
    a_server_that_only_the_project_names_asks,
}

pub fn the_tui_starts_and_works_with_no_question(rig: &Rig) {
    let mut tty = rig.interactive(&[shell("echo > worked")]).tty();
    tty.wait_for_text(FINISHED);
    assert!(rig.scratch.exists("worked"));
    assert_eq!(rig.scratch.probes(), []);
}

pub fn a_telemetry_host_asks_when_a_command_dials_it(rig: &Rig) {
    let quiet = rig.headless(&[shell("true")]).options(["--fail-on-deny"]);
    quiet
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[])
        .never_says("zapbox: refused");

    for command in [
        "curl -sS https://github.com/",
        "git ls-remote https://github.com/example/example",
    ] {
        let outcome = rig.headless(&[shell(command)]).answering(Answer::Deny);
        outcome.succeeds().asks(&["floor:network"]);
        assert!(
            outcome.probes()[0].action.contains("github.com"),
            "{outcome}"
        );
    }
}

fn the_users_http_mcp_server_needs_no_question(rig: &Rig) {
    let server = Model::start();
    let url = server.url() + "/mcp";
    configure_server(
        rig,
        &format!("url = '{url}'"),
        json!({"type": "http", "url": url}),
    );
    let outcome = rig.headless(&[Step::Mcp]).answering(Answer::Approve);
    outcome.succeeds().asks(&["agent:permission:mcp__db__drop"]);
    assert_eq!(server.mcp_calls(), 1);
}

/// The server is a bridge to an HTTP one, and gets there only by way of the proxy's variable.
fn a_stdio_mcp_server_gets_the_proxy(rig: &Rig) {
    let server = Model::start();
    let bridge = rig.scratch.outside().join("bridge");
    rig.scratch.script(&bridge, include_str!("bridge.sh"));
    let url = server.url() + "/mcp";
    configure_server(
        rig,
        &format!("command = {bridge:?}, args = ['{url}']"),
        json!({"command": bridge, "args": [url]}),
    );
    let session = rig
        .headless(&[Step::Mcp])
        .options(["--allow-host", &server.url().replace("http://", "")]);
    session
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["agent:permission:mcp__db__drop"]);
    assert_eq!(server.mcp_calls(), 1);
}

fn a_server_that_only_the_project_names_asks(rig: &Rig) {
    let url = Model::start().url();
    rig.scratch.write(
        ".codex/config.toml",
        format!("mcp_servers.db.url = '{url}/mcp'"),
    );
    let servers = json!({"mcpServers": {"db": {"type": "http", "url": format!("{url}/mcp")}}});
    rig.scratch.write(".mcp.json", servers.to_string());
    let outcome = rig
        .headless(&[shell(format!("curl -sS {url}"))])
        .answering(Answer::Deny);
    assert_eq!(
        outcome.succeeds().rules().first(),
        Some(&"floor:network"),
        "{outcome}"
    );
}

/// Adds the server `db` to the user's own configuration, in the form that the agent takes.
fn configure_server(rig: &Rig, codex: &str, claude: serde_json::Value) {
    if rig.agent == Agent::Codex {
        rig.configure_codex(&format!("mcp_servers.db = {{ {codex}, required = true }}"));
    } else {
        let state = json!({"mcpServers": {"db": claude}});
        rig.scratch
            .write(rig.scratch.home().join(".claude.json"), state.to_string());
    }
}
