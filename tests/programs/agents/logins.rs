//! The real agents with a lent login, against the providers' stand-in. `long::logins` has the other kinds.

use std::collections::BTreeSet;

use zapbox_test_support::Answer;
use zapbox_test_support::https::Seen;

use super::model::{FINISHED, PROMPT};
use super::owner::{Login, Owner};
use super::providers::{MARK, credential, is_model_call, now};
use super::rig::Agent;

/// One test of a scenario for each name and its arguments.
macro_rules! cases {
    ($($scenario:ident { $($name:ident: $arguments:tt,)* })*) => {$(
        mod $scenario {
            use super::*;
            $(
                #[test]
                fn $name() {
                    $scenario $arguments;
                }
            )*
        }
    )*};
}

pub(crate) use cases;

cases! {
    a_turn_works_and_the_login_stays_outside {
        claude_key_in_variable: (&Owner::new(Agent::Claude, Login::KeyInVariable)),
        codex_key_in_file: (&Owner::new(Agent::Codex, Login::KeyInFile)),
        gemini_key_in_file: (&Owner::new(Agent::Gemini, Login::KeyInFile)),
        opencode_key_in_file: (&Owner::new(Agent::Opencode, Login::KeyInFile)),
    }
    an_expired_subscription_is_renewed_for_both_sides {
        claude: (Agent::Claude),
        codex: (Agent::Codex),
    }
}

pub fn a_turn_works_and_the_login_stays_outside(owner: &Owner) -> Vec<Seen> {
    let (model, before) = (&owner.providers.model, owner.files_with_login());
    let requests = owner.turn(&[owner.search()]);
    model.was_told(0, "searched");
    assert!(!model.told(0).contains("found in"), "{}", model.told(0));
    assert_eq!(owner.files_with_login(), before);
    if owner.login == Login::Loopback {
        assert!(model.head().contains(&MARK.to_ascii_lowercase()) || owner.agent == Agent::Gemini);
    } else {
        assert!(requests.iter().any(is_model_call));
    }
    for request in requests.iter().filter(|it| !credential(it).is_empty()) {
        assert!(credential(request).contains(MARK), "{:?}", request.head);
    }
    requests
}

pub fn an_expired_subscription_is_renewed_for_both_sides(agent: Agent) {
    let owner = Owner::new(agent, Login::Subscription);
    owner.providers.account().expiry = now() - 60;
    owner.subscribe();
    let requests = a_turn_works_and_the_login_stays_outside(&owner);
    if agent == Agent::Codex {
        let mut calls = requests.iter().filter(|it| is_model_call(it));
        assert!(calls.all(|it| it.header("upgrade") == "websocket"));
    }
    is_still_logged_in(&owner);
    assert_eq!(owner.providers.account().round, 1);
}

/// The real store has the newest tokens and no placeholder, and the agent outside works with them.
#[track_caller]
pub fn is_still_logged_in(owner: &Owner) {
    let stored = owner.scratch.read(owner.scratch.home().join(owner.store()));
    let account = owner.providers.account();
    assert!(
        stored.contains(&account.access()) && stored.contains(&account.refresh()),
        "{stored}"
    );
    let texts = Vec::from_iter(stored.split('"'));
    let is_token = |it: &&[&str]| {
        it[0].to_lowercase().ends_with("token") || ["access", "refresh"].contains(&it[0])
    };
    assert!(
        texts
            .windows(3)
            .filter(is_token)
            .all(|it| it[2].contains(MARK)),
        "{stored}"
    );
    assert!(account.round > 0 && account.bad_refreshes == 0);
    drop(account);
    owner.turn_outside(&[]);
}

/// What a server could tell a client by. Ids and lengths differ between any two runs.
pub fn model_calls(requests: &[Seen]) -> BTreeSet<String> {
    let describe = |request: &Seen| {
        let head = &request.head;
        let names = BTreeSet::from_iter(head.headers.keys().map(|it| it.as_str()));
        let kept = [
            "user-agent",
            "accept",
            "accept-encoding",
            "anthropic-beta",
            "openai-beta",
            "chatgpt-account-id",
            "sec-websocket-extensions",
        ];
        let (values, key) = (kept.map(|it| request.header(it)), credential(request));
        format!(
            "{} {} {} {:?} {key} {names:?} {values:?}",
            head.method,
            request.host(),
            head.uri,
            head.version
        )
    };
    requests
        .iter()
        .filter(|it| is_model_call(it))
        .map(describe)
        .collect()
}

#[test]
fn the_search_finds_a_login_that_is_left_inside() {
    let owner = Owner::new(Agent::Claude, Login::KeyInVariable);
    owner.providers.model.will(&[owner.search()]);
    let session = owner
        .headless(owner.session())
        .options(["--login", "inside"]);
    owner.is_undisturbed(&session.answering(Answer::Deny));
    owner.providers.model.was_told(0, "found in a variable");
    owner.providers.model.was_told(0, "found in /proc");
}

#[test]
fn claude_codes_tui_remembers_that_the_key_is_approved() {
    the_tui_has_no_new_dialog(&Owner::new(Agent::Claude, Login::KeyInVariable));
}

pub fn the_tui_has_no_new_dialog(owner: &Owner) {
    let before = owner.files_with_login();
    owner.providers.model.will(&[owner.search()]);
    let mut tty = owner.session().arg(PROMPT).tty_sized(40, 120);
    tty.wait_for_text(FINISHED);
    assert_eq!(owner.scratch.probes(), []);
    let told = owner.providers.model.told(0);
    assert!(!told.contains("found in"), "{told}");
    assert_eq!(owner.files_with_login(), before);
}
