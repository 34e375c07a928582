//! Which keys stay outside the session, and the placeholders that its variables get for them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use zapbox_agents::Endpoint;
use zapbox_base::{Environment, HostRule, Shown};
use zapbox_guards::{Loans, SHORTEST_KEY};
use zapbox_profiles::{Login, Resolved};

use crate::{Error, Reporter};

/// A shorter login is a word for a server that needs none, and would be masked in ordinary replies.
const SHORTEST_LOGIN: usize = 12;

/// The variables that send an agent to a cloud, whose login is a key to far more than a model.
const CLOUDS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", BEDROCK),
    ("CLAUDE_CODE_USE_VERTEX", VERTEX),
    ("GOOGLE_GENAI_USE_VERTEXAI", VERTEX),
];
const BEDROCK: &str = "a session cannot use your AWS login for Bedrock. Put a Bedrock API key in \
    AWS_BEARER_TOKEN_BEDROCK and set AWS_REGION, and it is lent";
const VERTEX: &str = "a session cannot use your Google Cloud login for Vertex AI. Make a key file for a service \
    account that can only call the model, name it in GOOGLE_APPLICATION_CREDENTIALS, and add \
    --login inside --env GOOGLE_APPLICATION_CREDENTIALS --allow-read FILE";

/// The profile's logins, each with the hosts that the owner has moved it to, and one for each
/// provider of the owner's own.
pub fn logins(profile: &Resolved, endpoints: &[Endpoint], knows_ports: bool) -> Vec<Login> {
    let mut logins = profile.logins.clone();
    for endpoint in endpoints.iter().filter(|_| !profile.logins.is_empty()) {
        let (Some(host), Some(model)) = (HostRule::for_url(&endpoint.url), &endpoint.model) else {
            continue;
        };
        let is_new = |key: &&String| !logins.iter().any(|it| it.has_key(key));
        let keys = Vec::from_iter(model.keys.iter().filter(is_new).cloned());
        logins.push(Login {
            keys,
            ..Login::default()
        });
        let goes_there = |it: &&mut Login| {
            it.moved_by.contains(&model.provider) || model.keys.iter().any(|key| it.has_key(key))
        };
        (logins.iter_mut().filter(goes_there)).for_each(|it| it.hosts.push(host.clone()));
    }
    // There a connection to a local port cannot be led through the proxy.
    logins.retain(|it| knows_ports || it.hosts.iter().all(|host| host.on_loopback().is_none()));
    logins.retain(|it| !it.keys.is_empty() && !it.hosts.is_empty());
    logins
}

/// `owners` are the owner's variables, of which the session may not have been given one that is lent.
pub fn mask_variables(
    loans: &Loans,
    profile: &mut Resolved,
    owners: &Environment,
) -> Result<(), Error> {
    for (name, value) in &owners.0 {
        let text = name.to_string_lossy();
        if loans.is_lent(&text) && !loans.is_login(&text) {
            if value.len() < SHORTEST_KEY {
                let name = Shown::text(name);
                return Err(Error::Setting(format!(
                    "{name} is too short to be lent: a key has at least {SHORTEST_KEY} characters. --env {name} passes it as it is"
                )));
            }
            profile.withheld.retain(|it| *it != text);
            profile.env.retain(|(given, _)| given != name);
            profile.env.push((name.clone(), value.clone()));
        }
    }
    for (name, value) in &mut profile.env {
        let (name, real) = (name.to_string_lossy(), value.as_encoded_bytes());
        if loans.is_lent(&name) || (loans.is_login(&name) && real.len() >= SHORTEST_LOGIN) {
            *value = OsString::from_vec(loans.note_variable(&name, real));
        } else if real.starts_with(b"{") {
            // opencode takes its settings and its logins in variables too.
            *value = OsString::from_vec(loans.mask_logins_in(real));
        }
    }
    Ok(())
}

/// The agent's own requests may then carry a key that zapbox does not know.
pub fn explain_key_command(loans: &Loans, setting: Option<&str>, report: Reporter) {
    if let Some(setting) = setting.filter(|_| loans.lends_login()) {
        loans.note_key_command();
        report(&format!(
            "the agent gets its key from {setting}, which runs in the session, so its commands can get that key too. \
             `zapbox auth login --token` keeps a key outside, and --login inside accepts this"
        ));
    }
}

pub fn explain_clouds(profile: &Resolved, report: Reporter) {
    let is_set = |name: &str| {
        let is_off = |value: &OsString| ["", "0", "false"].iter().any(|it| value == it);
        profile
            .env
            .iter()
            .any(|(given, value)| given == name && !is_off(value))
    };
    let logins = [
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_SECRET_ACCESS_KEY",
        "GOOGLE_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ];
    let is_agents =
        |name: &str| is_set(name) && profile.agent.is_some() && !logins.into_iter().any(is_set);
    (CLOUDS.iter().find(|(name, _)| is_agents(name))).inspect(|(_, advice)| report(advice));
}
