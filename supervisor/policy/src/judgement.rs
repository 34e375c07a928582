//! What the policy has to say about an action.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::RuleId;

/// Mildest first, so that `max` picks the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// A verdict, with the rule that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub verdict: Verdict,
    pub rule: RuleId,
    /// One line that is safe to show.
    pub reason: String,
    /// More for the owner, and as safe to show. A refusal does not repeat it to the session.
    pub details: Option<String>,
    /// Record it, and never block.
    pub observe: bool,
    pub scope: Scope,
    /// What the action would change, for the rules that know.
    pub subject: Option<crate::Subject>,
}

impl Ruling {
    pub(crate) fn allows(&self) -> bool {
        self.verdict == Verdict::Allow && !self.observe
    }

    /// A question about something in `place`.
    pub fn ask(rule: RuleId, reason: String, place: &Path) -> Ruling {
        Ruling {
            verdict: Verdict::Ask,
            rule,
            reason,
            details: None,
            observe: false,
            subject: None,
            scope: Scope {
                place: place.to_owned(),
                ..Scope::default()
            },
        }
    }
}

/// What an allowance for a ruling would cover.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The repository for git, else the deepest folder that holds the targets, else the current one.
    pub place: PathBuf,
    pub repository: bool,
    /// A push that can destroy what the remote holds.
    pub forced: bool,
    /// A push that seems to hold a secret.
    pub leaks: bool,
    /// Where a push goes, if that is known.
    pub remote: Option<String>,
    /// Whether the place is a build folder, which "always" marks as disposable.
    pub is_build_folder: bool,
    /// Whether all that `rm -rf` removes is absent, disposable or made in this session. An allowance
    /// then covers just such removals, wherever they are.
    pub is_own: bool,
    /// For a rule about many tools, the one that is run.
    pub tool: Option<String>,
    /// For a connection, the host and port, which then count instead of the place.
    pub destination: Option<zapbox_base::HostRule>,
}

/// One rule that speaks about one part of an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub ruling: Ruling,
    /// The exec gate will judge this part itself, with its real arguments.
    pub judged_at_exec: bool,
    /// The part's [`Command::identity`](crate::Command::identity), when every word is known.
    pub identity: Option<Vec<OsString>>,
}

/// Every rule that speaks about an action, `allow` rules too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// `--probe yes` has nothing to add: each part is plainly read-only, is under an `allow`
    /// rule, or will be asked about by the exec gate.
    pub quiet: bool,
}

impl Judgement {
    pub(crate) fn add(
        &mut self,
        rulings: Vec<Ruling>,
        judged_at_exec: bool,
        identity: Option<&[OsString]>,
    ) {
        self.findings
            .extend(rulings.into_iter().map(|ruling| Finding {
                ruling,
                judged_at_exec,
                identity: identity.map(Vec::from),
            }));
    }

    /// Adds rulings about the whole action, of which an `allow` makes it quiet.
    pub(crate) fn add_whole(&mut self, rulings: Vec<Ruling>, identity: Option<&[OsString]>) {
        self.quiet |= rulings.iter().any(Ruling::allows);
        self.add(rulings, false, identity);
    }

    /// The ruling that decides, which is the first among equals. Observed ones do not count.
    pub fn strictest(&self) -> Option<&Ruling> {
        let rulings = self.findings.iter().rev().map(|finding| &finding.ruling);
        rulings
            .filter(|ruling| !ruling.observe)
            .max_by_key(|ruling| ruling.verdict)
    }
}

/// A rule, as `zapbox floor` lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleInfo {
    pub id: String,
    /// The verdict that it gives.
    pub tier: Verdict,
    pub reason: String,
    /// Something that it matches.
    pub example: String,
    pub built_in: bool,
    pub observe: bool,
}
