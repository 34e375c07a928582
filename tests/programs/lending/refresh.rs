//! Tokens that rotate: the supervisor renews them, and the real store stays whole.

use std::fs;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::*;

const FILE: &str = ".claude/.credentials.json";
/// `$ACCESS` and `$REFRESH` are what the session has read, and `renew` prints the reply.
const AGENT: &str = r#"field() { sed "s/.*\"$1\":\"\([^\"]*\).*/\1/" ~/.claude/.credentials.json; }
    ACCESS=$(field accessToken) REFRESH=$(field refreshToken)
    renew() { curl -fsS "$@" -d "{\"grant_type\":\"refresh_token\",\"refresh_token\":\"$REFRESH\"}" https://platform.claude.com/v1/oauth/token; }
    call() { curl -fsS -d {} -H "Authorization: Bearer $ACCESS" https://api.anthropic.com/v1/messages; }
    await_go() { echo ready; until [ -e go ]; do sleep 0.05; done; }"#;
const SECRET: &str = "q7Zr2LmX9vTb4KpW";

fn token(kind: &str, round: usize) -> String {
    format!(
        "sk-ant-{kind}01-{SECRET}{}",
        round.to_string().repeat(round + 1)
    )
}

fn login(round: usize) -> Value {
    json!({"claudeAiOauth": {"accessToken": token("oat", round), "refreshToken": token("ort", round), "expiresAt": 1}})
}

/// Only the newest tokens work. Also returns how often they have been renewed.
fn logged_in() -> (World, Arc<Mutex<usize>>) {
    let round = Arc::new(Mutex::new(0));
    let shared = round.clone();
    let world = World::answering(move |request| {
        let mut round = shared.lock().unwrap();
        let sent = serde_json::from_slice(&request.body).unwrap_or(Value::Null);
        if sent["refresh_token"] == token("ort", *round) || sent["code"] == "right" {
            *round += 1;
            sleep(Duration::from_millis(500));
            let tokens = json!({"access_token": token("oat", *round), "refresh_token": token("ort", *round)});
            return Reply::new(200, tokens.to_string());
        }
        let is_valid =
            request.header("authorization") == format!("Bearer {}", token("oat", *round));
        Reply::new(if is_valid { 200 } else { 401 }, "hello\n")
    });
    world
        .scratch
        .write(world.scratch.home().join(FILE), login(0).to_string());
    (world, round)
}

impl World {
    fn subscriber(&self, script: &str) -> Cmd<'_> {
        self.as_agent("claude", &format!("set -e\n{AGENT}\n{script}"))
    }

    fn stored(&self) -> Value {
        serde_json::from_str(&self.scratch.read(self.scratch.home().join(FILE))).unwrap()
    }
}

#[test]
fn the_new_tokens_are_saved_before_the_reply_and_the_session_gets_placeholders() {
    let (world, _) = logged_in();
    let script = r#"mkdir ~/.claude/.oauth_refresh.lock; renew >reply; rmdir ~/.claude/.oauth_refresh.lock
        cat reply; grep -q "$(field refreshToken)" reply; call; ACCESS=$(field accessToken); call"#;
    unasked(world.subscriber(script))
        .never_says(SECRET)
        .shows("hello\nhello\n");
    assert_eq!(world.stored(), login(1));
}

#[test]
fn a_placeholder_never_reaches_the_store_and_an_old_one_brings_no_old_token_back() {
    let (world, _) = logged_in();
    let script = r#"sed 's/"expiresAt":1/"expiresAt":2/' ~/.claude/.credentials.json >~/.claude/old.tmp.1
        renew; exec mv ~/.claude/old.tmp.1 ~/.claude/.credentials.json"#;
    unasked(world.subscriber(script));
    let mut wanted = login(1);
    wanted["claudeAiOauth"]["expiresAt"] = 2.into();
    assert_eq!(world.stored(), wanted);
}

#[test]
fn an_agent_outside_and_two_sessions_inside_all_stay_logged_in() {
    let (world, round) = logged_in();
    let (scratch, script) = (
        &world.scratch,
        "await_go; renew; until [ -e done ]; do sleep 0.05; done; call",
    );
    let mut sessions = [(); 2].map(|()| world.subscriber(script).spawn());
    sessions.iter_mut().for_each(|it| it.wait_for_text("ready"));

    // The agent outside has spent the token under its lock, and saves the new one late.
    let lock = scratch.mkdir(scratch.home().join(".claude/.oauth_refresh.lock"));
    *round.lock().unwrap() = 1;
    scratch.write("go", "");
    sleep(Duration::from_secs(1));
    assert_eq!(world.server.take().len(), 0);
    scratch.write(scratch.home().join(FILE), login(1).to_string());
    fs::remove_dir(&lock).unwrap();

    sessions
        .iter_mut()
        .for_each(|it| it.wait_for_text("refresh_token"));
    scratch.write("done", "");
    for session in sessions {
        session
            .finish()
            .succeeds()
            .shows("hello")
            .never_says(SECRET);
    }
    assert_eq!((world.stored(), lock.exists()), (login(3), false));
}

#[test]
fn a_refresh_is_saved_though_the_session_ends_in_the_middle_of_it() {
    let (world, round) = logged_in();
    let mut session = world.subscriber("renew & await_go; kill $!").spawn();
    session.wait_for("the refresh", |_| {
        (!world.server.take().is_empty()).then_some(())
    });
    world.scratch.write("go", "");
    session.finish();
    assert_eq!(world.stored(), login(*round.lock().unwrap()));
    assert_eq!(world.stored(), login(1));
}

#[test]
fn a_login_inside_the_session_is_real_only_in_the_store() {
    let (world, _) = logged_in();
    fs::remove_file(world.scratch.home().join(FILE)).unwrap();
    world.scratch.write(
        "login.py",
        r#"import json, os, urllib.request
grant = json.dumps({"grant_type": "authorization_code", "code": "right"}).encode()
got = json.load(urllib.request.urlopen("https://platform.claude.com/v1/oauth/token", grant))
print(got)
kept = {"accessToken": got["access_token"], "refreshToken": got["refresh_token"], "expiresAt": 1}
os.chdir(os.path.expanduser("~/.claude"))
with open("new.tmp.1", "w") as file: json.dump({"claudeAiOauth": kept}, file)
os.rename("new.tmp.1", ".credentials.json")"#,
    );
    unasked(world.as_agent("claude", "exec python3 login.py")).never_says(SECRET);
    assert_eq!(world.stored(), login(1));
}

#[test]
fn a_token_in_a_form_is_escaped() {
    let world =
        World::answering(|_| Reply::new(200, r#"{"access_token":"ya29.new-q7Zr2LmX9vTb4KpW8"}"#));
    let file = world.scratch.home().join(".gemini/oauth_creds.json");
    let login = |access| {
        json!({"refresh_token": format!("1//0g{SECRET}"), "access_token": access}).to_string()
    };
    world
        .scratch
        .write(&file, login("ya29.old-q7Zr2LmX9vTb4KpW8"));
    let script = r#"token=$(sed 's/.*"refresh_token":"\([^"]*\).*/\1/' ~/.gemini/oauth_creds.json)
        curl -fsS -d "refresh_token=$token&grant_type=refresh_token" https://oauth2.googleapis.com/token; true"#;
    unasked(world.as_agent("gemini", script))
        .shows("access_token")
        .never_says(SECRET);
    assert_eq!(
        world.only_request().body,
        format!("refresh_token=1%2F%2F0g{SECRET}&grant_type=refresh_token")
    );
    assert_eq!(
        world.scratch.read(&file),
        login("ya29.new-q7Zr2LmX9vTb4KpW8")
    );
}

#[test]
fn a_command_cannot_renew_the_login_with_another_scope() {
    let (world, _) = logged_in();
    let narrow = r#"curl -sS -d "grant_type=refresh_token&refresh_token=$REFRESH&scope=less" https://platform.claude.com/v1/oauth/token; true"#;
    world
        .subscriber(narrow)
        .answering(Answer::Deny)
        .asks(&[UPLOAD]);
    assert_eq!((world.server.take().len(), world.stored()), (0, login(0)));
}

#[test]
fn a_backup_that_was_read_first_is_not_taken_for_the_store() {
    let (world, _) = logged_in();
    let backup = world.scratch.write(
        world.scratch.home().join(format!("{FILE}.bak")),
        login(0).to_string(),
    );
    let script = format!(
        "cat {} >/dev/null; read -r itself <~/{FILE} || true\n{AGENT}\nrenew",
        backup.display()
    );
    unasked(world.as_agent("claude", &script));
    assert_eq!(
        (world.stored(), world.scratch.read(backup)),
        (login(1), login(0).to_string())
    );
}
