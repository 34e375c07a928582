//! A push that the supervisor carries. The connection needs a yes to its destination. Then the
//! whole request is held back and read, and goes on only if the owner has seen what it sends.

use std::fs::File;
use std::io::{self, BufRead};

use zapbox_base::Shown;
use zapbox_gate::{ApprovedPush, Asker, Covers};
use zapbox_git::outgoing::{self, Request};
use zapbox_policy::{Command, PushCommand, Repository, RuleId, Ruling};
use zapbox_sandbox::Process;

use super::destination::Destination;
use super::push_questions::{UNLISTED, show};
use super::{CredentialGuard, PushQuestions, folder_of};
use crate::machine;

/// A shell, a helper and the git that starts it may stand between a push and its transport.
const DEEPEST_TRANSPORT: usize = 5;

impl CredentialGuard {
    /// Whether the owner's login may be used to begin a push. A yes covers the connection too.
    pub(super) fn may_push(
        &self,
        caller: Process,
        to: &Destination,
        asker: &dyn Asker,
    ) -> Option<ApprovedPush> {
        if self.refuses_offline(&format!("push to {to}"), asker) {
            return None;
        }
        let is_there = |url: &str| Destination::of_url(url).as_ref() == Some(to);
        let leads_there = |url: &str| {
            is_there(url)
                || (self.owners_git_settings(&folder_of(caller)))
                    .is_ok_and(|settings| settings.rewritings(url).any(|url| is_there(&url)))
        };
        let push = self.approve_destination(caller, &to.to_string(), &leads_there, asker)?;
        self.network.record_host(&to.server).ok().map(|()| push)
    }

    /// Uses up the approval of a `git push` above `caller` whose URL `leads_there`, or else asks.
    pub(super) fn approve_destination(
        &self,
        caller: Process,
        to: &str,
        leads_there: &dyn Fn(&str) -> bool,
        asker: &dyn Asker,
    ) -> Option<ApprovedPush> {
        let (grants, cwd) = (self.gate.grants(), folder_of(caller));
        let (mut push, ruling) =
            match grants.find(caller.lineage(), |it| matches!(it, Covers::Push(_))) {
                Some((holder, Covers::Push(push)))
                    if leads_there(&push.url)
                        && grants.claim([holder.clone()], &Covers::Push(push.clone()))
                            == Some(Ok(())) =>
                {
                    (*push, None)
                }
                _ => {
                    let (push, ruling) = self.unannounced_push(caller, to, leads_there);
                    (push, Some(ruling))
                }
            };
        let action = format!("push to {to}");
        self.permit(ruling, action.as_ref(), &action, &cwd, asker)
            .ok()?;
        push.url = to.to_owned();
        Some(push)
    }

    /// No rule has judged this push's arguments, so it counts as forced.
    fn unannounced_push(
        &self,
        caller: Process,
        to: &str,
        leads_there: &dyn Fn(&str) -> bool,
    ) -> (ApprovedPush, Ruling) {
        let reason = format!(
            "This pushes to {} as the owner. No approved `git push` named that destination, and it \
             may be forced, so the owner decides.",
            Shown::text(to.as_ref())
        );
        let mut ruling = Ruling::ask(RuleId::GIT_PUSH, reason, self.gate.project());
        ruling.details = Some(UNLISTED.into());
        (ruling.scope.repository, ruling.scope.forced) = (true, true);
        ruling.scope.remote = Some(to.to_owned());
        let source = Repository {
            folder: folder_of(caller),
            git_dir: None,
            common_dir: None,
        };
        let facts = push_above(caller, &source).map(|command| {
            let is_to_its_remote =
                machine::destination(&command).is_some_and(|url| leads_there(&url));
            self.pushes()
                .list(&mut ruling, &command, &[], is_to_its_remote)
        });
        let push = ApprovedPush {
            url: to.to_owned(),
            source,
            scope: ruling.scope.clone(),
            facts: facts.unwrap_or_default(),
        };
        (push, ruling)
    }

    /// Reads a request to `git-receive-pack`, and returns the copy that the server may have, with its
    /// length. `None` once a refusal has been told.
    pub(super) fn check_push(
        &self,
        push: &ApprovedPush,
        from: &mut dyn BufRead,
        asker: &dyn Asker,
    ) -> Option<(File, u64)> {
        let action = format!("push to {}", push.url);
        let refuse = |cause: &io::Error| {
            self.record_refused_loan(&action, "what it sends cannot be checked");
            asker.tell(&format!(
                "zapbox: refused: nothing of this push was sent, because {cause}."
            ));
        };
        // A git that has given up sends nothing, and that is no refusal.
        from.fill_buf().ok()?.first()?;
        let request = Request::receive(from, &self.state)
            .inspect_err(refuse)
            .ok()?;
        let outgoing =
            (self.pushes()).with_tools(|tools| outgoing::inspect(&request, &push.source, tools));
        let outgoing = outgoing.inspect_err(refuse).ok()?;
        if !outgoing.facts().is_subset(&push.facts) {
            let reason =
                "The owner has not been shown all that this push sends, so the owner decides.";
            let mut ruling = Ruling::ask(RuleId::GIT_PUSH, reason.into(), &push.scope.place);
            ruling.scope = push.scope.clone();
            (ruling.scope.forced, ruling.scope.leaks) = (false, false);
            show(&outgoing, &mut ruling);
            self.permit(
                Some(ruling),
                action.as_ref(),
                &action,
                &push.source.folder,
                asker,
            )
            .ok()?;
        }
        request.into_file().inspect_err(refuse).ok()
    }

    fn pushes(&self) -> PushQuestions<'_> {
        PushQuestions {
            gate: &self.gate,
            scratch: &self.scratch,
        }
    }
}

/// The push that `caller` seems to be the transport of, whatever its git is called.
fn push_above(caller: Process, source: &Repository) -> Option<PushCommand> {
    let push = caller
        .lineage()
        .take(DEEPEST_TRANSPORT)
        .find_map(|process| {
            let mut argv = process.argv();
            *argv.first_mut()? = "git".into();
            Command {
                argv,
                ..Command::default()
            }
            .as_push()
        })?;
    // Git has gone to its repository by now.
    let repository = source.clone();
    Some(PushCommand { repository, ..push })
}
