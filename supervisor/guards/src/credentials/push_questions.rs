//! Writes into the question about a push where it goes and what it sends, and returns what a yes
//! then covers. Both are read once, so that a yes holds for what the owner saw, whatever changes meanwhile.

use std::collections::BTreeSet;
use std::ffi::OsString;

use zapbox_gate::{ApprovedPush, Covers, GateHandle, Holder};
use zapbox_git::outgoing::{self, Outgoing, Tools};
use zapbox_policy::{PushCommand, Ruling, Subject};

use super::destination::Destination;
use super::owner::owners_program;
use crate::machine::{self, Scratch};

pub(super) const UNLISTED: &str = "What it sends cannot be listed yet.";

pub(crate) struct PushQuestions<'a> {
    pub gate: &'a GateHandle,
    pub scratch: &'a Scratch,
}

impl PushQuestions<'_> {
    /// `None` unless the ruling is about a push whose destination is known.
    pub fn describe(
        &self,
        ruling: &mut Ruling,
        env: &[(OsString, OsString)],
    ) -> Option<Box<ApprovedPush>> {
        let (command, mut push) = name_destination(ruling)?;
        push.facts = self.list(ruling, &command, env, true);
        Some(push)
    }

    /// As [`PushQuestions::describe`], for a command whose line has been approved: what was shown then.
    pub fn promised(&self, ruling: &mut Ruling) -> Option<Box<ApprovedPush>> {
        let (grants, (_, push)) = (self.gate.grants(), name_destination(ruling)?);
        let is_same = |it: &Covers| matches!(it, Covers::Push(shown) if shown.url == push.url);
        match grants.find([Holder::Next], is_same) {
            Some((_, Covers::Push(shown))) => {
                (grants.claim_promise(&Covers::Push(shown.clone()))).then_some(shown)
            }
            _ => (!self.gate.must_ask(ruling)).then_some(push),
        }
    }

    /// Returns the facts that the owner will have seen. Under an allowance there are none, and what
    /// is really sent has to fit the allowance instead.
    pub(super) fn list(
        &self,
        ruling: &mut Ruling,
        command: &PushCommand,
        env: &[(OsString, OsString)],
        is_to_its_remote: bool,
    ) -> BTreeSet<String> {
        if !self.gate.must_ask(ruling) {
            return BTreeSet::new();
        }
        let rehearse = |tools: &Tools| outgoing::rehearse(command, env, is_to_its_remote, tools);
        let Ok(outgoing) = self.with_tools(rehearse) else {
            ruling.details = Some(UNLISTED.into());
            return BTreeSet::new();
        };
        show(&outgoing, ruling);
        outgoing.facts()
    }

    pub(super) fn with_tools<T>(&self, work: impl FnOnce(&Tools) -> T) -> T {
        work(&Tools {
            git: &|| owners_program(self.gate, &self.scratch.env, "git".as_ref()),
            folder: &self.scratch.state,
        })
    }
}

pub(super) fn show(outgoing: &Outgoing, ruling: &mut Ruling) {
    ruling.details = Some(outgoing.to_string());
    ruling.scope.forced |= outgoing.destroys();
    ruling.scope.leaks |= outgoing.holds_secret();
}

fn name_destination(ruling: &mut Ruling) -> Option<(PushCommand, Box<ApprovedPush>)> {
    let Some(Subject::Push(command)) = ruling.subject.clone() else {
        return None;
    };
    let url = machine::destination(&command)?;
    ruling.reason += &machine::goes_to(&url);
    ruling.scope.remote = Some(Destination::of_url(&url).map_or(url.clone(), |it| it.to_string()));
    let push = ApprovedPush {
        url,
        source: command.repository.clone(),
        scope: ruling.scope.clone(),
        facts: BTreeSet::new(),
    };
    Some((command, push.into()))
}
