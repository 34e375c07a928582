//! Logins in a real Secret Service, on a bus of the test's own. `long::keyring` has Gemini CLI's.

use serde_json::json;
use zapbox_test_support::{Answer, Cmd, Running};

use super::logins::a_turn_works_and_the_login_stays_outside;
use super::model::FINISHED;
use super::owner::{Login, Owner};
use super::providers::{MARK, now};
use super::rig::Agent;

/// A bus with an unlocked keyring, in the scratch home.
const SERVICE: &str = r#"dbus-daemon --session --nofork --address="$DBUS_SESSION_BUS_ADDRESS" &
    until dbus-send --session / org.example.Hello 2>/dev/null; do sleep 0.1; done
    printf password | gnome-keyring-daemon --foreground --unlock --components=secrets &
    until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner \
        string:org.freedesktop.secrets 2>/dev/null; do sleep 0.1; done
    printf x | secret-tool store --label test service test && echo ready
    wait"#;

pub fn with_bus(agent: Agent, login: Login) -> Owner {
    let mut owner = Owner::new(agent, login);
    let address = format!("unix:path={}/bus", owner.scratch.outside().display());
    owner.variables.push(("DBUS_SESSION_BUS_ADDRESS", address));
    owner
}

pub fn start_keyring(owner: &Owner) -> Running<'_> {
    let mut service = owner.equip(owner.scratch.bare_sh(SERVICE)).spawn();
    service.wait_for_text("ready");
    service
}

pub fn secret_tool<'a>(owner: &'a Owner, args: &[&str]) -> Cmd<'a> {
    owner.equip(owner.scratch.bare(["secret-tool"]).args(args))
}

/// Codex itself makes the item. An expired subscription then takes the key's place in it.
pub fn subscribe_codex(owner: &Owner, store: &str) {
    owner.configure(json!({"cli_auth_credentials_store": store}));
    let key = owner.providers.account().key();
    let login = owner.bare().args(["login", "--with-api-key"]);
    login.stdin(key).run().succeeds();
    let found = secret_tool(owner, &["search", "service", "Codex Auth"]).run();
    let attributes = found
        .stderr
        .lines()
        .filter_map(|it| it.strip_prefix("attribute.")?.split_once(" = "));
    owner.providers.account().expiry = now() - 60;
    secret_tool(owner, &["store", "--label", "Codex"])
        .args(attributes.flat_map(<[&str; 2]>::from))
        .stdin(owner.subscription().to_string())
        .run()
        .succeeds();
}

/// The keyring has one item for Codex, with the newest tokens, and no file has any.
#[track_caller]
pub fn codex_is_still_logged_in(owner: &Owner) {
    let found = secret_tool(owner, &["search", "--all", "service", "Codex Auth"]).run();
    let account = owner.providers.account();
    found.shows(&account.access()).shows(&account.refresh());
    assert_eq!(found.stdout.matches(MARK).count(), 3, "{found}");
    assert!(account.round > 0 && account.bad_refreshes == 0);
    drop(account);
    assert!(
        !owner
            .scratch
            .exists(owner.scratch.home().join(owner.store()))
    );
    assert_eq!(owner.files_with_login(), [""; 0]);
    owner.turn_outside(&[]);
}

#[test]
fn codexs_login_is_lent_from_the_keyring_and_renewed_there() {
    let owner = with_bus(Agent::Codex, Login::None);
    let _keyring = start_keyring(&owner);
    subscribe_codex(&owner, "keyring");
    a_turn_works_and_the_login_stays_outside(&owner);
    codex_is_still_logged_in(&owner);

    owner.session().args(["login", "status"]).run().succeeds();
    owner
        .session()
        .arg("logout")
        .run()
        .exits(125)
        .says("outside zapbox");

    // A program of that name in the project is not the one that is run.
    let planted = owner
        .scratch
        .script("bin/secret-tool", "#!/bin/sh\ntouch \"$HOME/planted\"\n");
    let path = format!(
        "{}:{}",
        planted.parent().unwrap().display(),
        owner.variables[0].1
    );
    owner.providers.model.will(&[]);
    let session = owner.headless(owner.session()).env("PATH", path);
    session.answering(Answer::Deny).succeeds().shows(FINISHED);
    assert!(!owner.scratch.exists(owner.scratch.home().join("planted")));
}
