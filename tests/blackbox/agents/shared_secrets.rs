//! Tokens in the files that an agent shares with the owner.

use serde_json::json;
use zapbox_test_support::{Answer, Scratch};

use super::state::{in_home, session, unasked};

const OWN: &str = "q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU";
const THEIRS: &str = "k3Vb8NwQ1xRt6YmC4pLs9ZdF2hGj7UaE";
/// The script is the agent, and this has it read a file with no command.
const READ_ITSELF: &str = r#"read -r text <~/.claude.json; echo "$text""#;

fn claudes_state(scratch: &Scratch, is_own_too: bool) -> String {
    let server =
        |token| json!({"mcpServers": {"db": {"command": "db", "env": {"DB_TOKEN": token}}}});
    let mut state = json!({"numStartups": 1, "projects": {"/elsewhere": server(THEIRS)}});
    if is_own_too {
        state["projects"][scratch.project().to_str().unwrap()] = server(OWN);
    }
    let text = format!("{state}\n");
    in_home(scratch, ".claude.json", &text);
    text
}

#[test]
fn no_command_reads_a_token_in_a_shared_file() {
    let json =
        format!(r#"{{"mcp":{{"a":{{"headers":{{"Authorization":"Bearer {OWN}"}}}}}},"b":7}}"#);
    let toml = format!("b = 7\n[mcp_servers.a]\nargs = ['--token', '{OWN}']\n");
    for (agent, file, text) in [
        ("claude", ".claude.json", &json),
        ("claude", ".claude/settings.json.before-zapbox", &json),
        ("codex", ".codex/config.toml", &toml),
        ("gemini", ".gemini/settings.json", &json),
        ("opencode", ".config/opencode/opencode.jsonc", &json),
        ("cline", ".cline/data/settings/providers.json", &json),
    ] {
        let scratch = Scratch::new();
        in_home(&scratch, file, text);
        let read = unasked(&scratch, agent, &format!("cat ~/{file} $REAL/{file}; true"));
        assert_eq!(read.never_says(OWN).shows("7").stdout.len(), 2 * text.len());
    }
}

#[test]
fn another_projects_token_is_masked_for_the_agent_too_and_survives_its_saves() {
    let scratch = Scratch::new();
    let text = claudes_state(&scratch, false);
    let save = r#"sed 's/"numStartups":1/"numStartups":2/' ~/.claude.json >~/.claude.json.tmp.1
        mv ~/.claude.json.tmp.1 ~/.claude.json"#;
    let outcome = unasked(&scratch, "claude", &format!("{save}\n{READ_ITSELF}"));
    outcome.shows(r#""numStartups":2"#).never_says(THEIRS);
    let saved = scratch.read(scratch.home().join(".claude.json"));
    assert_eq!(
        saved,
        text.replace(r#""numStartups":1"#, r#""numStartups":2"#)
    );
}

#[test]
fn the_token_of_its_own_server_is_one_remembered_question() {
    for (answer, is_shown) in [(Answer::Approve, true), (Answer::Deny, false)] {
        let scratch = Scratch::new();
        claudes_state(&scratch, true);
        let first = session(&scratch, "claude", READ_ITSELF).answering(answer);
        first.asks(&["floor:read"]);
        for outcome in [first, unasked(&scratch, "claude", READ_ITSELF)] {
            assert_eq!(outcome.never_says(THEIRS).stdout.contains(OWN), is_shown);
        }
        unasked(&scratch, "claude", "cat ~/.claude.json; true").never_says(OWN);
    }
}
