//! One agent calls another. That one gets a session of its own, so neither sees the other's login.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use zapbox_base::Shown;
use zapbox_gate::{Asker, Covers, Holder, Lasts, lock};
use zapbox_policy::RuleId;
use zapbox_sandbox::Process;
use zapbox_shim::wire::Reply;

use super::streams::{relay_streams, spawn_piped};
use super::{CredentialGuard, folder_of};
use crate::shim_client::ShimClient;

/// The agents that a session may call.
pub struct CallableAgents {
    /// Each name, and its program on the owner's `PATH`.
    programs: Vec<(String, PathBuf)>,
    zapbox: PathBuf,
    /// The flags of `zapbox run` that give a session this one's boundary.
    flags: Vec<OsString>,
    /// Held while the owner is asked, so that calls in parallel are one question.
    turn: Mutex<()>,
}

impl CallableAgents {
    pub fn new(programs: Vec<(String, PathBuf)>, zapbox: PathBuf, flags: Vec<OsString>) -> Self {
        CallableAgents {
            programs,
            zapbox,
            flags,
            turn: Mutex::default(),
        }
    }
}

impl CredentialGuard {
    pub(super) fn lend_agent(
        &self,
        name: &str,
        args: &[OsString],
        caller: Process,
        shim: &ShimClient,
    ) -> io::Result<()> {
        let Some((_, program)) = self.agents.programs.iter().find(|(it, _)| it == name) else {
            return self.refuse_loan("no such agent is installed", shim);
        };
        let (cwd, id) = (folder_of(caller), zapbox_store::new_id());
        let turn = lock(&self.agents.turn);
        let (grants, covers) = (self.gate.grants(), Covers::Login(format!("agent {name}")));
        let what = format!("the owner's login for {name}, now and whenever this session calls it");
        let ruling = (!grants.is_held([Holder::Session], &covers))
            .then(|| (self.gate.policy()).effect(RuleId::CREDENTIALS, &what, program));
        let shown = Shown::command(&[&[name.into()], args].concat()).to_string();
        let (recorded, is_new) = (format!("call {name} as session {id}"), ruling.is_some());
        if (self.permit(ruling, shown.as_ref(), &recorded, &cwd, shim)).is_err() {
            return shim.send(Reply::Refuse);
        }
        if is_new {
            grants.give(Holder::Session, covers, Lasts::WithHolder);
        }
        drop(turn);

        let project = self.gate.project();
        let mut run = Command::new(&self.agents.zapbox);
        run.arg("run").args(&self.agents.flags);
        run.args(["--called-as", &id, "--probe"]);
        run.args([if self.gate.asks_all() { "yes" } else { "no" }, "--", name]);
        run.args(args);
        run.current_dir(if cwd.starts_with(project) {
            &cwd
        } else {
            project
        });
        zapbox_sandbox::detach(&mut run);
        match spawn_piped(&mut run) {
            Ok(session) => {
                shim.tell(&format!("zapbox: {name} runs as session {id}"));
                (self.gate).with_probes_of(&id, || relay_streams(session, shim))
            }
            Err(cause) => self.refuse_loan(&format!("cannot start {name}: {cause}"), shim),
        }
    }
}
