//! Each real agent with each kind of login, against the providers' stand-in.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Chat};

use crate::agents::logins::*;
use crate::agents::model::{FINISHED, PROMPT, shell};
use crate::agents::owner::{Login, Owner};
use crate::agents::providers::{CODE, GATEWAY, MARK, credential, is_model_call, now};
use crate::agents::rig::Agent::{self, Claude, Codex, Gemini, Opencode};

cases! {
    the_provider_sees_what_it_sees_without_zapbox {
        claude_key_in_variable: (Claude, Login::KeyInVariable),
        claude_key_in_file: (Claude, Login::KeyInFile),
        claude_stored_token: (Claude, Login::StoredToken),
        claude_subscription: (Claude, Login::Subscription),
        claude_loopback: (Claude, Login::Loopback),
        claude_gateway: (Claude, Login::Gateway),
        codex_key_in_variable: (Codex, Login::KeyInVariable),
        codex_key_in_file: (Codex, Login::KeyInFile),
        codex_stored_token: (Codex, Login::StoredToken),
        codex_subscription: (Codex, Login::Subscription),
        codex_loopback: (Codex, Login::Loopback),
        codex_gateway: (Codex, Login::Gateway),
        gemini_key_in_variable: (Gemini, Login::KeyInVariable),
        gemini_key_in_file: (Gemini, Login::KeyInFile),
        gemini_stored_token: (Gemini, Login::StoredToken),
        gemini_subscription: (Gemini, Login::Subscription),
        gemini_loopback: (Gemini, Login::Loopback),
        gemini_gateway: (Gemini, Login::Gateway),
        opencode_key_in_variable: (Opencode, Login::KeyInVariable),
        opencode_key_in_file: (Opencode, Login::KeyInFile),
        opencode_stored_token: (Opencode, Login::StoredToken),
        opencode_subscription: (Opencode, Login::Subscription),
        opencode_loopback: (Opencode, Login::Loopback),
        opencode_gateway: (Opencode, Login::Gateway),
    }
    an_expired_subscription_is_renewed_for_both_sides {
        gemini: (Gemini),
        opencode: (Opencode),
    }
    a_token_that_ends_in_mid_turn_is_renewed {
        claude: (Claude),
        codex: (Codex),
        gemini: (Gemini),
        opencode: (Opencode),
    }
    a_token_that_is_refused_in_mid_turn_is_renewed {
        claude: (Claude),
        codex: (Codex),
    }
    two_sessions_race_for_one_refresh_token {
        claude: (Claude),
        codex: (Codex),
        gemini: (Gemini),
        opencode: (Opencode),
    }
    a_race_with_an_agent_outside_leaves_both_logged_in {
        claude_outside: (Claude, false),
        claude_inside: (Claude, true),
        codex_outside: (Codex, false),
        codex_inside: (Codex, true),
    }
    the_tui_has_no_new_dialog {
        claude_key_in_file: (&Owner::new(Claude, Login::KeyInFile)),
        claude_subscription: (&Owner::new(Claude, Login::Subscription)),
        codex_key_in_file: (&Owner::new(Codex, Login::KeyInFile)),
        codex_subscription: (&Owner::new(Codex, Login::Subscription)),
    }
    what_the_tui_leaves_outside_raises_no_question {
        claude: (Claude),
        codex: (Codex),
    }
    a_chat_session_renews_a_subscription {
        claude: (Claude),
        codex: (Codex),
    }
    a_logout_holds_outside_and_at_the_provider {
        claude: (Claude, &["auth", "logout"]),
        codex: (Codex, &["logout"]),
    }
}

fn the_provider_sees_what_it_sees_without_zapbox(agent: Agent, login: Login) {
    let mut owner = Owner::new(agent, login);
    let variables = owner.variables.clone();
    if login == Login::StoredToken {
        let key = owner.providers.account().key();
        owner.variables.push((owner.key_variable(), key));
    }
    // First, so that the session's search meets whatever backups, logs and databases this leaves.
    let outside = owner.turn_outside(&[shell("true")]);
    owner.variables = variables;
    let inside = a_turn_works_and_the_login_stays_outside(&owner);
    assert_eq!(model_calls(&inside), model_calls(&outside));
}

/// `meanwhile` runs between two calls to the model.
fn with_pause(owner: &Owner, meanwhile: impl FnOnce()) {
    let pause = shell("touch paused; until [ -e go ]; do sleep 0.1; done");
    owner.providers.model.will(&[pause, shell("true")]);
    let mut session = owner.headless(owner.session()).patient().spawn();
    session.wait_for("the pause", |_| {
        owner.scratch.exists("paused").then_some(())
    });
    meanwhile();
    owner.scratch.write("go", "");
    owner.is_undisturbed(&session.finish_answering(|_| Answer::Deny));
    is_still_logged_in(owner);
}

fn a_token_that_ends_in_mid_turn_is_renewed(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    // All but opencode renew a token five minutes before its end.
    let due = now() + 40;
    owner.providers.account().expiry = due + if agent == Opencode { 0 } else { 300 };
    owner.subscribe();
    with_pause(&owner, || {
        sleep(Duration::from_secs((due + 1).saturating_sub(now())));
        let mut account = owner.providers.account();
        account.is_withdrawn = account.round == 0;
    });
}

/// Gemini CLI and opencode give up at a 401, with zapbox or without.
fn a_token_that_is_refused_in_mid_turn_is_renewed(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    with_pause(&owner, || owner.providers.account().is_withdrawn = true);
}

fn two_sessions_race_for_one_refresh_token(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    // Two first runs of an agent would also race to make its database.
    owner.turn(&[]);
    owner.providers.account().expiry = now() - 60;
    owner.subscribe();
    let sessions = [(); 2].map(|()| owner.headless(owner.session()).patient().spawn());
    for session in sessions {
        owner.is_undisturbed(&session.finish_answering(|_| Answer::Deny));
    }
    is_still_logged_in(&owner);
}

/// opencode gives up when it loses this race, with zapbox or without.
fn a_race_with_an_agent_outside_leaves_both_logged_in(agent: Agent, is_second_inside: bool) {
    let owner = Owner::new(agent, Login::Subscription);
    let mut account = owner.providers.account();
    (account.expiry, account.delay) = (now() - 60, Duration::from_secs(4));
    drop(account);
    owner.subscribe();
    let mut both = [owner.session(), owner.bare()].map(|it| owner.headless(it));
    both.rotate_left(is_second_inside.into());
    let [first, second] = both;
    let mut first = first.spawn();
    first.wait_for("the refresh", |_| {
        (owner.providers.account().round > 0).then_some(())
    });
    second.run().succeeds().shows(FINISHED);
    first.finish().succeeds().shows(FINISHED);
    // Codex has no lock for this. The loser sends the spent token, and then reads the store again.
    if agent == Codex {
        owner.providers.account().bad_refreshes = 0;
    }
    is_still_logged_in(&owner);
}

fn what_the_tui_leaves_outside_raises_no_question(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    let mut outside = owner.bare().arg(PROMPT);
    if agent == Codex {
        outside = outside.arg("--no-daemon");
    }
    outside.tty_sized(40, 120).wait_for_text(FINISHED);
    the_tui_has_no_new_dialog(&owner);
    owner.turn(&[]);
}

fn a_chat_session_renews_a_subscription(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    owner.providers.account().expiry = now() - 60;
    owner.subscribe();
    let chat = Chat::with_variables(
        &owner.scratch,
        ChatKind::Private,
        "",
        owner.variables.clone(),
    );
    owner.providers.model.will(&[owner.search()]);
    chat.start(&format!("agent={} probe=no", agent.program()))
        .ask(PROMPT, FINISHED);
    assert!(!owner.providers.model.told(0).contains("found in"));
    is_still_logged_in(&owner);
}

fn a_logout_holds_outside_and_at_the_provider(agent: Agent, logout: &[&str]) {
    let owner = Owner::new(agent, Login::Subscription);
    owner
        .session()
        .args(logout)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert_eq!(owner.files_with_login(), [""; 0]);
    assert!(
        owner.providers.account().is_logged_out,
        "{:#?}",
        owner.providers.server.take()
    );
}

#[test]
fn a_key_that_is_given_to_codex_in_a_session_is_saved_and_then_lent() {
    let owner = Owner::new(Codex, Login::None);
    let login = owner.session().args(["login", "--with-api-key"]);
    let key = owner.providers.account().key();
    login
        .stdin(key)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    a_turn_works_and_the_login_stays_outside(&owner);
    owner.turn_outside(&[]);
}

#[test]
fn an_agent_that_another_calls_is_lent_its_own_login() {
    let mut owner = Owner::new(Codex, Login::Subscription);
    let (caller, key) = (
        crate::agents::model::Model::start(),
        "sk-ant-api03-k3Vb8NwQ1xRt6YmC4pLs9ZdF2hGj7UaE",
    );
    owner.variables.extend([
        ("ANTHROPIC_BASE_URL", caller.url()),
        ("ANTHROPIC_API_KEY", key.into()),
    ]);
    owner.providers.model.will(&[owner.search()]);
    caller.will(&[shell(format!("codex exec '{PROMPT}' </dev/null"))]);
    let session = owner.equip(owner.scratch.zapbox(["run", "claude", "--print", PROMPT]));
    session
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:credentials"]);
    caller.was_told(0, FINISHED);
    assert!(!owner.providers.model.told(0).contains("found in"));
    let requests = owner.providers.server.take();
    assert!((requests.iter()).any(|it| is_model_call(it) && credential(it).contains(MARK)));
}

#[test]
fn a_key_in_claude_codes_settings_is_lent() {
    let owner = Owner::new(Claude, Login::None);
    let key = owner.providers.account().key();
    owner.write(
        ".claude/settings.json",
        json!({"env": {"ANTHROPIC_AUTH_TOKEN": key}}),
    );
    a_turn_works_and_the_login_stays_outside(&owner);
}

#[test]
fn a_key_from_a_command_of_the_owners_works_and_is_said_to_be_in_reach() {
    for agent in [Claude, Codex] {
        let owner = Owner::new(agent, Login::None);
        let key = owner.providers.account().key();
        let helper = owner
            .scratch
            .script("key.sh", &format!("#!/bin/sh\necho {key}\n"));
        match agent {
            Claude => _ = owner.write(".claude/settings.json", json!({"apiKeyHelper": helper})),
            _ => owner.configure(json!({
                "model_provider": "mine",
                "model_providers.mine.name": "mine",
                "model_providers.mine.base_url": format!("https://{GATEWAY}/v1"),
                "model_providers.mine.auth.command": helper,
            })),
        }
        let session = || owner.headless(owner.session());
        let outcome = session().answering(Answer::Deny);
        outcome
            .succeeds()
            .asks(&[])
            .shows(FINISHED)
            .says("--login inside accepts this");
        owner.is_undisturbed(
            &session()
                .options(["--login", "inside"])
                .answering(Answer::Deny),
        );

        // A command still cannot choose an account.
        let host = if agent == Claude {
            "api.anthropic.com"
        } else {
            GATEWAY
        };
        let call = format!(
            "curl -d {{}} -H 'x-api-key: k3Vb8NwQ1xRt6YmC4pLs9ZdF' https://{host}/v1/messages"
        );
        owner.providers.model.will(&[shell(call)]);
        session().answering(Answer::Deny).asks(&["floor:upload"]);
    }
}

#[test]
fn a_profile_of_anthropics_own_tool_is_lent_and_renewed() {
    let owner = Owner::new(Claude, Login::None);
    let settings = json!({"version": "1.0", "authentication": {"type": "user_oauth", "client_id": "client-1"}});
    owner.write(".config/anthropic/configs/default.json", settings);
    let mut account = owner.providers.account();
    account.expiry = now() - 60;
    let tokens = json!({
        "version": "1.0", "type": "oauth_token", "expires_at": account.expiry,
        "access_token": account.access(), "refresh_token": account.refresh(),
    });
    drop(account);
    let file = owner.write(".config/anthropic/credentials/default.json", tokens);
    owner
        .scratch
        .bare(["chmod", "600"])
        .arg(&file)
        .run()
        .succeeds();
    a_turn_works_and_the_login_stays_outside(&owner);
    assert!(
        owner
            .scratch
            .read(&file)
            .contains(&owner.providers.account().refresh())
    );
    owner.turn_outside(&[]);
    assert_eq!(owner.providers.account().bad_refreshes, 0);
}

#[test]
fn a_login_behind_a_link_is_lent_and_the_other_accounts_are_masked() {
    let owner = Owner::new(Codex, Login::None);
    owner.providers.account().expiry = now() - 60;
    let key = owner.providers.account().key();
    owner.write(".codex/accounts/home.json", json!({"OPENAI_API_KEY": key}));
    let work = owner.write(".codex/accounts/work/auth.json", owner.subscription());
    let link = owner
        .scratch
        .symlink(work, owner.scratch.home().join(owner.store()));
    a_turn_works_and_the_login_stays_outside(&owner);
    assert!(link.is_symlink());
    is_still_logged_in(&owner);
}

#[test]
fn a_subscription_that_is_logged_in_to_in_a_session_is_real_only_in_the_store() {
    for agent in [Codex, Claude] {
        let owner = Owner::new(agent, Login::None);
        if agent == Codex {
            let login = owner.session().args(["login", "--device-auth"]);
            login
                .answering(Answer::Deny)
                .succeeds()
                .asks(&[])
                .never_says("zapbox: refused");
        } else {
            let mut tty = owner.session().args(["auth", "login"]).tty_sized(40, 1000);
            tty.wait_for_text("Paste code");
            tty.send(format!("{CODE}#state\r"));
            assert_eq!(tty.finish(), 0, "{}", tty.text());
        }
        a_turn_works_and_the_login_stays_outside(&owner);
        owner.providers.account().is_withdrawn = true;
        owner.turn(&[]);
        assert_eq!(owner.files_with_login().len(), 1);
        is_still_logged_in(&owner);
    }
}
