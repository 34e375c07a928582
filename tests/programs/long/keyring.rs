//! More logins that an agent keeps in the keyring, or in an encrypted file.

use serde_json::json;
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Chat};

use crate::agents::keyring::*;
use crate::agents::logins::{a_turn_works_and_the_login_stays_outside, cases};
use crate::agents::model::{FINISHED, PROMPT, shell};
use crate::agents::owner::{Login, Owner};
use crate::agents::providers::{MARK, now};
use crate::agents::rig::Agent::{Claude, Codex, Gemini};
use crate::agents::rig::INSTALLED;

const ENCRYPTED: &str = ".gemini/gemini-credentials.json";

/// The two commands of macOS's `security` that zapbox uses, over a folder that no session can read.
const SECURITY: &str = r#"#!/bin/sh
    if [ "$1" = -i ]; then read -r line; eval "set -- $line"; else echo "$1" >>~/.ssh/in-arguments; fi
    case $1 in
    find-generic-password) cat ~/.ssh/"$4 of $6" && echo ;;
    add-generic-password) perl -e 'print pack "H*", $ARGV[0]' "$8" >~/.ssh/"$4 of $6" ;;
    esac"#;

cases! {
    claude_codes_subscription_is_lent_from_the_keychain_and_renewed_there {
        short: (0),
        too_long_for_a_line: (3000),
    }
    geminis_typed_key_is_lent {
        from_the_keyring: (true),
        from_its_encrypted_file: (false),
    }
    geminis_account_is_lent_and_renewed {
        in_the_keyring: (true),
        in_its_encrypted_file: (false),
    }
}

fn gemini(login: Login, has_keyring: bool) -> Owner {
    if has_keyring {
        with_bus(Gemini, login)
    } else {
        Owner::new(Gemini, login)
    }
}

/// Runs a line of JavaScript outside, with Gemini CLI's own library as `core`.
fn with_geminis_library(owner: &Owner, line: &str) -> String {
    let script = format!(
        "const folder = '{INSTALLED}/../lib/node_modules/@google/gemini-cli/bundle/';
        const name = require('fs').readdirSync(folder).find(it => it.startsWith('core-'));
        import(folder + name).then(async core => {{ {line}; process.exit() }})"
    );
    let node = owner
        .scratch
        .bare([format!("{INSTALLED}/node"), "-e".into(), script]);
    owner.equip(node).run().succeeds().stdout.clone()
}

fn geminis_typed_key_is_lent(has_keyring: bool) {
    let owner = gemini(Login::None, has_keyring);
    let _keyring = has_keyring.then(|| start_keyring(&owner));
    let key = owner.providers.account().key();
    with_geminis_library(&owner, &format!("await core.saveApiKey('{key}')"));
    let file = owner.scratch.home().join(ENCRYPTED);
    assert_eq!(file.exists(), !has_keyring);
    a_turn_works_and_the_login_stays_outside(&owner);
    owner.turn_outside(&[]);
    if !has_keyring {
        owner.providers.model.will(&[shell(format!(
            "cat ~/{ENCRYPTED} {file:?} ~/.gemini/settings.json"
        ))]);
        owner
            .headless(owner.session())
            .answering(Answer::Approve)
            .succeeds();
        let told = owner.providers.model.told(0);
        assert!(
            told.contains("selectedType") && !told.contains(&owner.scratch.read(&file)[..20]),
            "{told}"
        );
    }
}

fn geminis_account_is_lent_and_renewed(has_keyring: bool) {
    let mut owner = gemini(Login::Subscription, has_keyring);
    owner
        .variables
        .push(("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", "true".into()));
    let _keyring = has_keyring.then(|| start_keyring(&owner));
    // Gemini CLI moves it out of the plain file.
    owner.turn_outside(&[]);
    owner.providers.account().is_withdrawn = true;
    let storage = "const storage = new core.MCPOAuthTokenStorage('gemini-cli-oauth');
        const login = await storage.getCredentials('main-account');";
    with_geminis_library(
        &owner,
        &format!("{storage} login.token.expiresAt = 1; await storage.setCredentials(login)"),
    );
    let load = &format!("{storage} console.log(login)");
    assert_eq!(owner.files_with_login(), [""; 0]);

    a_turn_works_and_the_login_stays_outside(&owner);
    let (stored, account) = (
        with_geminis_library(&owner, load),
        owner.providers.account(),
    );
    assert!(
        account.round == 1
            && stored.contains(&account.access())
            && stored.contains(&account.refresh()),
        "{stored}"
    );
    drop(account);
    assert!(
        !owner
            .scratch
            .exists(owner.scratch.home().join(owner.store()))
    );
    owner.turn_outside(&[]);
}

#[test]
fn a_session_follows_when_another_renews_codexs_login_in_the_keyring() {
    let owner = with_bus(Codex, Login::None);
    let _keyring = start_keyring(&owner);
    subscribe_codex(&owner, "auto");
    owner
        .providers
        .model
        .will(&[shell("touch paused; until [ -e go ]; do sleep 0.1; done")]);
    let mut first = owner.headless(owner.session()).patient().spawn();
    first.wait_for("the pause", |_| {
        owner.scratch.exists("paused").then_some(())
    });

    // Its prompt is not the script's.
    owner.providers.account().is_withdrawn = true;
    owner
        .session()
        .args(["exec", "hello"])
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    owner.scratch.write("go", "");
    owner.is_undisturbed(&first.finish_answering(|_| Answer::Deny));
    codex_is_still_logged_in(&owner);
}

#[test]
fn a_chat_session_is_lent_codexs_login_from_the_keyring() {
    let owner = with_bus(Codex, Login::None);
    let _keyring = start_keyring(&owner);
    subscribe_codex(&owner, "keyring");
    let chat = Chat::with_variables(
        &owner.scratch,
        ChatKind::Private,
        "",
        owner.variables.clone(),
    );
    chat.start("agent=codex").ask(PROMPT, FINISHED);
    codex_is_still_logged_in(&owner);
}

#[test]
fn a_login_that_cannot_be_lent_from_the_keyring_says_why_and_is_not_spent() {
    let owner = with_bus(Codex, Login::None);
    let _keyring = start_keyring(&owner);
    owner.configure(json!({"cli_auth_credentials_store": "keyring"}));
    let status = || owner.session().args(["login", "status"]);
    status().run().fails().says("has no login for this agent");
    subscribe_codex(&owner, "keyring");
    status()
        .options(["--login", "inside"])
        .run()
        .fails()
        .says("can only be lent");
    status().run().succeeds();
    assert_eq!(owner.providers.account().bad_refreshes, 0);

    // Its file is the real one again, once Codex keeps its login there.
    owner.configure(json!({}));
    owner.subscribe();
    a_turn_works_and_the_login_stays_outside(&owner);
    crate::agents::logins::is_still_logged_in(&owner);
}

fn with_keychain() -> Owner {
    let mut owner = Owner::new(Claude, Login::None);
    let security = owner
        .scratch
        .script(owner.scratch.root().join("bin/security"), SECURITY);
    owner.variables[0].1 += &format!(":{}", security.parent().unwrap().display());
    owner
        .variables
        .extend([("ZAPBOX_KEYCHAIN", "1".into()), ("USER", "me".into())]);
    owner
}

/// With no file broker, as on macOS.
fn claude_codes_subscription_is_lent_from_the_keychain_and_renewed_there(padding: usize) {
    let owner = with_keychain();
    owner.providers.account().expiry = now() - 60;
    let mut login = owner.subscription();
    login["more"] = "x".repeat(padding).into();
    let item = owner.write(".ssh/Claude Code-credentials of me", login);
    for _ in 0..2 {
        owner.providers.model.will(&[owner.search()]);
        let session = owner
            .headless(owner.session())
            .options(["--files", "direct"]);
        session
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[])
            .shows(FINISHED)
            .never_says(MARK);
        owner.providers.model.was_told(0, "searched");
        assert!(!owner.providers.model.told(0).contains("found in"));
    }
    assert_eq!(owner.files_with_login(), [item.display().to_string()]);
    assert!(
        !owner
            .scratch
            .exists(owner.scratch.home().join(owner.store()))
    );
    let (stored, account) = (owner.scratch.read(&item), owner.providers.account());
    assert!(stored.contains(&account.access()) && stored.contains(&account.refresh()));
    assert_eq!((account.round, account.bad_refreshes), (1, 0));
    let in_arguments = owner.scratch.read(item.with_file_name("in-arguments"));
    assert_eq!(in_arguments.contains("add-"), padding > 0);
}

#[test]
fn claude_codes_key_is_lent_from_the_keychain() {
    let owner = with_keychain();
    let key = owner.providers.account().key();
    owner.write(".ssh/Claude Code of me", key);
    a_turn_works_and_the_login_stays_outside(&owner);
}
