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
        /// The same refusal then holds for all that the probe's allowance would cover.
        span: Option<Span>,
    },
}

impl Answer {
    /// This action, with no reason given.
    pub const DENY: Answer = Answer::deny(None);

    pub const fn deny(reason: Option<String>) -> Answer {
        Answer::Deny { reason, span: None }
    }

    pub fn span(&self) -> Option<Span> {
        match *self {
            Answer::Approve => None,
            Answer::Allow(span) => Some(span),
            Answer::Deny { span, .. } => span,
        }
    }
}

/// How long an answer lasts. Only `Always` outlasts its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    For(Duration),
    Session,
    /// Saved to the user's configuration. Only some probes offer it.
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

/// The `outcome`, `reason` and `span` of a row. An answer that lasts and has no span is for the session.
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
        let span = match self {
            Outcome::Answered(answer) => answer.span(),
            _ => None,
        };
        let (name, reason) = match (self, span) {
            (Outcome::Answered(Answer::Approve), _) => ("approved", None),
            (Outcome::Answered(Answer::Allow(Span::Always)), _) => ("saved", None),
            (Outcome::Answered(Answer::Allow(_)), _) => ("allowed", None),
            (Outcome::Answered(Answer::Deny { reason, .. }), span) => match span {
                None => ("denied", reason.clone()),
                Some(Span::Always) => ("denied always", reason.clone()),
                Some(_) => ("denied lastingly", reason.clone()),
            },
            (Outcome::Covered, _) => ("covered", None),
            (Outcome::Expired, _) => ("expired", None),
            (Outcome::Withdrawn, _) => ("withdrawn", None),
        };
        let seconds = match span {
            Some(Span::For(time)) => Some(time.as_secs().try_into().unwrap_or(u32::MAX)),
            _ => None,
        };
        (name.to_owned(), reason, seconds)
    }

    /// A name that we do not know reads as a denial.
    pub(crate) fn from_columns((name, reason, span): Columns) -> Outcome {
        let span = span.map_or(Span::Session, |seconds| {
            Span::For(Duration::from_secs(seconds.into()))
        });
        let denied = |span| Outcome::Answered(Answer::Deny { reason, span });
        match name.as_str() {
            "approved" => Outcome::Answered(Answer::Approve),
            "allowed" => Outcome::Answered(Answer::Allow(span)),
            "saved" => Outcome::Answered(Answer::Allow(Span::Always)),
            "covered" => Outcome::Covered,
            "expired" => Outcome::Expired,
            "withdrawn" => Outcome::Withdrawn,
            "denied always" => denied(Some(Span::Always)),
            "denied lastingly" => denied(Some(span)),
            _ => denied(None),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Outcome::Covered => f.write_str("an allowance covered it"),
            Outcome::Expired => f.write_str("it expired, and was denied"),
            Outcome::Answered(Answer::Deny { .. }) => f.write_str("it was denied"),
            other => write!(f, "it was {}", other.to_columns().0),
        }
    }
}
