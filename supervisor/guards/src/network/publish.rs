//! One publish is one question, together with its upload.

use zapbox_base::Host;
use zapbox_gate::Covers;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::Actor;

use super::{NetworkGuard, Target};

impl NetworkGuard {
    /// Whether this is the very program that was approved, and not a script that it runs on the way.
    pub(super) fn is_publishing(&self, actor: Option<&Actor>) -> bool {
        let caller = actor.and_then(|it| it.lineage().first());
        (self.gate.grants()).is_held(caller.map(|it| it.process), &Covers::Rule(RuleId::PUBLISH))
    }

    /// Whether an approved publish dials a host that its command names, or a registry's own host for
    /// uploads. A project's settings can name any other, which the owner has not seen.
    pub(super) fn publishes_to(&self, actor: Option<&Actor>, target: &Target) -> bool {
        let is_named = || {
            let words = actor
                .into_iter()
                .flat_map(|it| it.lineage().first())
                .flat_map(|it| &it.argv);
            let mut urls = words.filter_map(|word| word.to_str()?.rsplit('=').next());
            urls.any(|url| target.is_among(zapbox_base::HostRule::for_url(url).as_slice()))
        };
        let is_beside_registry = || {
            let name = target.host.to_string();
            let above = name
                .split_once('.')
                .and_then(|(_, rest)| Host::parse(rest.as_bytes()).ok());
            let is_known = |host| {
                self.is_known(&Target {
                    host,
                    port: target.port,
                })
            };
            // A registry may also be below the host that takes its uploads.
            above.is_some_and(is_known)
                || Host::parse(format!("index.{name}").as_bytes()).is_ok_and(is_known)
        };
        self.is_publishing(actor) && !self.is_offline() && (is_named() || is_beside_registry())
    }
}
