//! Tells the owner of a rule that probably does less than they think. None of these stops a session.

use std::path::Path;

use zapbox_base::Context;
use zapbox_policy::UserRule;
use zapbox_shim::search;

use super::{Config, excerpt};

impl Config {
    pub(super) fn with_doubts(mut self, context: &Context, project: &Path) -> Config {
        for rule in &self.rules {
            let doubt = list(rule, context).or_else(|| file_as_program(rule, context, project));
            let id = || excerpt(&rule.id(), context);
            self.notices
                .extend(doubt.map(|doubt| format!("{}: {doubt}", id())));
        }
        self
    }
}

fn list(rule: &UserRule, context: &Context) -> Option<String> {
    let held = match &rule.listed()?[..] {
        [] => "matches nothing".to_owned(),
        items => format!(
            "holds for \"{}\"",
            excerpt(&items.join("\" and \""), context)
        ),
    };
    Some(format!(
        "this looks like a list, and {held}; write a separate rule for each command"
    ))
}

fn file_as_program(rule: &UserRule, context: &Context, project: &Path) -> Option<String> {
    let name = rule
        .bare_name()
        .filter(|name| project.join(name).exists())?;
    let is_installed = search::programs(name.as_ref(), context.env.get("PATH"))
        .next()
        .is_some();
    (!is_installed && !rule.programs().is_empty()).then(|| {
        let name = excerpt(name, context);
        format!("this names a program; write path:{name} for the project's {name}, or cmd:{name}")
    })
}
