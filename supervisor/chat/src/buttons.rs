//! The answers that a message offers.

use zapbox_store::{Answer, Span};

pub struct Button {
    /// What the store calls it.
    pub name: &'static str,
    pub label: &'static str,
    pub answer: Answer,
}

pub static BUTTONS: [Button; 5] = [
    Button::new("approve", "Approve", Answer::Approve),
    Button::new("deny", "Deny", Answer::DENY),
    Button::allow("ten-minutes", "Allow 10 minutes", Span::TEN_MINUTES),
    Button::allow("session", "Allow this session", Span::Session),
    Button::allow("always", "Allow always", Span::Always),
];

impl Button {
    const fn new(name: &'static str, label: &'static str, answer: Answer) -> Button {
        Button {
            name,
            label,
            answer,
        }
    }

    const fn allow(name: &'static str, label: &'static str, span: Span) -> Button {
        Button::new(name, label, Answer::Allow(span))
    }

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
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
