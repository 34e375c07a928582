//! Approvals that cover more than one action: one rule, in one place, for a while.

use std::path::PathBuf;
use std::time::SystemTime;

use zapbox_base::Shown;
use zapbox_policy::{Ruling, Scope};
use zapbox_store::{BUILD_FOLDER_SCOPE, Span};

/// Kept in the supervisor's memory, so all of them end with the session.
pub(crate) struct Allowances(Vec<Allowance>);

struct Allowance {
    rule: String,
    scope: Scope,
    until: Option<SystemTime>,
    /// The probe whose answer gave it. `None` for `--approve`.
    probe: Option<String>,
}

impl Allowances {
    /// `--approve`: each rule holds everywhere for the whole session, but not when forced.
    pub fn in_advance(rules: Vec<String>) -> Allowances {
        let everywhere = Scope {
            place: PathBuf::from("/"),
            ..Scope::default()
        };
        Allowances(
            rules
                .into_iter()
                .map(|rule| Allowance {
                    rule,
                    scope: everywhere.clone(),
                    until: None,
                    probe: None,
                })
                .collect(),
        )
    }

    pub fn add(&mut self, ruling: &Ruling, span: Span, probe: &str) {
        let until = match span {
            Span::For(time) => Some(SystemTime::now() + time),
            Span::Session | Span::Always => None,
        };
        self.0.push(Allowance {
            rule: ruling.rule.clone(),
            scope: ruling.scope.clone(),
            until,
            probe: Some(probe.to_owned()),
        });
    }

    pub fn cover(&self, ruling: &Ruling) -> bool {
        self.find(ruling).is_some()
    }

    /// Names the allowance that covers this ruling.
    pub fn covering(&self, ruling: &Ruling) -> Option<String> {
        Some(match &self.find(ruling)?.probe {
            Some(probe) => format!("the allowance from probe {probe}"),
            None => format!("--approve {}", ruling.rule),
        })
    }

    fn find(&self, ruling: &Ruling) -> Option<&Allowance> {
        let asked = &ruling.scope;
        self.0.iter().find(
            |Allowance {
                 rule, scope, until, ..
             }| {
                // A repository inside another one is another repository.
                let in_place = if scope.repository {
                    asked.place == scope.place
                } else {
                    asked.place.starts_with(&scope.place)
                };
                *rule == ruling.rule
                    && in_place
                    && (scope.destination.is_none() || scope.destination == asked.destination)
                    && (scope.forced || !asked.forced)
                    && until.is_none_or(|until| SystemTime::now() < until)
            },
        )
    }
}

/// What an allowance for this ruling would cover, in words for the owner.
pub(crate) fn describe(ruling: &Ruling) -> String {
    let Scope {
        place,
        repository,
        forced,
        is_build_folder,
        destination,
    } = &ruling.scope;
    if *is_build_folder {
        let folder = Shown::text(place.as_os_str());
        return format!("{BUILD_FOLDER_SCOPE} {folder}; always marks it as disposable");
    }
    if let Some(destination) = destination {
        return format!("{} to {destination}, for every program", ruling.rule);
    }
    let forced = match (forced, &*ruling.rule) {
        (false, _) => "",
        (true, crate::lend::CREDENTIALS) => ", changes too,",
        (true, _) => ", forced too,",
    };
    let kind = if *repository {
        "in the repository"
    } else {
        "under"
    };
    format!(
        "{}{forced} {kind} {}",
        Shown::text(ruling.rule.as_ref()),
        Shown::text(place.as_os_str())
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lend::{CREDENTIALS, PUSH};

    #[test]
    fn the_wider_allowance_is_named_for_what_it_adds() {
        for (rule, words) in [(PUSH, "forced too"), (CREDENTIALS, "changes too")] {
            let ruling = Ruling {
                verdict: zapbox_policy::Verdict::Ask,
                rule: rule.into(),
                reason: String::new(),
                observe: false,
                subject: None,
                scope: Scope {
                    forced: true,
                    ..Scope::default()
                },
            };
            assert!(describe(&ruling).contains(words), "{rule}");
        }
    }
}
