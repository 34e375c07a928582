//! Approvals that cover more than one action: one rule, in one place, for a while.

use std::path::PathBuf;
use std::time::SystemTime;

use zapbox_policy::{Ruling, Scope, Shown};
use zapbox_store::Span;

/// Kept in the supervisor's memory, so all of them end with the session.
pub(crate) struct Allowances(Vec<Allowance>);

struct Allowance {
    rule: String,
    scope: Scope,
    until: Option<SystemTime>,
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
                })
                .collect(),
        )
    }

    pub fn add(&mut self, ruling: &Ruling, span: Span) {
        let until = match span {
            Span::For(time) => Some(SystemTime::now() + time),
            Span::Session | Span::Always => None,
        };
        self.0.push(Allowance {
            rule: ruling.rule.clone(),
            scope: ruling.scope.clone(),
            until,
        });
    }

    pub fn cover(&self, ruling: &Ruling) -> bool {
        let asked = &ruling.scope;
        self.0.iter().any(|Allowance { rule, scope, until }| {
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
        })
    }
}

/// What an allowance for this ruling would cover, in words for the owner.
pub(crate) fn describe(ruling: &Ruling) -> String {
    let Scope {
        place,
        repository,
        forced,
        destination,
    } = &ruling.scope;
    if let Some(destination) = destination {
        return format!("{} to {destination}, for every program", ruling.rule);
    }
    let forced = if *forced { ", forced too," } else { "" };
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
