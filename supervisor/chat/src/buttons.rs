//! The answers that a message offers.

use zapbox_store::{Answer, Span};

pub struct Button {
    /// What the store calls it.
    pub name: &'static str,
    pub label: &'static str,
    pub answer: Answer,
}

pub static BUTTONS: [Button; 5] = [
    Button {
        name: "approve",
        label: "Approve",
        answer: Answer::Approve,
    },
    Button {
        name: "deny",
        label: "Deny",
        answer: Answer::Deny { reason: None },
    },
    Button {
        name: "ten-minutes",
        label: "Allow 10 minutes",
        answer: Answer::Allow(Span::TEN_MINUTES),
    },
    Button {
        name: "session",
        label: "Allow this session",
        answer: Answer::Allow(Span::Session),
    },
    Button {
        name: "always",
        label: "Allow always",
        answer: Answer::Allow(Span::Always),
    },
];

impl Button {
    pub fn named(name: &str) -> Option<&'static Button> {
        BUTTONS.iter().find(|button| button.name == name)
    }

    pub fn denies(&self) -> bool {
        matches!(self.answer, Answer::Deny { .. })
    }
}

/// 128 random bits. As what a button sends when it is tapped they say nothing,
/// so no other button's data follows from it.
pub fn random_hex() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
