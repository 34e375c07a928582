//! A command that is about to run, seen by the shim or by the exec gate.

use std::ffi::OsString;
use std::sync::atomic::Ordering;

use zapbox_base::Shown;
use zapbox_policy::{Command, Judgement, Ruling, Verdict};
use zapbox_sandbox::Process;
use zapbox_store::ledger::Kind;

use crate::decide::{Decision, Question};
use crate::record::Deed;
use crate::world::Disk;
use crate::{Asker, Gate, lend, lock};

/// A command under one of its names, and the words to show for it.
pub(crate) struct Reading {
    pub command: Command,
    pub shown: Vec<OsString>,
}

/// Who has stopped a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    Shim,
    ExecGate,
}

impl Gate {
    /// Whether the exec gate must apply `--probe yes`. An agent with a hook reports its commands
    /// there, which tells them apart from its own housekeeping.
    pub(crate) fn posture_applies_to_commands(&self) -> bool {
        self.0.desk.asks_all() && !self.0.hooked && !self.0.is_starting_up.load(Ordering::SeqCst)
    }

    /// Decides about one process's command. It must pass under each of its names, in one question.
    pub(crate) fn admits(
        &self,
        readings: &[Reading],
        layer: Layer,
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let disk = |reading| self.disk(caller, reading);
        let judged: Vec<(&Reading, Judgement)> = readings
            .iter()
            .map(|reading| {
                (
                    reading,
                    self.0
                        .policy
                        .judge(&reading.command, &disk(&reading.command)),
                )
            })
            .collect();
        let mut rulings: Vec<Ruling> = judged
            .iter()
            .flat_map(|(_, judgement)| objections(judgement))
            .cloned()
            .collect();
        let Some((reading, judgement)) = judged
            .iter()
            .find(|(_, judgement)| objections(judgement).next().is_some())
            .or(judged.first())
        else {
            return false;
        };
        lock(&self.0.grants).begin_line(caller, &reading.shown);
        if self.posture_applies_to_commands()
            && rulings.iter().all(|ruling| ruling.observe)
            && !judgement.quiet
            && disk(&reading.command).is_issued_by_agent()
            && !lock(&self.0.grants).is_under_approval(caller)
        {
            rulings.push(self.posture());
        }
        // A commit's hooks stash the work tree, check what is staged, and reset.
        let in_approved_commit =
            || lock(&self.0.grants).is_approved_for("floor:git-commit", || caller.lineage());
        rulings.retain(|ruling| !(ruling.rule == "floor:git-discard" && in_approved_commit()));
        if self.packs_relayed_push(caller, &reading.command.argv) {
            rulings.retain(|ruling| ruling.rule != crate::lend::PUSH);
        }
        let action = reading.command.identity();
        let deed = || Deed::words(Kind::Command, reading.shown.clone());
        if rulings.is_empty() {
            // The last layer that sees it records it, unless an earlier one has asked about it.
            let is_news = match layer {
                _ if self.0.hooked => false,
                Layer::Shim => !self.0.exec_gate && disk(&reading.command).is_issued_by_agent(),
                Layer::ExecGate => lock(&self.0.issuers).was_issued(caller),
            } && !lock(&self.0.grants).covers(caller, &action);
            return !is_news || self.record_routine(deed(), &reading.command.cwd, asker);
        }

        let mut grants = lock(&self.0.grants);
        if grants.just_refused(caller, &action) {
            return false;
        }
        // No grant lifts the never tier.
        let grantable = rulings
            .iter()
            .all(|ruling| ruling.observe || ruling.verdict != Verdict::Deny);
        if grantable && grants.covers(caller, &action) {
            return true;
        }
        let promised = grantable && grants.commands.redeem(&action);
        drop(grants);
        let promised = promised
            || (grantable && self.was_approved_unread(&rulings, caller, &disk(&reading.command)));

        let pushes_to = rulings.iter_mut().find_map(lend::name_destination);
        let question = Question {
            rulings,
            action: Shown::command(&reading.shown),
            deed: deed(),
            is_recorded: false,
            cwd: &reading.command.cwd,
        };
        self.observe(&question);
        let admitted = promised || self.decide(&question, asker) != Decision::Refused;
        if admitted {
            if let Some(url) = pushes_to {
                lock(&self.0.loans).approve_push(caller, url);
            }
            if question
                .rulings
                .iter()
                .any(|it| it.rule == "floor:git-commit")
            {
                lock(&self.0.loans).approve_commit(caller);
            }
            lock(&self.0.grants).approve(
                caller,
                action,
                question
                    .rulings
                    .into_iter()
                    .map(|ruling| ruling.rule)
                    .collect(),
            );
        } else {
            lock(&self.0.grants).refuse(caller, action);
        }
        admitted
    }

    /// Whether the owner approved this command in a line, where it had a variable or a pattern. A
    /// script that the line runs is not what they read, and an orphan could be part of one.
    fn was_approved_unread(&self, rulings: &[Ruling], caller: Process, disk: &Disk) -> bool {
        let mut asks = rulings
            .iter()
            .filter(|ruling| !ruling.observe && self.must_ask(ruling))
            .peekable();
        !self.0.exec_gate
            && asks.peek().is_some()
            && self.is_inside(caller)
            && disk.is_issued_by_agent()
            && asks.all(|ruling| lock(&self.0.grants).redeem_unread(ruling))
    }

    pub(crate) fn disk<'a>(&'a self, caller: Process, command: &'a Command) -> Disk<'a> {
        Disk {
            scratch: &self.0.scratch,
            caller: caller.pid,
            command,
        }
    }
}

fn objections(judgement: &Judgement) -> impl Iterator<Item = &Ruling> {
    let rulings = judgement.findings.iter().map(|finding| &finding.ruling);
    rulings.filter(|ruling| ruling.verdict != Verdict::Allow || ruling.observe)
}
