//! One publish is one question, together with its upload.

use zapbox_base::HostRule;
use zapbox_gate::Covers;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::Actor;

use super::permit::Connection;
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
            urls.any(|url| target.is_among(HostRule::for_url(url).as_slice()))
        };
        let is_beside_registry = || {
            let own = target.to_string();
            let is_parent =
                |above: &str, below: &str| below.split_once('.').is_some_and(|it| it.1 == above);
            let _known_by_now = self.is_known(&Connection::new(actor, target));
            let all = self.known_registries();
            (all.map(ToString::to_string)).any(|it| is_parent(&it, &own) || is_parent(&own, &it))
        };
        self.is_publishing(actor) && !self.is_offline() && (is_named() || is_beside_registry())
    }
}
