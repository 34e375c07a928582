//! The models and MCP servers that the user has pointed an agent at.
//!
//! They are read once, before the agent starts, because a session can write these files. A
//! project's file counts only where the user has told the agent to trust it.

#[cfg(test)]
mod tests;

use std::ffi::OsString;

use crate::LaunchContext;

pub struct Endpoint {
    pub url: String,
    /// `None` for an MCP server.
    pub model: Option<Model>,
}

pub struct Model {
    /// The variable that holds the URL, or the provider that the settings give it to.
    pub provider: String,
    /// The variables, and the fields of the agent's files, that the settings name as its key.
    pub keys: Vec<String>,
}

impl Endpoint {
    pub(crate) fn server(url: String) -> Endpoint {
        Endpoint { url, model: None }
    }

    pub(crate) fn model(url: &str, provider: &str, keys: Vec<String>) -> Endpoint {
        let provider = provider.to_owned();
        Endpoint {
            url: url.to_owned(),
            model: Some(Model { provider, keys }),
        }
    }
}

/// The URLs that the agent with this profile name will dial. `variables` are those that its
/// profile says hold one.
pub fn endpoints(
    profile: &str,
    variables: &[String],
    args: &[OsString],
    context: &LaunchContext,
) -> Vec<Endpoint> {
    let named = crate::find(profile).map(|agent| agent.endpoints(variables, args, context));
    let mut urls = named.unwrap_or_default();
    urls.extend(
        variables
            .iter()
            .filter_map(|name| Some(Endpoint::model(context.text(name)?, name, Vec::new()))),
    );
    urls.iter_mut()
        .for_each(|it| it.url = expand(&it.url, context));
    urls
}

/// Fills in `${NAME}`, `${NAME:-default}` and `{env:NAME}`.
fn expand(url: &str, context: &LaunchContext) -> String {
    let fill = |piece: &str| {
        let piece = piece.strip_suffix('}')?;
        let (before, reference) = piece.split_once("${").or(piece.split_once("{env:"))?;
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        Some(before.to_owned() + context.text(name).unwrap_or(default))
    };
    url.split_inclusive('}')
        .map(|piece| fill(piece).unwrap_or_else(|| piece.to_owned()))
        .collect()
}
