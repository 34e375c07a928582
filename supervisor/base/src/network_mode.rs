//! How a session's connections to new hosts are treated.

use std::str::FromStr;

/// Tightest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NetworkMode {
    Off,
    #[default]
    Ask,
    Open,
}

impl FromStr for NetworkMode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<NetworkMode, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "off" => Ok(NetworkMode::Off),
            "ask" => Ok(NetworkMode::Ask),
            "open" => Ok(NetworkMode::Open),
            _ => Err("write ask, open or off"),
        }
    }
}
