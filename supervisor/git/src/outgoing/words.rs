//! A push, in words for the owner. The warnings come first, and the session's text is quoted.

use std::collections::BTreeSet;
use std::fmt;

use zapbox_base::Shown;

use super::contents::cut;
use super::{Named, Outgoing, Update};

const MOST_COMMITS: usize = 20;
const MOST_OTHERS: usize = 8;
/// In bytes.
const LONGEST_NAME: usize = 120;

impl fmt::Display for Outgoing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.updates.is_empty() {
            return f.write_str("It has nothing to send, going by the last fetch.");
        }
        let updates = |is_wanted: fn(&Update) -> bool| {
            let mut wanted = Vec::from_iter(self.updates.iter().filter(|it| is_wanted(it)));
            wanted.sort_by_key(|it| it.is_tag());
            Vec::from_iter(wanted.into_iter().map(update))
        };
        let places = BTreeSet::from_iter(self.secrets.iter().map(|it| &it.name));
        let secrets = places.into_iter().map(|it| quoted(it)).collect();
        let options = self.options.iter().map(|it| quoted(it)).collect();
        let commit = |Named { id, name }: &Named| format!("{id:.7} {}", quoted(name));
        let commits = match self.commits.len() {
            1 => "1 commit:".to_owned(),
            count => format!("{count} commits:"),
        };
        let sentences = [
            list(
                "WARNING: there seems to be a secret in",
                secrets,
                MOST_OTHERS,
            ),
            list("It deletes", updates(Update::deletes), MOST_OTHERS),
            list(
                "It is forced, and overwrites",
                updates(|it| it.is_forced),
                MOST_OTHERS,
            ),
            list("It sets", updates(|it| !it.destroys()), MOST_OTHERS),
            list("Its push options are", options, MOST_OTHERS),
            list(
                &commits,
                self.commits.iter().map(commit).collect(),
                MOST_COMMITS,
            ),
        ];
        f.write_str(&Vec::from_iter(sentences.into_iter().flatten()).join(" "))
    }
}

fn update(update: &Update) -> String {
    let Update { name, new, .. } = update;
    let kinds = [
        ("branch", "refs/heads/"),
        ("tag", "refs/tags/"),
        ("ref", ""),
    ];
    let named = |(kind, start)| Some(format!("{kind} {}", quoted(name.strip_prefix(start)?)));
    let name = kinds.into_iter().find_map(named).unwrap_or_default();
    match (update.deletes(), update.is_forced) {
        (true, _) => name,
        (_, true) => format!("{name} with {new:.7}"),
        _ => format!("{name} to {new:.7}"),
    }
}

/// `None` if there are no items.
fn list(start: &str, mut items: Vec<String>, most: usize) -> Option<String> {
    if let more @ 1.. = items.len().saturating_sub(most) {
        items.splice(most.., [format!("and {more} more")]);
    }
    (!items.is_empty()).then(|| format!("{start} {}.", items.join(", ")))
}

fn quoted(text: &str) -> String {
    Shown::command(&[cut(text, LONGEST_NAME).into()]).to_string()
}
