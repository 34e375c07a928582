//! How a probe ends, and how its row says so.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// This action, once.
    Approve,
    /// This action, and others that the probe's allowance covers.
    Allow(Span),
    Deny {
        reason: Option<String>,
    },
}

/// How long an allowance lasts. Only `Always` outlasts its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    For(Duration),
    Session,
    /// Saved to the user's configuration. Only for a host.
    Always,
}

impl Span {
    /// The short allowance that a prompt offers.
    pub const TEN_MINUTES: Span = Span::For(Duration::from_secs(10 * 60));
}

/// Where an answer was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium<'a> {
    Terminal,
    /// `zapbox approve` and `zapbox deny`.
    Command,
    /// `owner` is who the ledger says has answered.
    Chat {
        platform: &'a str,
        owner: &'a str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Answered(Answer),
    /// Allowed without an answer of its own: an allowance or a new posture came while it waited.
    Covered,
    Expired,
    /// The command that asked, or its session, ended first.
    Withdrawn,
}

/// The `outcome`, `reason` and `span` of a row. An allowance without a span is for the session.
pub(crate) type Columns = (String, Option<String>, Option<u32>);

impl<'a> Medium<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Medium::Terminal => "terminal",
            Medium::Command => "command",
            Medium::Chat { platform, .. } => platform,
        }
    }
}

impl Outcome {
    pub(crate) fn to_columns(&self) -> Columns {
        let (name, reason, span) = match self {
            Outcome::Answered(Answer::Approve) => ("approved", None, None),
            Outcome::Answered(Answer::Allow(Span::Session)) => ("allowed", None, None),
            Outcome::Answered(Answer::Allow(Span::Always)) => ("saved", None, None),
            Outcome::Answered(Answer::Allow(Span::For(time))) => {
                let seconds = time.as_secs().try_into().unwrap_or(u32::MAX);
                ("allowed", None, Some(seconds))
            }
            Outcome::Answered(Answer::Deny { reason }) => ("denied", reason.clone(), None),
            Outcome::Covered => ("covered", None, None),
            Outcome::Expired => ("expired", None, None),
            Outcome::Withdrawn => ("withdrawn", None, None),
        };
        (name.to_owned(), reason, span)
    }

    /// A name that we do not know reads as a denial.
    pub(crate) fn from_columns((name, reason, span): Columns) -> Outcome {
        match name.as_str() {
            "approved" => Outcome::Answered(Answer::Approve),
            "allowed" => Outcome::Answered(Answer::Allow(span.map_or(Span::Session, |seconds| {
                Span::For(Duration::from_secs(seconds.into()))
            }))),
            "saved" => Outcome::Answered(Answer::Allow(Span::Always)),
            "covered" => Outcome::Covered,
            "expired" => Outcome::Expired,
            "withdrawn" => Outcome::Withdrawn,
            _ => Outcome::Answered(Answer::Deny { reason }),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Outcome::Covered => f.write_str("an allowance covered it"),
            Outcome::Expired => f.write_str("it expired, and was denied"),
            other => write!(f, "it was {}", other.to_columns().0),
        }
    }
}
