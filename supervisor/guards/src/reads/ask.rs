//! Asks the owner about reading: once for a repository or a folder, and once for a rule and a command.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use zapbox_base::{OpeningKind, Shown, paths};
use zapbox_gate::{Asker, Covers, Decision, Holder, Lasts, Question, RawAction, lock};
use zapbox_policy::{RuleId, Ruling, Verdict};
use zapbox_profiles::Fact;
use zapbox_sandbox::files::{Actor, Read, View};
use zapbox_store::ledger::Kind;

use super::{Place, ReadGuard};

/// How long a no is repeated with no new question.
const REFUSAL: Duration = Duration::from_secs(5 * 60);

const SEARCHES: [&str; 4] = ["grep", "rg", "ag", "ugrep"];

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Yes,
    Always,
    No,
    Silence,
}

impl ReadGuard {
    /// `None` if the owner's rules let this be read.
    pub(super) fn weigh_rules(
        &self,
        actor: &Actor,
        path: &Path,
        mut rulings: Vec<Ruling>,
    ) -> Option<View> {
        let covers = |ruling: &Ruling| Covers::Changes(ruling.rule.clone(), None);
        rulings.retain(|it| it.verdict == Verdict::Deny || self.gate.must_ask(it));
        let grants = self.gate.grants();
        let mut open = Vec::new();
        for ruling in rulings {
            let rule = Covers::Rule(ruling.rule.clone());
            // The owner may have approved it already, as a command or through the agent's hook.
            if grants.claim_promise(&rule) {
                grants.give(process_of(actor), covers(&ruling), Lasts::WithHolder);
            }
            match grants.claim([process_of(actor)], &covers(&ruling)) {
                Some(Err(_)) => return Some(View::Refused),
                None if !grants.is_held(actor.lineage().iter().map(|it| it.process), &rule) => {
                    open.push(ruling)
                }
                _ => {}
            }
        }
        let (holder, asked) = (
            open.first().map(|_| process_of(actor))?,
            Vec::from_iter(open.iter().map(covers)),
        );
        let (first, same) = (asked[0].clone(), holder.clone());
        let is_settled =
            move |guard: &ReadGuard| guard.gate.grants().claim([same.clone()], &first).is_some();
        Some(
            self.ask(actor, path, open, is_settled, move |guard, answer| {
                for covers in asked {
                    (guard.gate.grants()).remember(
                        holder.clone(),
                        covers,
                        Lasts::WithHolder,
                        answer.as_grant(),
                    );
                }
                answer.as_grant().is_ok()
            }),
        )
    }

    /// `None` if this file of a closed place may be read.
    pub(super) fn view_closed(&self, actor: &Actor, read: &Read) -> Option<View> {
        let place = self.place_to_open(read.path);
        let what = format!(
            "reads {}, which is outside the project",
            Shown::text(place.as_os_str())
        );
        let ruling = self.ruling(&what, place);
        let covers = |place: &Path| Covers::Changes(RuleId::READ, Some(place.to_owned()));
        let earlier = |place| self.gate.grants().claim([Holder::Session], &covers(place));
        let is_open = self.is_opened(read.path);
        if is_open || !self.gate.must_ask(&ruling) || self.is_dropped_picture(read) {
            return None;
        }
        if let Some(view) = self.view_above_project(actor, read) {
            return Some(view);
        }
        // A search that was refused one folder is not asked about the next.
        let (reader, anywhere) = (process_of(actor), Covers::Changes(RuleId::READ, None));
        if let Some(Err(refusal)) =
            earlier(place).or_else(|| self.gate.grants().claim([reader.clone()], &anywhere))
        {
            if self
                .gate
                .grants()
                .claim([reader.clone()], &anywhere)
                .is_none()
            {
                self.gate
                    .grants()
                    .remember(reader, anywhere, Lasts::WithHolder, Err(refusal));
                let (shown, remedy) = (Shown::text(place.as_os_str()), self.remedy(place));
                let line = format!("zapbox: refused (floor:read): {shown} is closed. {remedy}");
                self.scratch.tell(actor, &line);
                self.count_refused(actor, read.path, &[ruling]);
            }
            return Some(View::Refused);
        }
        let (place, covers) = (place.to_owned(), covers(place));
        let asked = covers.clone();
        let is_settled = move |guard: &ReadGuard| {
            guard
                .gate
                .grants()
                .claim([Holder::Session], &asked)
                .is_some()
        };
        Some(self.ask(
            actor,
            read.path,
            vec![ruling],
            is_settled,
            move |guard, answer| {
                let (grants, grant) = (guard.gate.grants(), answer.as_grant());
                if grant.is_err() {
                    grants.remember(reader, anywhere, Lasts::WithHolder, grant.clone());
                }
                let lasts = if grant.is_ok() {
                    Lasts::WithHolder
                } else {
                    Lasts::For(REFUSAL)
                };
                grants.remember(Holder::Session, covers, lasts, grant);
                if answer == Answer::Always {
                    guard.answers.save(Fact::Read(place));
                }
                true
            },
        ))
    }

    /// Opens a place that is no secret, as `--allow-read` does. A file that is named is not masked.
    pub fn open(&self, place: &Path) {
        self.reading.named.push(place.to_owned());
    }

    /// Whether a yes or `zapbox allow` has opened this.
    fn is_opened(&self, path: &Path) -> bool {
        let covers = |place: &Path| Covers::Changes(RuleId::READ, Some(place.to_owned()));
        let is_yes = |place| {
            self.gate
                .grants()
                .is_held([Holder::Session], &covers(place))
        };
        self.is_named(path) || path.ancestors().any(is_yes)
    }

    fn is_named(&self, path: &Path) -> bool {
        let writable = self.gate.policy().places().writable.iter();
        (self.reading.named.iter().chain(writable)).any(|place| path.starts_with(place))
    }

    fn remedy(&self, place: &Path) -> String {
        self.gate.remedy(&OpeningKind::Read.of(place))
    }

    /// Once for each process. A search that only passes by is not told.
    pub(super) fn explain_hidden(&self, actor: &Actor, path: &Path) {
        let (reader, told) = (process_of(actor), Covers::Changes(RuleId::SECRET, None));
        let grants = self.gate.grants();
        if only_passes_by(actor, path) {
            return;
        }
        if let Some(wording) = self.scratch.wording(actor, path) {
            self.gate.count_never(&RuleId::SECRET, wording);
        }
        if grants.claim([reader.clone()], &told).is_none() {
            grants.remember(reader, told, Lasts::WithHolder, Err(String::new()));
            let (rule, shown) = (RuleId::SECRET, Shown::text(path.as_os_str()));
            let line = format!(
                "zapbox: refused ({rule}): {shown} is hidden from sessions, whatever the owner answers. Go on without it, or ask the owner to do this step."
            );
            self.scratch.tell(actor, &line);
        }
    }

    /// The file's repository, else its folder. A folder that holds home or the project is too wide,
    /// and so is one in which all programs keep their own.
    fn place_to_open<'a>(&self, path: &'a Path) -> &'a Path {
        let places = self.gate.policy().places();
        let holds_home = |folder: &Path| places.home.starts_with(folder);
        let is_shared = |folder: &Path| {
            [".config", ".local", ".local/share", ".cache"]
                .iter()
                .any(|it| folder == places.home.join(it))
        };
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| !holds_home(it) && !is_shared(it));
        let repository = folders
            .clone()
            .find(|it| !paths::is_absent(&it.join(".git")));
        let folder = folders.next().filter(|it| !places.project.starts_with(it));
        repository.or(folder).unwrap_or(path)
    }

    pub(crate) fn ruling(&self, what: &str, place: &Path) -> Ruling {
        self.gate.policy().effect(RuleId::READ, what, place)
    }

    /// `settle` keeps the answer, and returns whether the file is to be viewed again.
    pub(super) fn ask(
        &self,
        actor: &Actor,
        path: &Path,
        rulings: Vec<Ruling>,
        is_settled: impl Fn(&ReadGuard) -> bool + Send + 'static,
        settle: impl FnOnce(&ReadGuard, Answer) -> bool + Send + 'static,
    ) -> View {
        let (this, actor, words) = (
            self.this.clone(),
            actor.clone(),
            vec!["read".into(), path.into()],
        );
        let path = path.to_owned();
        View::Ask(Box::new(move |waits| {
            let Some(guard) = this.upgrade() else {
                return false;
            };
            let is_never = rulings.iter().any(|it| it.verdict == Verdict::Deny);
            let _turn = (!is_never).then(|| lock(&guard.turn));
            if is_settled(&guard) {
                return true;
            }
            // Only a closed place can be opened. The other questions are about what a file holds.
            let place = (rulings.first()).filter(|it| it.rule == RuleId::READ);
            let is_closed =
                |it: &PathBuf| guard.places.of(it) == Place::Closed && !guard.is_opened(it);
            let closed = place.map(|it| it.scope.place.clone()).filter(is_closed);
            let question = Question {
                rulings,
                shown: crate::files::by_command(Shown::command(&words), &actor),
                action: RawAction::words(Kind::Read, words),
                is_recorded: true,
                cwd: actor.cwd(),
            };
            guard.gate.observe(&question);
            let reader = Reader {
                guard: &guard,
                actor: &actor,
                waits,
                is_denied: Cell::new(false),
                closed: closed.as_deref(),
            };
            let answer = match guard.gate.try_to_allow(&question, &reader) {
                Ok(Decision::Approved { always: true }) => Answer::Always,
                Ok(_) => Answer::Yes,
                Err(_) if !waits() => return false,
                Err(refusal) => {
                    guard.gate.note_refusal();
                    guard.count_refused(&actor, &path, &question.rulings);
                    let remedy = (closed.as_deref()).map(|it| format!(" {}", guard.remedy(it)));
                    (guard.scratch).tell(&actor, &(refusal + &remedy.unwrap_or_default()));
                    if reader.is_denied.get() {
                        Answer::No
                    } else {
                        Answer::Silence
                    }
                }
            };
            settle(&guard, answer)
        }))
    }

    fn count_refused(&self, actor: &Actor, path: &Path, rulings: &[Ruling]) {
        if let Some(wording) = self.scratch.wording(actor, path) {
            self.gate.count_refused(rulings, wording);
        }
    }

    /// A line on the agent's own standard error would land in the middle of its screen.
    fn tell(&self, actor: &Actor, line: &str) {
        if !self.is_the_agent(actor) {
            actor.tell(line);
        }
    }
}

struct Reader<'a> {
    guard: &'a ReadGuard,
    actor: &'a Actor,
    waits: &'a dyn Fn() -> bool,
    is_denied: Cell<bool>,
    closed: Option<&'a Path>,
}

impl Asker for Reader<'_> {
    fn is_waiting(&self) -> bool {
        (self.waits)()
    }

    fn tell(&self, line: &str) {
        self.guard.tell(self.actor, line);
    }

    fn is_opened(&self) -> bool {
        self.closed.is_some_and(|place| self.guard.is_named(place))
    }

    fn hear_no(&self) {
        self.is_denied.set(true);
    }
}

impl Answer {
    fn as_grant(self) -> Result<(), String> {
        matches!(self, Answer::Yes | Answer::Always)
            .then_some(())
            .ok_or_else(String::new)
    }
}

fn process_of(actor: &Actor) -> Holder {
    (actor.lineage().first()).map_or(Holder::Group(actor.group()), |it| it.process.into())
}

/// Whether the reader is a search that was not given this file. Claude Code runs itself as one.
fn only_passes_by(actor: &Actor, path: &Path) -> bool {
    let argv = actor.lineage().first().map_or(&[][..], |it| &it.argv);
    let mut words = argv.iter().map(Path::new);
    let is_search = |word: &Path| SEARCHES.iter().any(|name| word.ends_with(name));
    words.next().is_some_and(is_search) && words.all(|it| it.file_name() != path.file_name())
}

/// Whether the reader's own arguments name the file.
pub fn is_named_by(actor: &Actor, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut words = actor.lineage().iter().take(1).flat_map(|it| &it.argv);
    words.any(|word| word.to_string_lossy().contains(&*name))
}
