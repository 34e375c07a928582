//! The format of one profile.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, de};
use zapbox_base::HostRule;

use crate::login::LentTable;
use crate::pattern::Pattern;
use crate::places::Template;
use crate::providers::ProvidersTable;
use crate::state::Parts;
use crate::{Agent, Error, runs_later};

const VERSION: i64 = 1;

/// `docs/profiles.md` says what each key means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    version: i64,

    // These apply only to the profile's own agent.
    pub commands: Vec<String>,
    pub install: Option<String>,
    pub login: Option<String>,
    pub token: Option<String>,
    pub token_prefixes: BTreeMap<String, String>,
    pub acp: Vec<String>,
    pub acp_install: Option<String>,
    pub args: Vec<String>,
    pub resume: Vec<String>,
    pub state: Vec<Template>,
    pub state_files: BTreeMap<Template, String>,
    pub parts: BTreeMap<Template, Parts>,
    pub logins: Vec<Template>,
    pub lent: Vec<LentTable>,
    pub keys: Vec<Pattern>,
    #[serde(deserialize_with = "host_rules")]
    pub hosts: Vec<HostRule>,
    #[serde(deserialize_with = "host_rules")]
    pub telemetry: Vec<HostRule>,
    pub endpoints: Vec<String>,
    pub providers: Vec<ProvidersTable>,
    pub loads_dotenv: bool,

    pub places: BTreeMap<String, Template>,
    pub system: Vec<Template>,
    pub essential: Vec<Template>,
    pub closed: Vec<Template>,
    pub readable: Vec<Template>,
    pub linked: Vec<Template>,
    pub linked_entries: Vec<Template>,
    pub installation: Vec<String>,
    pub sought: Vec<Pattern>,
    pub startup: Vec<Template>,
    pub bin: Vec<Template>,
    pub private: Vec<Template>,
    pub cached: Vec<Template>,
    pub carried: BTreeMap<String, Template>,
    pub unset: Vec<Pattern>,
    pub paths: BTreeMap<String, Template>,
    pub secrets: Vec<Template>,
    pub key_folders: Vec<Template>,
    pub not_keys: Vec<Pattern>,
    pub credentials: Vec<Template>,
    pub settings: Vec<Template>,
    pub withhold: Vec<Pattern>,
    pub harmless: Vec<Pattern>,
    pub env: BTreeMap<String, String>,
    pub caches: BTreeMap<String, String>,
    pub reused: Vec<String>,
    pub devices: Vec<Template>,
    pub sockets: Vec<Template>,
    pub resolvers: Vec<Template>,
    pub build_output: Vec<String>,
    pub quiet: Vec<Template>,
    #[serde(deserialize_with = "host_rules")]
    pub quiet_hosts: Vec<HostRule>,
    pub closed_sockets: Vec<Pattern>,
    /// These apply to every session, since one agent can write another's settings.
    pub runs_later: Vec<runs_later::RunsLaterTable>,
}

impl Profile {
    pub fn parse(text: &str, file: &Path) -> Result<Profile, Error> {
        let error = |offset: usize, problem: String| Error::Profile {
            file: file.to_owned(),
            line: 1 + text
                .bytes()
                .take(offset)
                .filter(|&byte| byte == b'\n')
                .count(),
            problem,
        };
        let wrong_version = || {
            let problem = format!("this zapbox reads only profiles that say `version = {VERSION}`");
            error(
                text.find("\nversion").map_or(0, |newline| newline + 1),
                problem,
            )
        };
        match toml::from_str::<Profile>(text) {
            Ok(profile) if profile.version == VERSION => Ok(profile),
            Ok(_) => Err(wrong_version()),
            // A later format has keys that this one lacks; its version is the real cause.
            Err(_) if stated_version(text).is_some_and(|version| version != VERSION) => {
                Err(wrong_version())
            }
            Err(cause) => Err(error(
                cause.span().map_or(0, |span| span.start),
                cause.message().to_owned(),
            )),
        }
    }

    /// Adds `other` to this profile. Lists only grow, so nothing hidden is uncovered.
    pub fn add(&mut self, other: Profile) {
        self.install = other.install.or(self.install.take());
        self.login = other.login.or(self.login.take());
        self.token = other.token.or(self.token.take());
        self.token_prefixes.extend(other.token_prefixes);
        self.acp_install = other.acp_install.or(self.acp_install.take());
        // One command line, which cannot be added to another.
        if !other.acp.is_empty() {
            self.acp = other.acp;
        }
        if !other.resume.is_empty() {
            self.resume = other.resume;
        }
        self.commands.extend(other.commands);
        self.args.extend(other.args);
        self.state.extend(other.state);
        self.state_files.extend(other.state_files);
        for (folder, parts) in other.parts {
            self.parts.entry(folder).or_default().add(parts);
        }
        self.logins.extend(other.logins);
        self.lent.extend(other.lent);
        self.keys.extend(other.keys);
        self.hosts.extend(other.hosts);
        self.telemetry.extend(other.telemetry);
        self.endpoints.extend(other.endpoints);
        self.providers.extend(other.providers);
        self.loads_dotenv |= other.loads_dotenv;
        for (variable, default) in other.places {
            self.places.entry(variable).or_insert(default);
        }
        self.system.extend(other.system);
        self.essential.extend(other.essential);
        self.closed.extend(other.closed);
        self.readable.extend(other.readable);
        self.linked.extend(other.linked);
        self.linked_entries.extend(other.linked_entries);
        self.installation.extend(other.installation);
        self.sought.extend(other.sought);
        self.startup.extend(other.startup);
        self.bin.extend(other.bin);
        self.private.extend(other.private);
        self.cached.extend(other.cached);
        self.carried.extend(other.carried);
        self.unset.extend(other.unset);
        self.paths.extend(other.paths);
        self.secrets.extend(other.secrets);
        self.key_folders.extend(other.key_folders);
        self.not_keys.extend(other.not_keys);
        self.credentials.extend(other.credentials);
        self.settings.extend(other.settings);
        self.withhold.extend(other.withhold);
        self.harmless.extend(other.harmless);
        self.env.extend(other.env);
        self.caches.extend(other.caches);
        self.reused.extend(other.reused);
        self.devices.extend(other.devices);
        self.sockets.extend(other.sockets);
        self.resolvers.extend(other.resolvers);
        self.build_output.extend(other.build_output);
        self.quiet.extend(other.quiet);
        self.quiet_hosts.extend(other.quiet_hosts);
        self.closed_sockets.extend(other.closed_sockets);
        self.runs_later.extend(other.runs_later);
    }

    /// The agent that this profile describes.
    pub fn agent(&self, name: String) -> Agent {
        Agent {
            name,
            install: self.install.clone(),
            login: self.login.clone(),
            token: self.token.clone(),
            token_prefixes: self.token_prefixes.clone(),
            args: self.args.clone(),
            resume: self.resume.clone(),
            acp: self.acp.clone(),
            acp_install: self.acp_install.clone(),
        }
    }

    /// All that belongs to this profile's agent alone.
    pub fn agents_own(&self) -> impl Iterator<Item = &Template> {
        self.state
            .iter()
            .chain(self.state_files.keys())
            .chain(self.logins.iter().filter(|it| !self.state.contains(it)))
    }
}

pub fn host_rules<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<HostRule>, D::Error> {
    let parse = |text: &String| {
        HostRule::parse(text)
            .map_err(|cause| de::Error::custom(format!("{text:?} is not a host: {cause}")))
    };
    Vec::deserialize(list)?.iter().map(parse).collect()
}

fn stated_version(text: &str) -> Option<i64> {
    text.parse::<toml::Table>()
        .ok()?
        .get("version")?
        .as_integer()
}
