//! The guard for commands and tool calls, as the shim, the exec gate, a hook or a permission request
//! shows them.

mod exec;
mod hook;
mod issuers;
mod permission;
mod removal;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use zapbox_base::{OWN_REMOVALS, Shown};
use zapbox_gate::{Asker, Covers, Decision, GateHandle, Lasts, Question, RawAction, lock};
use zapbox_policy::{Command, Judgement, RuleId, Ruling, Verdict};
use zapbox_sandbox::Process;
use zapbox_shim::wire::{GateRequest, Message, Reply};
use zapbox_store::ledger::Kind;

use crate::Refusals;
use crate::credentials::PushQuestions;
use crate::machine::{Disk, Scratch};
use crate::network::LastLine;
use crate::shim_client::ShimClient;
use crate::workers::Workers;
pub use hook::Stage;
pub(crate) use hook::tool_call;
use issuers::Issuers;
pub use permission::Permission;
pub use removal::Removals;

/// Commands being judged or waiting at once. Further ones are refused.
const MOST_AT_ONCE: usize = 512;
/// Git follows longer chains of aliases; the exec gate sees where they end.
const MOST_ALIASES: usize = 16;
/// After a refusal a PATH search goes straight on to the next match. A later try asks anew.
const PATH_SEARCH: Duration = Duration::from_secs(2);

/// Which layers see this session's commands.
pub struct Layers {
    /// Whether every exec reaches the gate.
    pub exec_gate: bool,
    /// Whether the agent's hook reports each of its commands and tool calls.
    pub hooked: bool,
    /// The file that the shims link to.
    pub shim: PathBuf,
}

pub struct CommandGuard {
    gate: GateHandle,
    scratch: Arc<Scratch>,
    layers: Layers,
    issuers: Mutex<Issuers>,
    /// Whether the hook's last line ran something that could not be known from its text.
    has_unread_command: AtomicBool,
    last_line: Option<LastLine>,
    refusals: Arc<Refusals>,
    removals: Removals,
    pub(crate) workers: Workers,
}

/// A command under one of its names, and the words to show for it.
struct Reading {
    command: Command,
    shown: Vec<OsString>,
    /// Whether the name comes from a script's `#!` line.
    is_interpreter: bool,
}

/// Who has stopped a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layer {
    Shim,
    ExecGate,
}

impl CommandGuard {
    pub fn new(
        gate: GateHandle,
        scratch: Arc<Scratch>,
        layers: Layers,
        last_line: Option<LastLine>,
        refusals: Arc<Refusals>,
        removals: Removals,
    ) -> Arc<CommandGuard> {
        Arc::new(CommandGuard {
            issuers: Issuers::new(scratch.monitor, scratch.agent.clone()).into(),
            gate,
            scratch,
            layers,
            has_unread_command: AtomicBool::new(false),
            last_line,
            refusals,
            removals,
            workers: Workers::new(MOST_AT_ONCE),
        })
    }

    /// Has the shim look up git's aliases first.
    pub(crate) fn admits_from_shim(
        &self,
        mut command: Command,
        caller: Process,
        shim: &ShimClient,
    ) -> io::Result<bool> {
        while command.aliases.len() < MOST_ALIASES
            && let Some((alias, args)) = command.alias_lookup()
        {
            shim.send(Reply::LookUp(args))?;
            let GateRequest::Found(value) = GateRequest::receive(&shim.0)? else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            let value = value.trim_end_matches(['\n', '\0']).to_owned();
            command.aliases.push((alias, value));
        }
        let shown = command.argv.clone();
        let reading = Reading {
            command,
            shown,
            is_interpreter: false,
        };
        Ok(self.admits(&[reading], Layer::Shim, caller, shim))
    }

    /// Decides about one process's command. It must pass under each of its names, in one question.
    fn admits(
        &self,
        readings: &[Reading],
        layer: Layer,
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let (policy, grants) = (self.gate.policy(), self.gate.grants());
        let judge = |reading: &Reading| {
            let mut judgement =
                policy.judge(&reading.command, &self.disk(caller, &reading.command));
            (judgement.findings)
                .retain(|it| !policy.is_agent_only(&it.ruling) || self.is_typed(reading, caller));
            judgement
        };
        let judged = Vec::from_iter(readings.iter().map(|reading| (reading, judge(reading))));
        let all = judged.iter().flat_map(|(_, it)| objections(it));
        let mut rulings: Vec<Ruling> = all.cloned().collect();
        let objected = (judged.iter()).find(|(_, it)| objections(it).next().is_some());
        let Some((Reading { command, shown, .. }, judgement)) = objected.or(judged.first()) else {
            return false;
        };
        let is_issued = || self.scratch.lineage(caller.pid).is_issued();
        self.begin_line(caller, shown);
        let is_command = |covers: &Covers| matches!(covers, Covers::Command(_));
        if self.posture_applies_to_commands()
            && rulings.iter().all(|ruling| ruling.observe)
            && !judgement.quiet
            && is_issued()
            && grants.find(caller.lineage(), is_command).is_none()
        {
            rulings.push(self.posture());
        }
        // A commit's hooks stash the work tree, check what is staged, and reset.
        let in_commit = || grants.is_held(caller.lineage(), &Covers::Rule(RuleId::GIT_COMMIT));
        rulings.retain(|ruling| !(ruling.rule == RuleId::GIT_DISCARD && in_commit()));
        // With this flag git connects to nothing, and writes to its parent.
        let only_packs = matches!(&command.argv[..], [_, verb, flag, ..] if verb == "send-pack" && flag == "--stateless-rpc");
        if only_packs && grants.is_held(caller.lineage().nth(1), &Covers::Packing) {
            rulings.retain(|ruling| ruling.rule != RuleId::GIT_PUSH);
        }
        let is_observed = !rulings.is_empty() && rulings.iter().all(|it| it.observe);
        let covers = match is_observed {
            true => Covers::Observed(command.identity()),
            false => Covers::Command(command.identity()),
        };
        let action = || RawAction::words(Kind::Command, shown.clone());
        if rulings.is_empty() {
            // The last layer that sees it records it, unless an earlier one has asked about it.
            let is_news = match layer {
                _ if self.layers.hooked => false,
                Layer::Shim => !self.layers.exec_gate && is_issued(),
                Layer::ExecGate => lock(&self.issuers).was_issued(caller),
            } && !grants.is_held(caller.lineage(), &covers);
            return !is_news || self.gate.record_routine(action(), &command.cwd, asker);
        }

        if let Some(Err(_)) = grants.claim([caller], &covers) {
            return false;
        }
        // No grant lifts the never tier.
        let grantable = (rulings.iter()).all(|it| it.observe || it.verdict != Verdict::Deny);
        if grantable && grants.is_held(caller.lineage(), &covers) {
            return true;
        }
        // `rails db:reset` starts `dropdb`, and `git filter-repo` ends with `git reset --hard`.
        let is_step = |Ruling { rule, .. }: &Ruling| {
            let approved = Covers::Rule(rule.clone());
            // A package's own scripts run through a shell, and the owner has not seen them.
            let is_script = |it: &Process| {
                *rule == RuleId::PUBLISH && it.argv().get(1).is_some_and(|it| it == "-c")
            };
            let starters = caller.lineage().take_while(|it| !is_script(it));
            (rule.is_irreversible() || *rule == RuleId::GIT_DISCARD)
                && grants.is_held(starters, &approved)
        };
        // The hook asks about the statements in a line's pipes, whose client may have unknown arguments.
        let was_piped = rulings.iter().all(|it| it.rule == RuleId::DATABASE)
            && is_issued()
            && grants.claim_promise(&Covers::Rule(RuleId::DATABASE));
        let promised = grantable
            && (grants.claim_promise(&covers)
                || was_piped
                || (!is_observed && rulings.iter().filter(|it| !it.observe).all(is_step))
                || self.was_approved_unread(&rulings, caller));
        let push = rulings.iter_mut().find_map(|ruling| match promised {
            true => self.pushes().promised(ruling),
            false => self.pushes().describe(ruling, &command.env),
        });
        self.add_remedies(&mut rulings, false);
        let mut question = Question {
            rulings,
            shown: Shown::command(shown),
            action: action(),
            is_recorded: false,
            cwd: &command.cwd,
        };
        self.gate.observe(&question);
        if !promised && !self.is_allowed(&mut question, asker) {
            let lineage = self.scratch.lineage(caller.pid);
            if lineage.is_issued() {
                let wording = lineage.command().map_or(shown, |it| &it.argv);
                self.gate.count_refused(&question.rulings, wording);
            }
            grants.remember(caller, covers, Lasts::For(PATH_SEARCH), Err(String::new()));
            return false;
        }
        // A loan is used once. Git's own use comes before its hooks run, or fails visibly after them.
        if let Some(push) = push {
            grants.give(caller, Covers::Push(push), Lasts::Once);
        }
        if (question.rulings.iter()).any(|it| it.rule == RuleId::GIT_COMMIT) {
            grants.give(caller, Covers::Signature, Lasts::Once);
        }
        for ruling in question.rulings {
            // The broker goes on guarding older files from a removal that was not about them.
            let rule = if ruling.scope.is_own {
                RuleId::RM_RF_OWN
            } else {
                ruling.rule
            };
            grants.give(caller, Covers::Rule(rule), Lasts::WithHolder);
        }
        grants.give(caller, covers, Lasts::WithHolder);
        true
    }

    fn is_allowed(&self, question: &mut Question, asker: &dyn Asker) -> bool {
        let is_own = |question: &mut Question| {
            (question.rulings.iter_mut()).for_each(|it| self.removals.describe(it));
            question.rulings.iter().any(|it| it.scope.is_own)
        };
        let was_own = is_own(question);
        let waits = (question.rulings.iter()).any(|it| !it.observe && self.gate.must_ask(it));
        let mut decision = self.gate.decide(question, asker);
        if was_own
            && decision == (Decision::Approved { always: true })
            && let Err(cause) = (self.removals.save_own)()
        {
            (self.gate).notify(format!(
                "{OWN_REMOVALS} is allowed for this session only: {cause}"
            ));
        }
        // Someone's work may have arrived while the probe waited, and the yes was not about that.
        if was_own && waits && decision != Decision::Refused && !is_own(question) {
            decision = self.gate.decide(question, asker);
        }
        decision != Decision::Refused
    }

    /// Whether `agent_only` rules are applied here. A hook applies them to each line that it can read.
    fn is_typed(&self, reading: &Reading, caller: Process) -> bool {
        let was_shell = |process| match self.layers.exec_gate {
            true => lock(&self.issuers).was_shell(process),
            // Nothing has seen the shell, so only a known agent's habits can clear a command.
            false => {
                self.scratch.agent.is_none() && !self.scratch.is_session_command(&reading.shown)
            }
        };
        (!self.layers.hooked || self.has_unread_command.load(SeqCst))
            && !reading.is_interpreter
            && self.scratch.is_typed(caller, &reading.shown, was_shell)
    }

    /// If `argv` runs an approved line, with a shell or as its own words, `caller` comes under that
    /// approval. This answers the posture alone: the line's commands have their own promises.
    fn begin_line(&self, caller: Process, argv: &[OsString]) {
        let grants = self.gate.grants();
        let is_promised = |line: OsString| grants.claim_promise(&Covers::Line(line));
        let by_shell = matches!(argv, [_, .., option, line] if (option == "-c" || option == "-lc") && is_promised(line.clone()));
        if by_shell || is_promised(argv.join(" ".as_ref())) {
            grants.give(caller, Covers::Command(Vec::new()), Lasts::WithHolder);
        }
    }

    /// Whether the owner approved this command in a line, where it had a variable or a pattern. A
    /// script that the line runs is not what they read, and an orphan could be part of one.
    fn was_approved_unread(&self, rulings: &[Ruling], caller: Process) -> bool {
        let must_ask = |ruling: &&Ruling| !ruling.observe && self.gate.must_ask(ruling);
        let mut asks = rulings.iter().filter(must_ask).peekable();
        let claim = |Ruling { rule, .. }: &Ruling, forced| {
            let rule = rule.clone();
            (self.gate.grants()).claim_promise(&Covers::UnreadCommand { rule, forced })
        };
        !self.layers.exec_gate
            && asks.peek().is_some()
            && self.scratch.is_inside(caller)
            && self.scratch.lineage(caller.pid).is_issued()
            // A promise that was not for a forced command covers none.
            && asks.all(|ruling| claim(ruling, ruling.scope.forced) || claim(ruling, true))
    }

    /// Whether the exec gate must apply `--probe yes`. An agent with a hook reports its commands
    /// there, which tells them apart from its own housekeeping.
    fn posture_applies_to_commands(&self) -> bool {
        self.gate.asks_all() && !self.layers.hooked && !self.gate.is_starting_up()
    }

    fn add_remedies(&self, rulings: &mut [Ruling], is_edit: bool) {
        (rulings.iter_mut()).for_each(|ruling| self.refusals.by_rule(ruling, is_edit));
    }

    fn pushes(&self) -> PushQuestions<'_> {
        PushQuestions {
            gate: &self.gate,
            scratch: &self.scratch,
        }
    }

    fn posture(&self) -> Ruling {
        let reason = "This session asks about every command and tool call (--probe yes).";
        Ruling::ask(RuleId::POSTURE, reason.into(), self.gate.project())
    }

    fn disk<'a>(&'a self, caller: Process, command: &'a Command) -> Disk<'a> {
        Disk {
            scratch: &self.scratch,
            caller: caller.pid,
            command,
        }
    }
}

fn objections(judgement: &Judgement) -> impl Iterator<Item = &Ruling> {
    let rulings = judgement.findings.iter().map(|finding| &finding.ruling);
    rulings.filter(|ruling| ruling.verdict != Verdict::Allow || ruling.observe)
}
