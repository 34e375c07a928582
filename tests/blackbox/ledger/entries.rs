//! What sessions write in the ledger.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, OWNER};
use zapbox_test_support::{Answer, Chat, Scratch, Web, hand_over};

use crate::chat::telegram::{approve, linked};
use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE};
use crate::network::lend_ssh;

/// It looks like no known kind of secret.
const OWN_SECRET: &str = "plain-looking-value";

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn entries(scratch: &Scratch, event: &str) -> Vec<Value> {
    let log = scratch.zapbox(["log", "--json"]).run();
    let lines = log.succeeds().stdout.lines();
    let all = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|entry| entry["event"] == event).collect()
}

/// What was settled with no probe, of one kind.
fn actions(scratch: &Scratch, kind: &str) -> Vec<Value> {
    let mut actions = entries(scratch, "action");
    actions.retain(|entry| entry["kind"] == kind);
    actions
}

fn texts(entries: &[Value]) -> Vec<&str> {
    let texts = entries.iter().map(|entry| entry["action"].as_str());
    texts.map(Option::unwrap).collect()
}

fn database(scratch: &Scratch) -> Connection {
    Connection::open(scratch.state().join("zapbox.db")).unwrap()
}

fn holds(path: &Path, text: &str) -> bool {
    if path.is_dir() {
        let mut entries = path.read_dir().unwrap();
        return entries.any(|entry| holds(&entry.unwrap().path(), text));
    }
    path.is_file() && String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text)
}

#[test]
fn each_issued_command_is_there_once_and_what_a_script_runs_is_not() {
    let scratch = Scratch::new();
    scratch.script("build.sh", "#!/bin/sh\ntouch below\ngit status -s\n");
    let script = "touch 'a b'; git status -s; /usr/bin/git diff; ./build.sh; \
        (sh -c 'timeout 9 ls a*; :'; :); exit 3";
    scratch.sh(script).run().exits(3);
    assert!(scratch.exists("below"));
    assert_eq!(
        texts(&actions(&scratch, "command")),
        [
            "touch 'a b'",
            "git status -s",
            "/usr/bin/git diff",
            "./build.sh",
            "sh -c 'timeout 9 ls a*; :'",
            "timeout 9 ls 'a b'",
            "ls 'a b'",
        ]
    );
    let end = &entries(&scratch, "end")[0];
    assert_eq!(
        (&end["status"], &end["files_changed"]),
        (&json!(3), &json!(2))
    );
}

#[test]
fn what_git_starts_is_no_command_even_when_git_is_the_session() {
    let scratch = Scratch::new();
    scratch.git(["config", "alias.mark", "!touch below"]);
    scratch.session(["git", "mark"]).run().succeeds();
    scratch.sh("exec git mark").run().succeeds();
    assert!(scratch.exists("below"));
    assert_eq!(texts(&actions(&scratch, "command")), ["git mark"]);
}

#[test]
fn a_command_is_written_while_the_session_runs_and_before_a_later_ask() {
    let scratch = Scratch::new();
    scratch.script("wait.sh", &format!("#!/bin/sh\n{AWAIT_GO}\n"));
    let script = format!("echo; ./wait.sh; touch last; {COMMIT}");
    let mut session = scratch.sh(&script).patient().spawn();
    session.first_line();
    session.wait_for("the batch", |_| actions(&scratch, "command").pop());
    scratch.write("go", "");
    session.finish_answering(|_| Answer::Approve).succeeds();
    let (commands, asks) = (actions(&scratch, "command"), entries(&scratch, "ask"));
    assert_eq!(texts(&commands), ["./wait.sh", "touch last"]);
    assert_eq!(texts(&asks), [COMMIT]);
    assert!(commands[1]["seq"].as_u64() < asks[0]["seq"].as_u64());
    assert_eq!(asks[0]["allowance"], format!("--approve {COMMIT_RULE}"));
}

#[test]
fn under_probe_yes_an_approved_command_is_its_ask_alone() {
    let scratch = Scratch::new();
    let session = scratch.sh("touch a; git add a; :");
    let session = session.options(["--probe", "yes"]);
    session.answering(Answer::Approve).succeeds();
    assert_eq!(texts(&entries(&scratch, "ask")), ["touch a", "git add a"]);
    assert_eq!(actions(&scratch, "command"), [Value::Null; 0]);
}

#[test]
fn an_answer_is_in_the_ledger_when_its_action_begins() {
    let scratch = Scratch::new();
    let hook = format!("#!/bin/sh\ntouch begun\n{AWAIT_GO}\n");
    scratch.script(".git/hooks/pre-commit", &hook);
    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    assert!(entries(&scratch, "answer").is_empty() && !scratch.exists("begun"));
    scratch.approve(&probe);
    session.wait_for("the hook", |_| scratch.exists("begun").then_some(()));
    session.signal(zapbox_test_support::Signal::SIGKILL);
    let answer = &entries(&scratch, "answer")[0];
    assert!(answer["probe"] == probe.id && answer["verdict"] == "allow");
    scratch.zapbox(["log", "verify"]).run().succeeds();
}

#[test]
fn denials_with_no_probe_and_what_was_approved_in_advance_name_their_cause() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = ['touch banned']");
    scratch.script("job.sh", &format!("#!/bin/sh\n{COMMIT}\n"));
    scratch.sh("touch banned; ./job.sh").run().exits(126);
    let session = scratch.sh(COMMIT).options(["--approve", COMMIT_RULE]);
    session.run().succeeds();
    assert!(scratch.commits() == 1 && !scratch.exists("banned"));
    let commands = actions(&scratch, "command");
    let told = |entry: &Value| json!([entry["action"], entry["verdict"], entry["reason"]]);
    assert_eq!(
        Vec::from_iter(commands.iter().map(told)),
        [
            json!(["touch banned", "deny", "no approval can allow it"]),
            json!(["./job.sh", "allow", null]),
            json!([COMMIT, "deny", "nobody could answer"]),
            json!([COMMIT, "allow", "--approve floor:git-commit"]),
        ]
    );
}

#[test]
fn an_answer_from_the_phone_names_the_linked_owner() {
    let (scratch, telegram) = linked(ChatKind::Supergroup);
    let mut session = scratch.sh(COMMIT).spawn();
    let probe = session.probe();
    telegram.stranger().tap(&telegram.probe(), "Deny").answer();
    approve(&telegram);
    session.finish().succeeds();
    let by = format!("Owner (id {OWNER})");
    let told = |it: &Value| json!([it["probe"], it["outcome"], it["medium"], it["by"]]);
    assert_eq!(
        Vec::from_iter(entries(&scratch, "answer").iter().map(told)),
        [json!([probe.id, "approved", "telegram", by])]
    );
    let log = scratch.zapbox(["log"]).run();
    log.shows(&format!("via telegram by {by}"));
}

#[test]
fn a_lent_login_is_recorded_with_what_it_was_for_and_so_is_a_refused_one() {
    let scratch = lend_ssh::with_remote();
    let session = |script| lend_ssh::session(&scratch, script);
    let (push, fetch) = (session("git push origin main"), session("git fetch origin"));
    push.answering(Answer::Approve).succeeds();
    fetch.clone().answering(Answer::Approve).succeeds();
    fetch.clone().answering(Answer::Deny).fails();
    let allowed = fetch.clone().options(["--approve", "floor:credentials"]);
    allowed.run().succeeds();
    fetch.options(["--net", "off"]).run().fails();

    let lent = |event| {
        let mut all = entries(&scratch, event);
        all.retain(|it| it["kind"] == "credential");
        Vec::from_iter(
            all.iter()
                .map(|it| json!([it["action"], it["verdict"], it["reason"]])),
        )
    };
    let [push, fetch] = ["push to", "fetch from"].map(|it| format!("{it} git.example:22/app.git"));
    assert_eq!(
        lent("action"),
        [
            json!([push, "allow", null]),
            json!([fetch, "allow", "--approve floor:credentials"]),
            json!([fetch, "deny", "the network is off"]),
        ]
    );
    assert_eq!(lent("ask").len(), 2);
    assert_eq!(
        lent("answer"),
        [json!([fetch, "allow", null]), json!([fetch, "deny", null])]
    );
    assert_eq!(texts(&actions(&scratch, "host")), ["git.example:22"; 3]);
}

#[test]
fn a_flood_is_recorded_to_its_last_retry() {
    let scratch = Scratch::new();
    let script = format!("for _ in 1 2 3 4 5 6 7; do {COMMIT}; done");
    scratch.sh(&script).answering(Answer::Deny).exits(126);
    assert_eq!(entries(&scratch, "ask").len(), 5);
    let unasked = actions(&scratch, "command");
    assert_eq!(texts(&unasked), [COMMIT; 2]);
    assert!(unasked.iter().all(|entry| entry["verdict"] == "deny"));
}

#[test]
fn hosts_and_refused_writes_and_sockets_are_counted() {
    let scratch = Scratch::new();
    let [listed, unlisted] = [(); 2].map(|()| Web::start(Ipv4Addr::LOCALHOST).port);
    let (file, socket) = (scratch.outside().join("x"), scratch.outside().join("s"));
    let _listener = UnixListener::bind(&socket).unwrap();
    hand_over(&socket);
    let source = "#include <string.h>\n#include <sys/socket.h>\n#include <sys/un.h>\n\
        int main(int argc, char **argv) { struct sockaddr_un to = {.sun_family = AF_UNIX};\n\
        strcpy(to.sun_path, argv[argc - 1]);\n\
        return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to) != 0; }";
    let dial = scratch.c_program("dial", source, &[]);
    let script = format!(
        "for _ in 1 2 3; do (: <>/dev/tcp/127.0.0.1/{listed}); (: >{file:?}); done; \
         (: <>/dev/tcp/127.0.0.1/{unlisted}); {dial:?} {socket:?}"
    );
    let session = scratch.session(["bash", "-c", &script]);
    let [listed, unlisted] = [listed, unlisted].map(|port| format!("localhost:{port}"));
    session.options(["--allow-host", &listed]).run().exits(1);
    let count = |kind, verdict: &str, end: &str| -> u64 {
        let mut all = actions(&scratch, kind);
        all.retain(|it| it["verdict"] == verdict && it["action"].as_str().unwrap().ends_with(end));
        all.iter().map(|it| it["count"].as_u64().unwrap()).sum()
    };
    assert_eq!(count("host", "allow", &listed), 3);
    assert_eq!(count("host", "deny", &unlisted), 1);
    assert_eq!(count("host", "deny", socket.to_str().unwrap()), 1);
    assert_eq!(count("write", "deny", file.to_str().unwrap()), 3);
}

#[test]
fn a_tool_call_keeps_its_name_and_subject_and_not_its_content() {
    let scratch = Scratch::new();
    let file = scratch.path("notes.txt");
    let call = json!({"hook_event_name": "PreToolUse", "cwd": scratch.project(), "tool_name": "Write",
        "tool_input": {"file_path": file, "content": "dear diary"}});
    let hook = scratch.session([scratch.binary()]);
    let hook = hook.args(["hook", "run", "claude"]).stdin(call.to_string());
    hook.run().succeeds();
    let expected = format!("Write {}", file.display());
    assert_eq!(texts(&actions(&scratch, "tool")), [expected]);
    assert!(!holds(&scratch.state(), "dear diary"));
}

#[test]
fn a_start_names_the_protections_and_its_hash_follows_the_policy() {
    let scratch = Scratch::new();
    let flags: [&[&str]; 4] = [&[], &[], &["--allow-host", "a.test"], &["--no-sandbox"]];
    for flags in flags {
        scratch.session(["true"]).options(flags).run().succeeds();
    }
    scratch.configure("[rules]\nask = ['git tag']");
    scratch.session(["true"]).run().succeeds();
    let starts = entries(&scratch, "start");
    let same = starts.iter().map(|it| it["policy"] == starts[0]["policy"]);
    assert_eq!(Vec::from_iter(same), [true, true, false, false, false]);
    let has_boundary = |list: &Value| list.as_array().unwrap().contains(&json!("boundary"));
    assert!(has_boundary(&starts[0]["protections"]) && !has_boundary(&starts[0]["missing"]));
    assert!(has_boundary(&starts[3]["missing"]));
    assert_eq!(starts[0]["argv"], "true");
}

#[test]
fn a_chat_session_is_recorded_too() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    chat.start("probe=no").ask("run touch made; :", "exit 0");
    zapbox_test_support::wait_until("the batch", || {
        texts(&actions(&scratch, "command")).contains(&"touch made")
    });
    let start = &entries(&scratch, "start")[0];
    assert_eq!(start["policy"].as_str().unwrap().len(), 64);
}

#[test]
fn a_planted_secret_is_nowhere_in_the_state_folder() {
    let (scratch, token) = (Scratch::new(), token());
    let outside = scratch.outside().display().to_string();
    let script = format!(
        "env echo marker {token} {OWN_SECRET} https://me:hunter2pass@a.test --password swordfish9; \
         touch {outside}/{token}; mkdir $TMPDIR/{token}; (cd $TMPDIR/{token}; ls); {COMMIT} -m {token}"
    );
    let session = scratch.sh(&script).env("DEPLOY_TOKEN", OWN_SECRET);
    let mut session = session.env("ZAPBOX_LOG", "trace").patient().spawn();
    let (probe, reason) = (session.probe(), format!("it holds {token}"));
    let denial = scratch.zapbox(["deny", &probe.id, "--reason", &reason]);
    denial.run().succeeds();
    session.finish().exits(126).says(&token);
    assert!(holds(&scratch.state(), "marker"));
    for secret in [&token, OWN_SECRET, "hunter2pass", "swordfish9"] {
        assert!(!holds(&scratch.state(), secret), "{secret}");
    }
}

#[test]
fn a_long_command_is_cut_visibly() {
    let scratch = Scratch::new();
    let script = format!("/bin/true {}; :", "é".repeat(10_000));
    scratch.sh(&script).run().succeeds();
    let commands = actions(&scratch, "command");
    assert!(texts(&commands)[0].ends_with("é [cut: 11818 more bytes]"));
}

#[test]
fn with_hashes_no_command_text_is_kept_and_only_the_owner_chooses() {
    let scratch = Scratch::new();
    scratch.configure("[ledger]\ncommands = 'hash'");
    scratch.write(".zapbox.toml", "[ledger]\ncommands = 'text'\nkeep = 1");
    let session = scratch.sh(&format!("/bin/true private; {COMMIT} -m private"));
    let outcome = session
        .env("ZAPBOX_LOG", "trace")
        .answering(Answer::Approve);
    outcome.succeeds().says("only your own file may set it");
    for entry in [&actions(&scratch, "command"), &entries(&scratch, "ask")] {
        assert_eq!(entry[0]["action_hash"].as_str().unwrap().len(), 64);
    }
    assert!(!holds(&scratch.state(), "private"));
    for (bad, advice) in [("commands = 'none'", "\"hash\""), ("keep = 0", "90d")] {
        scratch.configure(format!("[ledger]\n{bad}"));
        scratch.session(["true"]).run().exits(125).says(advice);
    }
}

#[test]
fn a_sessions_end_prunes_what_is_older_than_keep() {
    let scratch = Scratch::new();
    scratch.session(["true"]).run().succeeds();
    let first = entries(&scratch, "start").remove(0);
    scratch.configure("[ledger]\nkeep = '1s'");
    scratch.session(["sleep", "1.2"]).run().succeeds();
    assert!(!entries(&scratch, "start").contains(&first));
    scratch.zapbox(["log", "verify"]).run().succeeds();
}

#[test]
fn while_the_ledger_cannot_be_written_nothing_runs_and_nothing_is_lost() {
    let scratch = Scratch::new();
    let script = format!(
        "await() {{ until [ -e $1 ]; do :; done; }}; echo; await broken; touch queued; await told; \
         touch refused; {COMMIT}; echo tried; await mended; touch later"
    );
    let mut session = scratch.sh(&script).patient().spawn();
    session.first_line();
    let database = database(&scratch);
    let fault =
        "CREATE TRIGGER fault BEFORE INSERT ON ledger BEGIN SELECT raise(FAIL, 'full'); END";
    database.execute_batch(fault).unwrap();
    scratch.write("broken", "");
    session.wait_for_text("commands are refused until it can");
    scratch.write("told", "");
    session.wait_for_text("tried");
    database.execute_batch("DROP TRIGGER fault").unwrap();
    session.wait_for_text("can be written again");
    scratch.write("mended", "");
    session.finish().succeeds();
    assert!(!scratch.exists("refused") && scratch.commits() == 0);
    let commands = actions(&scratch, "command");
    let expected = ["touch queued", "touch refused", COMMIT, "touch later"];
    // A batch may have ended between two tries of a PATH search.
    let mut seen = texts(&commands);
    seen.dedup();
    assert_eq!(seen, expected);
    assert_eq!(commands[1]["rule"], "ledger:unwritable");
}

#[test]
fn the_value_of_a_variable_that_would_be_withheld_is_never_recorded() {
    let scratch = Scratch::new();
    let profile = "version = 1\nwithhold = [\"HOUSE_*\"]\n";
    scratch.write(
        scratch.home().join(".config/zapbox/profiles/base.toml"),
        profile,
    );
    let secrets = [
        ("APP_DSN", "first-plain-value"),
        ("DB_PASS", "second-plain-value"),
        ("SLACK_WEBHOOK_URL", "third-plain-value"),
        ("HOUSE_CODE", "fourth-plain-value"),
        ("REPORTS", "https://fifth-plain-value@example.invalid/1"),
    ];
    let script = "/bin/echo $APP_DSN $DB_PASS $SLACK_WEBHOOK_URL $HOUSE_CODE $REPORTS $FLAVOUR $SSH_AUTH_SOCK; :";
    let path = scratch.write("agent.sock", "");
    let mut command = (scratch.sh(script).env("FLAVOUR", "ordinary-value"))
        .env("SSH_AUTH_SOCK", &path)
        .options(["--env", "FLAVOUR", "--env", "SSH_AUTH_SOCK"]);
    for (name, value) in secrets {
        command = command.env(name, value).options(["--env", name]);
    }
    let outcome = command.run();
    for (_, value) in secrets {
        assert!(outcome.succeeds().stdout.contains(value), "{value}");
    }
    assert!(!holds(&scratch.state(), "plain-value"));
    let recorded = texts(&actions(&scratch, "command")).concat();
    let control = format!("ordinary-value {}", path.display());
    assert!(recorded.contains(&control), "{recorded}");
}
