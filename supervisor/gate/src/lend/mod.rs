//! Credentials are lent, never shown: the supervisor uses them for the session, outside the boundary.

mod destination;
mod gh;
mod hangup;
mod https;
mod loans;
mod owner;
pub(crate) mod relays;
mod sign;
mod sign_object;
mod ssh;
mod ssh_call;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use zapbox_base::{Host, HostRule, Shown};
use zapbox_policy::Ruling;
use zapbox_sandbox::Process;
use zapbox_shim::lend::wire::{Loan, Piece};
use zapbox_shim::wire::Reply;
use zapbox_store::ledger::Kind;

use crate::decide::{Decision, Question};
use crate::record::Deed;
use crate::{Asker, Gate, lock};
use destination::Destination;
pub use gh::GH_PLACEHOLDER;
pub(crate) use gh::Logins;
pub(crate) use https::Visit;
pub(crate) use loans::Loans;

pub(crate) const CREDENTIALS: &str = "floor:credentials";
pub(crate) const PUSH: &str = "floor:git-push";

const OUTSIDER: &str =
    "nothing is lent to a process that is not the session's, or whose parent has ended";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Push,
    Fetch,
}

impl Gate {
    pub(crate) fn lend(
        &self,
        loan: &Loan,
        caller: Process,
        shim: &mut UnixStream,
    ) -> io::Result<()> {
        if !self.is_inside(caller) {
            return self.refuse_loan(OUTSIDER, shim);
        }
        match loan {
            Loan::Pass => {
                let pass = lock(&self.0.passes).issue(caller)?;
                Reply::Run.send(shim)?;
                Piece::Output(pass.secret().into()).send(shim)
            }
            Loan::Ssh { args, protocol } => self.lend_ssh(args, protocol, caller, shim),
            Loan::Sign {
                format,
                key,
                object,
            } => self.lend_signature(format, key, object.as_encoded_bytes(), caller, shim),
        }
    }

    /// Records a loan that is refused with no question. `what` may quote the agent, and `why` may not.
    fn record_refused_loan(&self, what: &str, why: &str) {
        self.note_refusal();
        let deed = Deed::text(Kind::Credential, what);
        self.record_denial(deed, &self.0.scratch.project, CREDENTIALS, why);
    }

    fn refuse_loan(&self, why: &str, shim: &mut UnixStream) -> io::Result<()> {
        self.record_refused_loan(why, "it cannot be lent");
        shim.tell(&format!("zapbox: refused: {why}."));
        Reply::Refuse.send(shim)
    }

    /// Whether the owner's login may be used on this repository. One answer holds for all the
    /// requests of one git command, and a yes covers the connection too.
    pub(crate) fn may_lend(
        &self,
        caller: Process,
        usage: Use,
        host: &Host,
        port: u16,
        repository: &str,
        asker: &dyn Asker,
    ) -> bool {
        let to = Destination::new(host.clone(), port, repository);
        let action = match usage {
            Use::Push => format!("push to {to}"),
            Use::Fetch => format!("fetch from {to}"),
        };
        if self.is_offline() {
            self.record_refused_loan(&action, "the network is off");
            asker.tell("zapbox: refused: this session has no network (--net off).");
            return false;
        }
        let holder = match usage {
            // Not the whole command, whose hooks could push something else.
            Use::Push => caller,
            Use::Fetch => git_command_of(caller),
        };
        if let Some(answer) = lock(&self.0.loans).answer(holder, usage, &to) {
            return answer;
        }
        let cwd = folder_of(caller);
        let deed = Deed::text(Kind::Credential, &action);
        let approved = if usage == Use::Push && self.redeem_push(caller, &to, &cwd) {
            self.record_routine(deed, &cwd, asker)
        } else {
            let ruling = match usage {
                Use::Push => self.unseen_push(&to),
                Use::Fetch => self.fetch(&to),
            };
            let question = Question {
                rulings: vec![ruling],
                action: Shown::text(action.as_ref()),
                deed,
                is_recorded: true,
                cwd: &cwd,
            };
            self.decide(&question, asker) != Decision::Refused
        };
        let lent = approved && self.record_host(&HostRule::exactly(host, port)).is_ok();
        lock(&self.0.loans).remember(holder, usage, to, lent);
        lent
    }

    /// Whether `caller` is part of an approved push to `http://` on this host. Nothing is lent for
    /// one, so git connects by itself, and that is the same action.
    pub(crate) fn pushes_in_the_clear(&self, caller: Process, host: &Host, port: u16) -> bool {
        let url = lock(&self.0.loans).push_above(caller).map(|(_, url)| url);
        let rule = url
            .filter(|url| url.starts_with("http://"))
            .and_then(|url| HostRule::for_url(&url));
        !self.is_offline() && rule.is_some_and(|rule| rule.covers(host, port))
    }

    /// Uses up the approval of a `git push` above `caller`, if it was for this destination.
    fn redeem_push(&self, caller: Process, to: &Destination, cwd: &Path) -> bool {
        let Some((holder, url)) = lock(&self.0.loans).push_above(caller) else {
            return false;
        };
        let leads_there = |url: &str| Destination::of_url(url).as_ref() == Some(to);
        let matches = leads_there(&url)
            || (self.owners_git_settings(cwd))
                .is_ok_and(|settings| settings.rewritings(&url).any(|url| leads_there(&url)));
        matches && lock(&self.0.loans).use_push(holder)
    }

    /// Nobody has read this push's arguments, so it counts as forced.
    fn unseen_push(&self, to: &Destination) -> Ruling {
        let reason = format!(
            "This pushes to {} with the owner's login. No approved `git push` named that \
             destination, and it may be forced, so the owner decides.",
            to.shown()
        );
        let mut ruling = self.ask_because(PUSH, &reason);
        ruling.scope = to.scope(true);
        ruling
    }

    fn fetch(&self, from: &Destination) -> Ruling {
        let what = format!("the owner's login to read {}", from.shown());
        let mut ruling = self.0.policy.effect(CREDENTIALS, &what, Path::new("/"));
        ruling.scope = from.scope(false);
        ruling
    }
}

/// Writes into a push's question where it goes, and returns that URL. It is read once, so that a
/// yes lends for what the owner saw, however the remote changes meanwhile.
pub(crate) fn name_destination(ruling: &mut Ruling) -> Option<String> {
    let url = crate::world::push_url(ruling.subject.as_ref()?).filter(|url| url.contains(':'))?;
    ruling.reason += &crate::world::goes_to(&url);
    Some(url)
}

pub(crate) fn folder_of(process: Process) -> PathBuf {
    process.cwd().unwrap_or_else(|| "/".into())
}

/// The git command that `caller` is a transport of. One fetch may connect more than once.
fn git_command_of(caller: Process) -> Process {
    let is_git = |process: &Process| process.program().is_some_and(|file| file.ends_with("git"));
    // A shell may stand between git and its transport.
    let nearest = caller.lineage().take(3).find(is_git);
    nearest
        .and_then(|git| git.lineage().take_while(is_git).last())
        .unwrap_or(caller)
}
