//! Credentials are lent, never shown: the supervisor uses them for the session, outside the boundary.

mod agent;
mod destination;
mod gh;
mod hangup;
mod https;
mod local_push;
mod owner;
mod push;
mod push_questions;
mod sign;
mod sign_object;
mod ssh;
mod ssh_call;
mod streams;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(crate) use owner::output_of;
use zapbox_base::{Host, Shown};
use zapbox_gate::{Asker, Covers, GateHandle, Lasts, Question, RawAction};
use zapbox_policy::{RuleId, Ruling};
use zapbox_sandbox::Process;
use zapbox_shim::wire::{Loan, LoanOutput, Reply};
use zapbox_store::ledger::Kind;

use crate::machine::Scratch;
use crate::shim_client::ShimClient;
use crate::{NetworkGuard, Pass, pass};
pub use agent::CallableAgents;
use destination::Destination;
pub use gh::GH_PLACEHOLDER;
use https::GitConnection;
pub(crate) use push_questions::PushQuestions;

const OFFLINE: &str = "zapbox: refused: this session has no network (--net off)";
const OUTSIDER: &str =
    "nothing is lent to a process that is not the session's, or whose parent has ended";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Push,
    Fetch,
}

pub struct CredentialGuard {
    gate: GateHandle,
    scratch: Arc<Scratch>,
    /// It judges and routes the connections that the relays make.
    network: Arc<NetworkGuard>,
    /// zapbox's state folder, which the session cannot reach.
    state: PathBuf,
    /// The hosts that the owner's `gh` is logged in to. The lock is held while the owner is asked
    /// about reading, so that reads in parallel are one question.
    gh_logins: Vec<(Host, Mutex<()>)>,
    git_connections: Mutex<Vec<GitConnection>>,
    agents: CallableAgents,
}

impl CredentialGuard {
    pub fn new(
        gate: GateHandle,
        scratch: Arc<Scratch>,
        network: Arc<NetworkGuard>,
        state: PathBuf,
        gh_logins: &[Host],
        agents: CallableAgents,
    ) -> CredentialGuard {
        let login = |host: &Host| (host.clone(), Mutex::default());
        CredentialGuard {
            gate,
            scratch,
            network,
            state,
            gh_logins: gh_logins.iter().map(login).collect(),
            git_connections: Mutex::default(),
            agents,
        }
    }

    pub(crate) fn lend(&self, loan: &Loan, caller: Process, shim: &ShimClient) -> io::Result<()> {
        if !self.scratch.is_inside(caller) {
            return self.refuse_loan(OUTSIDER, shim);
        }
        match loan {
            // Each pass names one process, because a loan goes to one git command.
            Loan::Pass => {
                let (pass, grants) = (Pass::new()?, self.gate.grants());
                grants.revoke(caller, |covers| matches!(covers, Covers::Pass(_)));
                let covers = Covers::Pass(pass::hash(pass.secret().as_bytes()));
                grants.give(caller, covers, Lasts::WithHolder);
                shim.send(Reply::Run)?;
                shim.send(LoanOutput::Output(pass.secret().into()))
            }
            Loan::Ssh { args, protocol } => self.lend_ssh(args, protocol, caller, shim),
            Loan::Agent { name, args } => self.lend_agent(name, args, caller, shim),
            Loan::Receive(folder) => self.receive_push(folder.as_ref(), caller, shim),
            Loan::Sign {
                format,
                key,
                object,
            } => self.lend_signature(format, key, object, caller, shim),
        }
    }

    /// The owner reads `shown`, and the ledger keeps `recorded`. With no ruling, a grant has settled
    /// the loan, and it is only recorded. A refusal has been told to the asker.
    fn permit(
        &self,
        ruling: Option<Ruling>,
        shown: &OsStr,
        recorded: &str,
        cwd: &Path,
        asker: &dyn Asker,
    ) -> Result<(), String> {
        let question = Question {
            rulings: Vec::from_iter(ruling),
            shown: Shown::text(shown),
            action: RawAction::text(Kind::Credential, recorded),
            is_recorded: true,
            cwd,
        };
        let decision = self.gate.try_to_allow(&question, asker);
        decision.map(drop).inspect_err(|refusal| {
            self.gate.note_refusal();
            asker.tell(refusal);
        })
    }

    /// Records a loan that is refused with no question. `what` may quote the agent, and `why` may not.
    fn record_refused_loan(&self, what: &str, why: &str) {
        self.gate.note_refusal();
        let action = RawAction::text(Kind::Credential, what);
        self.gate
            .record_denial(action, self.gate.project(), &RuleId::CREDENTIALS, why);
    }

    fn refuse_loan(&self, why: &str, shim: &ShimClient) -> io::Result<()> {
        self.record_refused_loan(why, "it cannot be lent");
        shim.tell(&format!("zapbox: refused: {why}."));
        shim.send(Reply::Refuse)
    }

    /// Records and tells the refusal, if the session has no network.
    fn refuses_offline(&self, action: &str, asker: &dyn Asker) -> bool {
        if self.network.is_offline() {
            self.record_refused_loan(action, "the network is off");
            asker.tell(&format!("{OFFLINE}."));
        }
        self.network.is_offline()
    }

    /// Whether the owner's login may be used to read this repository. One answer holds for all the
    /// requests of one git command, and a yes covers the connection too. It `was_approved` if the
    /// question about the host has asked this as well.
    fn may_fetch(
        &self,
        caller: Process,
        from: &Destination,
        was_approved: bool,
        asker: &dyn Asker,
    ) -> bool {
        let action = format!("fetch from {from}");
        if self.refuses_offline(&action, asker) {
            return false;
        }
        let holder = git_command_of(caller);
        let (grants, covers) = (self.gate.grants(), Covers::Login(action.clone()));
        if let Some(answer) = grants.claim([holder], &covers) {
            return answer.is_ok();
        }
        let ruling = (!was_approved).then(|| self.fetch(from));
        let answer = self.permit(ruling, action.as_ref(), &action, &folder_of(caller), asker);
        let answer = answer.and_then(|()| self.network.record_host(&from.server));
        grants.remember(holder, covers, Lasts::WithHolder, answer.clone());
        answer.is_ok()
    }

    fn fetch(&self, from: &Destination) -> Ruling {
        let what = format!("the owner's login to read {}", from.shown());
        let mut ruling = (self.gate.policy()).effect(RuleId::CREDENTIALS, &what, Path::new("/"));
        ruling.scope = from.scope();
        ruling
    }
}

fn folder_of(process: Process) -> PathBuf {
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
