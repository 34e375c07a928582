//! What the policy notices by itself, and no pattern could describe.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sign {
    DownloadRun,
    EnvironmentSent,
    ForeignRegistry,
    HiddenHost,
    Oversized,
    UnknownProgram,
    Unparsable,
}
