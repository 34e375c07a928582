//! Judges a command line step by step, with the same rules as an argument list.

use std::path::Path;

use crate::flow::Flow;
use crate::part::{MOST_ENTRIES, Part, Sign};
use crate::programs::{self, Reading, read_only, registry};
use crate::shell::{self, Redirect, Step, Unreadable, Value};

use crate::touch::{Access, Target, Touch};
use crate::{Command, Judgement, Machine, Policy, Script, Verdict, tools, unknown};

/// A shell runs these without an exec, so the exec gate never sees them.
const BUILT_INTO_SHELLS: &str = ". : [ alias bg builtin cd command declare echo eval exec exit
    export false fg getopts hash history jobs kill let local popd printf pushd pwd read readonly
    set shopt source test time trap true type typeset ulimit umask unalias unset wait";

impl Policy {
    /// Judges all that a command line may do. Nothing is run, and its folders need not exist.
    pub fn judge_script(&self, script: &Script, machine: &dyn Machine) -> Judgement {
        let mut judge = Judge {
            policy: self,
            machine,
            texts: tools::Texts::new(machine),
            flow: Flow::default(),
            allowance: MOST_ENTRIES,
            judgement: Judgement::default(),
        };
        judge.judgement.quiet = match shell::read(script) {
            Ok(steps) => {
                steps
                    .iter()
                    .filter(|step| !judge.step(step, &steps))
                    .count()
                    == 0
            }
            Err(cause) => {
                let sign = match cause {
                    Unreadable::Syntax => Sign::Unparsable,
                    _ => Sign::Oversized,
                };
                judge.sign(sign, cause.to_string(), &script.cwd, false);
                false
            }
        };
        let line = Part::touching(&[], &script.cwd, machine);
        let rules = self.rules.for_tool(&["Bash"]);
        let rules = rules.filter(|rule| rule.covers_every_script());
        let rulings = rules.map(|rule| rule.ruling(line.scope(machine)));
        judge.judgement.add_whole(rulings.collect(), None);
        // Only the line says for certain what was typed.
        for finding in &mut judge.judgement.findings {
            finding.judged_at_exec &= !self.is_agent_only(&finding.ruling);
        }
        judge.judgement
    }
}

/// The work on one script.
struct Judge<'a> {
    policy: &'a Policy,
    machine: &'a dyn Machine,
    texts: tools::Texts<'a>,
    flow: Flow,
    allowance: usize,
    judgement: Judgement,
}

impl Judge<'_> {
    /// Adds a step's findings, and says whether it is quiet.
    fn step(&mut self, step: &Step, all: &[Step]) -> bool {
        let (policy, machine) = (self.policy, self.machine);
        let command = self.command(step, &step.words);
        let reading = programs::read_step(&command, machine).with_tools(
            &command,
            tools::input_of(step, all),
            &self.texts,
        );
        let mut part = Part::running(&reading, &command.cwd, machine);
        part.look_inside(&policy.places, machine, &mut self.allowance);

        // What the shell does around the command, which the exec gate cannot see.
        let mut around = Part::touching(&redirections(step), &command.cwd, machine);
        let writes = Writes::of(&around, policy);
        self.flow.follow(step, &part, &mut around, &policy.places);
        let foreign = registry::foreign(&command, &policy.places.home, machine);
        around.signs.extend(foreign);
        let identity = is_literal(step).then(|| command.identity());
        let identity = identity.as_deref();
        let by_shell = policy.about_effects(&around, Some(machine));
        self.judgement.add(by_shell, false, identity);

        let first = self.judgement.findings.len();
        let effects = policy.about_effects(&part, Some(machine));
        // The exec gate sees only the start of what a pipe will bring, so the line's own text counts now.
        let is_piped = reading
            .signs
            .iter()
            .any(|(sign, _)| *sign == Sign::DataLoss);
        let (by_tools, effects): (Vec<_>, Vec<_>) = effects
            .into_iter()
            .partition(|it| it.rule.is_irreversible());
        self.judgement.add(
            by_tools,
            !is_piped && tools::is_watched(&reading.program),
            identity,
        );
        self.judgement
            .add(effects, programs::is_known(&reading.program), identity);
        let words = policy.about_words(&part, machine);
        self.judgement.add(words, self.is_seen(&reading), identity);
        let own = &self.judgement.findings[first..];
        let is_allowed = own.iter().any(|found| found.ruling.allows());
        let is_asked = own.iter().any(|found| {
            found.judged_at_exec && found.ruling.verdict == Verdict::Ask && !found.ruling.observe
        });

        self.wrappers(step);
        let may_match =
            (policy.rules.for_program(&reading.program)).any(|rule| rule.may_cover(&reading));
        if step.opaque.is_some() || reading.is_opaque || may_match {
            self.sign(Sign::UnknownProgram, String::new(), &command.cwd, true);
            return false;
        }
        let is_plain = read_only::are_plain(&step.wrappers);
        let only_reads =
            read_only::covers(&command, &reading) && read_only::is_harmless(&command.env);
        match writes {
            Writes::Nothing => is_asked || (is_plain && (is_allowed || only_reads)),
            // The shell opens the file before the exec gate can ask about the command.
            Writes::KnownFiles => is_plain && is_allowed,
            Writes::Anywhere => false,
        }
    }

    /// A rule such as `sudo` speaks about a wrapper, with all the words that follow it.
    fn wrappers(&mut self, step: &Step) {
        for (depth, wrapper) in step.wrappers.iter().enumerate() {
            let name = wrapper.first().map(Value::file_name);
            if !name.is_some_and(|name| self.policy.user_watches(name.as_ref())) {
                continue;
            }
            let words = step.wrappers[depth..].iter().flatten().chain(&step.words);
            let command = self.command(step, words);
            let reading = programs::read(&command, self.machine).with_tools(
                &command,
                tools::Input::Callers,
                &self.texts,
            );
            let part = Part::running(&reading, &command.cwd, self.machine);
            let mut rulings = self.policy.about_words(&part, self.machine);
            rulings.retain(|ruling| ruling.verdict != Verdict::Allow);
            self.judgement.add(rulings, self.is_seen(&reading), None);
        }
    }

    fn command<'w>(&self, step: &Step, words: impl IntoIterator<Item = &'w Value>) -> Command {
        let assigned = step.env.iter().rev();
        Command {
            argv: words.into_iter().map(unknown::marked).collect(),
            cwd: (step.cwd.as_ref())
                .map_or(unknown::FOLDER.into(), |cwd| self.machine.resolve(cwd)),
            env: assigned
                .map(|(name, value)| (name.into(), unknown::marked(value)))
                .collect(),
            aliases: Vec::new(),
        }
    }

    fn is_seen(&self, reading: &Reading) -> bool {
        self.policy.watches(&reading.program) && !reading.is_one_of(BUILT_INTO_SHELLS)
    }

    fn sign(&mut self, sign: Sign, words: String, cwd: &Path, judged_at_exec: bool) {
        let part = Part {
            cwd: cwd.to_owned(),
            signs: vec![(sign, words)],
            ..Part::default()
        };
        let rulings = self.policy.about_effects(&part, None);
        self.judgement.add(rulings, judged_at_exec, None);
    }
}

/// What a step's redirections write, mildest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Writes {
    /// Streams, the temp folder and paths under an `allow` rule count as nothing.
    Nothing,
    KnownFiles,
    Anywhere,
}

impl Writes {
    fn of(redirections: &Part, policy: &Policy) -> Writes {
        let is_spare = |target: &Target| {
            target.is_stream()
                || policy.places.is_temporary(&target.real)
                || policy.allowing(target).is_some()
        };
        let writes = redirections.with(Access::Write).map(|target| match target {
            _ if target.is_vague => Writes::Anywhere,
            _ if is_spare(target) => Writes::Nothing,
            _ if target.is_socket() => Writes::Anywhere,
            _ => Writes::KnownFiles,
        });
        writes.max().unwrap_or(Writes::Nothing)
    }
}

fn redirections(step: &Step) -> Vec<Touch> {
    let touch = |redirect: &Redirect| match redirect {
        Redirect::Read(word) => Touch::new(Access::Read, unknown::marked(word)),
        Redirect::Write(word) => Touch::new(Access::Write, unknown::marked(word)),
    };
    step.redirects.iter().map(touch).collect()
}

/// Whether the exec gate will see exactly these words.
fn is_literal(step: &Step) -> bool {
    let is_exact = |word: &Value| word.exact().is_some();
    step.cwd.is_some() && !step.words.is_empty() && step.words.iter().all(is_exact)
}
