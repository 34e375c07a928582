//! `zapbox allow`.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use zapbox_base::{Context, HostRule, OpeningKind};
use zapbox_session::Remembered;
use zapbox_store::OpeningReply;

use crate::out::{self, say};
use crate::{Error, step};

#[derive(Args)]
#[command(
    after_help = "It takes effect at once where it can. Otherwise the command that resumes the agent with
the flag is printed on standard output.

Examples:
  zapbox allow write ../lib
  zapbox allow host '*.example.com' --for always
  zapbox allow socket /run/postgresql/.s.PGSQL.5432 --for project
  zapbox allow env DATABASE_URL --session 7c21"
)]
pub struct Allow {
    /// As --allow-read, --allow-write, --allow-host, --allow-socket or --env of `zapbox run`
    #[arg(ignore_case = true, value_parser = kind())]
    kind: OpeningKind,
    /// A path, a host or a variable's name
    target: OsString,
    /// The session's id, or any unique prefix of it [default: each that runs in this project]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// How long it is remembered. It is kept beside your config.toml, never in the project
    #[arg(
        long = "for",
        value_name = "session|project|always",
        default_value = "session",
        hide_possible_values = true,
        ignore_case = true
    )]
    span: Span,
}

#[derive(Clone, Copy, ValueEnum)]
enum Span {
    Session,
    Project,
    Always,
}

impl Allow {
    /// Fails if a session has refused it.
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        let text = self.target.to_string_lossy();
        let target = match self.kind {
            OpeningKind::Host => (HostRule::parse(&text).map(|host| host.to_string().into()))
                .map_err(|why| format!("{} is not a host: {why}", out::shown(&self.target)))?,
            OpeningKind::Env => crate::run::variable_name(&text)?.into(),
            _ => (context
                .absolute(self.target.as_ref())
                .map_err(step("find the path"))?)
            .into_os_string(),
        };
        let remembered = match self.span {
            Span::Session => Remembered::Session,
            Span::Project => Remembered::Project,
            Span::Always => Remembered::Always,
        };
        let allowed = zapbox_session::allow(
            context,
            &self.kind.of(target),
            self.session.as_deref(),
            remembered,
        )?;
        let (opening, mut notices, mut status) = (allowed.opening, allowed.notices, 0);
        if let Some(file) = allowed.saved_in {
            say(format!(
                "later sessions get {}; it is saved in {file}",
                opening.flag()
            ));
        }
        for (session, reply) in allowed.replies {
            match reply {
                OpeningReply::InForce(more) => {
                    say(format!(
                        "session {session} has {} from now on",
                        opening.flag()
                    ));
                    notices.extend(more);
                }
                OpeningReply::NeedsRestart(why, Some(command)) => {
                    say(format!(
                        "session {session} cannot take it: {why}. End it, and resume its agent with:"
                    ));
                    out::line(command);
                }
                OpeningReply::NeedsRestart(why, None) => say(format!(
                    "session {session} cannot take it: {why}. With --for project, its agent has it from its next start"
                )),
                OpeningReply::Refused(why) => {
                    say(format!("session {session}: {why}"));
                    status = 1;
                }
            }
        }
        notices.dedup();
        notices.iter().for_each(say);
        Ok(status)
    }
}

fn kind() -> impl TypedValueParser<Value = OpeningKind> {
    PossibleValuesParser::new(OpeningKind::ALL.map(OpeningKind::name))
        .try_map(|name| OpeningKind::named(&name).ok_or("not a kind"))
}
