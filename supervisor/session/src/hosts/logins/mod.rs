//! The logins for private registries, from the package managers' own settings.
//!
//! A login goes only to a URL that the owner's own settings give with it. One that is kept under a
//! name that only the project gives a URL for goes nowhere, since a session could change that URL.

mod cargo;
mod indexes;
mod maven;
mod node;
#[cfg(test)]
mod tests;

use std::path::Path;

use zapbox_base::paths;
use zapbox_guards::network::RegistryLogin;

use super::Owner;
pub use node::NPMRCS;

const LARGEST_NPMRC: u64 = 1 << 16;

pub fn of_owner(owner: &Owner) -> Vec<RegistryLogin> {
    let readers = [maven::logins, cargo::logins, indexes::logins, node::logins];
    readers.iter().flat_map(|read| read(owner)).collect()
}

/// No link is followed and no variable is filled in: either would let a session pick the secret.
pub fn of_project(project: &Path) -> Vec<RegistryLogin> {
    let content = paths::read(&project.join(".npmrc"), LARGEST_NPMRC).unwrap_or_default();
    node::in_npmrc(node::npmrc(&String::from_utf8_lossy(&content), &|_| None).collect())
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

/// Fills in each `${NAME}`, `${NAME?}`, `${NAME:-DEFAULT}` and `${env.NAME}`. `None` if one is not set.
fn expanded(text: &str, variables: Variables) -> Option<String> {
    let mut parts = text.split("${");
    let mut filled = parts.next()?.to_owned();
    for part in parts {
        let (reference, rest) = part.split_once('}')?;
        let (name, default) = reference.split_once('-').unzip();
        let name = name.unwrap_or(reference).trim_end_matches([':', '?']);
        filled += variables(name.trim_start_matches("env.")).or(default)?;
        filled += rest;
    }
    Some(filled)
}

/// A setting's value without its quotes, or without the comment after it.
pub fn unquoted(value: &str) -> &str {
    let value = value.trim();
    let quoted = |quote| Some(value.strip_prefix(quote)?.split_once(quote)?.0);
    let plain = || value.split(" #").flat_map(|it| it.split(" ;")).next();
    (quoted('"').or(quoted('\'')).or_else(plain)).map_or(value, str::trim)
}

/// Each of these files as TOML. One that is broken is left out.
fn tables(owner: &Owner, templates: &[&str]) -> Vec<serde_json::Value> {
    let texts = owner.texts(templates);
    Vec::from_iter(texts.iter().filter_map(|it| toml::from_str(it).ok()))
}

/// How cargo and uv spell a registry's name in a variable's.
fn in_variable(name: &str) -> String {
    (name.to_uppercase()).replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}
