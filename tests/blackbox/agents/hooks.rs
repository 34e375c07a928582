//! `zapbox hook run`. The tool calls are data: nothing here runs them.

use serde_json::{Value, json};
use zapbox_test_support::{Answer, Cmd, Outcome, Scratch};

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// Each has an agent, a tool call, and how the id of the rule that stops it begins.
const CASES: &str = include_str!("hook-cases.jsonl");

const RULES: &str = "[rules]\nask = ['WebFetch(domain:example.com)']\nnever = ['mcp__db__*']\n";

fn payload(scratch: &Scratch, event: &str, mut call: Value) -> String {
    call["hook_event_name"] = event.into();
    call["cwd"] = json!(scratch.project());
    call.to_string()
}

fn tool(name: &str, input: Value) -> Value {
    json!({"tool_name": name, "tool_input": input})
}

fn bash(command: &str) -> Value {
    tool("Bash", json!({"command": command}))
}

fn outside<'a>(scratch: &'a Scratch, agent: &str) -> Cmd<'a> {
    scratch.zapbox(["hook", "run", agent])
}

fn inside<'a>(scratch: &'a Scratch, agent: &str) -> Cmd<'a> {
    scratch
        .session([scratch.binary()])
        .args(["hook", "run", agent])
}

/// The verdict and the reason, from where this agent looks for them.
#[track_caller]
fn reply(agent: &str, outcome: &Outcome) -> (String, String) {
    let reply: Value = serde_json::from_str(&outcome.succeeds().stdout)
        .unwrap_or_else(|_| panic!("no reply from {outcome}"));
    let own = &reply["hookSpecificOutput"];
    let (verdict, reason) = match (agent, own["hookEventName"].as_str()) {
        ("claude" | "codex", Some("PreToolUse")) => {
            (&own["permissionDecision"], &own["permissionDecisionReason"])
        }
        ("claude" | "codex", Some("PermissionRequest")) => {
            (&own["decision"]["behavior"], &own["decision"]["message"])
        }
        ("gemini" | "opencode", None) => (&reply["decision"], &reply["reason"]),
        _ => panic!("not {agent}'s dialect: {outcome}"),
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (text(verdict), text(reason))
}

#[test]
fn outside_a_session_each_agents_calls_are_judged_in_its_own_dialect() {
    let scratch = Scratch::new();
    scratch.configure(RULES);
    for line in CASES.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let agent = case["agent"].as_str().unwrap();
        let event = if matches!(agent, "claude" | "codex") {
            "PreToolUse"
        } else {
            "BeforeTool"
        };
        let outcome = outside(&scratch, agent)
            .stdin(payload(&scratch, event, case.clone()))
            .run();
        let Some(rule) = case["rule"].as_str() else {
            assert!(outcome.succeeds().stdout.is_empty(), "{line}: {outcome}");
            continue;
        };
        assert!(
            outcome.stdout.contains(&format!("({rule}")),
            "{line}: {outcome}"
        );
        let (verdict, reason) = reply(agent, &outcome);
        let asks = !rule.starts_with("never:");
        // Only Claude Code can put a hook's question to a person.
        assert_eq!(
            verdict,
            if asks && agent == "claude" {
                "ask"
            } else {
                "deny"
            },
            "{line}"
        );
        assert_eq!(
            reason.contains("nobody can be asked"),
            asks && agent != "claude",
            "{reason}"
        );
    }
    assert!(!scratch.state().exists());
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let whole = |call| payload(&scratch, "PreToolUse", call);
    let good = whole(bash("ls"));
    for (input, cause) in [
        (String::new(), "EOF"),
        (good[..good.len() - 1].to_owned(), "EOF"),
        ("[]".to_owned(), "`hook_event_name`"),
        ("[".repeat(100_000), "recursion limit"),
        (" ".repeat((32 << 20) + 1), "32 MiB"),
        (
            payload(&scratch, "Stop", bash("ls")),
            "not about a tool call",
        ),
        (good.replace("\"cwd\":\"/", "\"cwd\":\""), "absolute"),
        (whole(json!({})), "`tool_name`"),
        (
            whole(tool("Bash", json!({"command": ["git", "push"]}))),
            "`command`",
        ),
        (
            whole(tool("apply_patch", json!({"command": "diff"}))),
            "names no file",
        ),
    ] {
        outside(&scratch, "codex")
            .stdin(input)
            .run()
            .exits(2)
            .prints("")
            .says(cause);
    }
    outside(&scratch, "aider")
        .stdin(good.clone())
        .run()
        .exits(2)
        .says("claude, codex");
    outside(&scratch, "codex")
        .stdin(format!("\u{feff}{good}\r\n"))
        .run()
        .succeeds()
        .prints("");

    scratch.configure("[rules]\nnevr = []");
    outside(&scratch, "codex")
        .stdin(good)
        .run()
        .exits(2)
        .says("nevr");
}

#[test]
fn a_damaged_payload_gets_an_answer_and_never_a_crash() {
    let scratch = Scratch::new();
    let cases: Vec<_> = CASES.lines().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut case: Value = serde_json::from_str(random.choice(&cases).unwrap()).unwrap();
        let odd = [
            json!(null),
            json!(1),
            json!(""),
            json!("\0é"),
            json!([[]]),
            json!({}),
        ];
        let values = case["tool_input"].as_object_mut().unwrap().values_mut();
        values.for_each(|value| *value = random.choice(&odd).unwrap().clone());
        if random.u8(..4) == 0 {
            case["tool_input"] = random.choice(&odd).unwrap().clone();
        }
        let hook = outside(&scratch, case["agent"].as_str().unwrap());
        let outcome = hook.stdin(payload(&scratch, "PreToolUse", case)).run();
        assert!(matches!(outcome.code, 0 | 2), "{outcome}");
    }
}

#[test]
fn an_unreachable_gate_refuses_even_what_no_rule_stops() {
    let scratch = Scratch::new();
    for agent in AGENTS {
        let hook = outside(&scratch, agent).stdin(payload(&scratch, "PreToolUse", bash("ls")));
        hook.clone().run().succeeds().prints("");
        hook.env("ZAPBOX_GATE", scratch.temp().join("gate"))
            .run()
            .exits(2)
            .says("cannot reach the gate");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn inside_a_session_the_hook_asks_only_what_the_exec_gate_cannot_see() {
    let scratch = Scratch::new();
    let hook = |call| inside(&scratch, "claude").stdin(payload(&scratch, "PreToolUse", call));
    for left_to_the_gate in ["git push", "rm -rf \"$X\""] {
        hook(bash(left_to_the_gate))
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[])
            .prints("");
    }

    let long_edit = tool(
        "Write",
        json!({"content": "é".repeat(5 << 20), "file_path": "published/a"}),
    );
    for call in [bash("echo > published/a"), long_edit] {
        hook(call.clone())
            .answering(Answer::Approve)
            .succeeds()
            .asks(&["floor:published"])
            .prints("");
        let denied = hook(call).answering(Answer::Deny);
        let (verdict, reason) = reply("claude", denied.asks(&["floor:published"]));
        assert!(
            verdict == "deny" && reason.contains("floor:published"),
            "{denied}"
        );
        assert!(denied.probes()[0].action.contains("published/a"));
    }

    let never = hook(bash("cat ~/.ssh/id_ed25519")).answering(Answer::Approve);
    assert!(
        reply("claude", never.asks(&[])).1.contains("(never:"),
        "{never}"
    );
}

#[test]
fn the_agents_own_request_is_granted_or_probed_or_left_to_it() {
    let scratch = Scratch::new();
    let request = |call| payload(&scratch, "PermissionRequest", call);
    let hook = |silence, call| {
        inside(&scratch, "claude")
            .args(["--silence", silence])
            .stdin(request(call))
            .answering(Answer::Deny)
    };
    let remote = || tool("mcp__db__drop", json!({}));
    let verdict = |outcome: &Outcome| reply("claude", outcome).0;

    assert_eq!(verdict(hook("confined", bash("make")).asks(&[])), "allow");
    assert_eq!(verdict(hook("all", remote()).asks(&[])), "allow");
    assert_eq!(
        verdict(hook("confined", remote()).asks(&["agent:permission:mcp__db__drop"])),
        "deny"
    );
    assert_eq!(
        verdict(hook("none", bash("make")).asks(&["agent:permission:Bash"])),
        "deny"
    );

    scratch.write(
        ".claude/settings.local.json",
        r#"{"permissions": {"ask": ["Bash(make:*)"]}}"#,
    );
    assert_eq!(
        verdict(hook("confined", bash("make all")).asks(&["agent:permission:Bash"])),
        "deny"
    );
    assert_eq!(
        verdict(hook("confined", bash("cargo test")).asks(&[])),
        "allow"
    );

    let mut planning = bash("cargo test");
    planning["permission_mode"] = "plan".into();
    for its_own in [
        planning,
        tool("ExitPlanMode", json!({})),
        tool("AskUserQuestion", json!({})),
    ] {
        hook("all", its_own).succeeds().asks(&[]).prints("");
    }
    let unconfined = outside(&scratch, "claude").args(["--silence", "all"]);
    unconfined
        .stdin(request(bash("ls")))
        .run()
        .succeeds()
        .prints("");
}

#[test]
fn a_command_that_an_approved_line_never_reached_is_asked_about_later() {
    let commit = "git commit -q --allow-empty -m a";
    for (next_line, asks) in [
        ("ls", &["floor:git-commit"][..]),
        ("sh release.sh", &["floor:git-commit"; 2]),
    ] {
        let scratch = Scratch::new();
        let approved = format!("make && {commit} && echo > staging/a");
        for (file, line) in [("first", approved.as_str()), ("next", next_line)] {
            scratch.write(file, payload(&scratch, "PreToolUse", bash(line)));
        }
        let hook = format!("'{}' hook run claude", scratch.binary().display());
        scratch
            .sh(&format!("{hook} < first; {hook} < next; {commit}"))
            .answering(Answer::Approve)
            .succeeds()
            .asks(asks);
        assert_eq!(scratch.commits(), 1);
    }
}

#[test]
fn a_patch_in_a_heredoc_is_one_action_and_hides_no_other() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = ['Bash']");
    let patch =
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: staging/a\n+a\n*** End Patch\nEOF\n";
    for (script, asks) in [
        (patch.to_owned(), &["floor:staging"][..]),
        (format!("{patch}make\nEOF"), &["floor:staging", "ask:Bash"]),
    ] {
        inside(&scratch, "codex")
            .stdin(payload(&scratch, "PreToolUse", bash(&script)))
            .answering(Answer::Approve)
            .asks(asks);
    }
}
