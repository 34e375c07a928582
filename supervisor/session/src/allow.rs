//! `zapbox allow`: a flag of `zapbox run`, for sessions that are running and for later ones.

use std::cell::RefCell;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use zapbox_base::paths::resolve;
use zapbox_base::{Context, Opening, OpeningKind, Shown};
use zapbox_config::{Config, File, current_project};
use zapbox_policy::Verdict;
use zapbox_sandbox::Kernel;
use zapbox_store::{OpeningReply, Running, Store};

use crate::plan::{Plan, protection};
use crate::{Error, Options, open_store, step};

/// A supervisor that has not replied by then is suspended, or an older zapbox.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Remembered {
    Session,
    Project,
    Always,
}

pub struct Allowed {
    /// With its links followed.
    pub opening: Opening,
    /// The file that now holds it.
    pub saved_in: Option<String>,
    /// What the flag would have said at the start.
    pub notices: Vec<String>,
    pub replies: Vec<(String, OpeningReply)>,
}

/// With no `session`, it goes to each that runs in this project or else in its worktrees, or for `Always` in any.
pub fn allow(
    context: &Context,
    given: &Opening,
    session: Option<&str>,
    remembered: Remembered,
) -> Result<Allowed, Error> {
    let (store, state) = (open_store(context)?, &context.folders.state);
    let named = session
        .map(|prefix| store.find_session(prefix))
        .transpose()?;
    let project = match named.as_ref().map(|id| store.session(id)).transpose()? {
        Some(Some(session)) => Ok(session.project),
        _ => current_project(context),
    };
    let project = match remembered {
        Remembered::Always => project.ok(),
        _ => Some(project?),
    };
    let owner = |project: &PathBuf| zapbox_profiles::home_owner(project);
    let mut running = Running::all(state);
    let runs_here = running
        .iter()
        .any(|it| Some(&it.project) == project.as_ref());
    running.retain(|it| match remembered {
        Remembered::Session if named.is_some() => Some(&it.id) == named.as_ref(),
        Remembered::Session if runs_here => Some(&it.project) == project.as_ref(),
        Remembered::Session | Remembered::Project => {
            Some(owner(&it.project)) == project.as_ref().map(owner)
        }
        Remembered::Always => true,
    });
    let mut allowed = Allowed {
        opening: with_links_followed(given),
        saved_in: None,
        notices: Vec::new(),
        replies: Vec::new(),
    };
    if remembered != Remembered::Session {
        let file = match project
            .as_ref()
            .filter(|_| remembered == Remembered::Project)
        {
            Some(project) => File::user_for(context, project),
            None => File::user(context),
        };
        (allowed.opening, allowed.notices) = check_for_later(context, project.clone(), given)?;
        file.open(&allowed.opening)?;
        allowed.saved_in = Some(file.to_string());
    } else if running.is_empty() {
        let which = named.map_or(
            "no session runs in this project; name one with --session".into(),
            |id| format!("session {id} has ended"),
        );
        return Err(Error::Setting(format!(
            "{which}. For later ones, add --for project, or start one with {}",
            given.flag()
        )));
    }
    for session in running {
        let reply = ask(&store, &session, given)?;
        allowed.replies.push((session.id, reply));
    }
    Ok(allowed)
}

fn ask(store: &Store, session: &Running, opening: &Opening) -> Result<OpeningReply, Error> {
    let (request, asked) = (store.request_opening(&session.id, opening)?, Instant::now());
    let reply = loop {
        // First, since it may reply and then end.
        let is_alive = session.is_alive();
        match store.opening_reply(request)? {
            Some(reply) => break reply,
            None if !is_alive => break OpeningReply::Refused("it has ended".into()),
            None if asked.elapsed() > REPLY_TIMEOUT => {
                break OpeningReply::Refused(
                    "it does not reply; if it is suspended, `fg` it and try again".into(),
                );
            }
            None => thread::sleep(Duration::from_millis(10)),
        }
    };
    store.remove_opening(request)?;
    Ok(reply)
}

/// A saved setting that the flag would refuse would keep every later session from starting.
fn check_for_later(
    context: &Context,
    project: Option<PathBuf>,
    given: &Opening,
) -> Result<(Opening, Vec<String>), Error> {
    let stand_in = tempfile::tempdir_in(&context.temp).map_err(step("make a scratch folder"))?;
    let project = project.or(Config::load(context)?.roots().into_iter().next());
    let options = Options {
        project: Some(project.unwrap_or(stand_in.path().into())),
        ..Options::default()
    };
    let (opening, _, notices) =
        rehearse(context, &options, protection::kernel(&context.env)?, given)?;
    Ok((opening, notices))
}

/// Plans a session with this as a further flag, so that whatever the flag refuses is refused.
/// Returns it with its links followed, the plan, and what the start would say about it.
pub(crate) fn rehearse(
    context: &Context,
    options: &Options,
    kernel: Kernel,
    given: &Opening,
) -> Result<(Opening, Plan, Vec<String>), Error> {
    let (opening, mut options, notices) = (
        with_links_followed(given),
        options.clone(),
        RefCell::new(Vec::new()),
    );
    // As it was given first, since a link that a session can change is refused. It may have changed since.
    options.open(given);
    options.open(&opening);
    let note = |line: &str| notices.borrow_mut().push(line.to_owned());
    let plan = Plan::new(
        context,
        &options,
        kernel,
        zapbox_store::new_id(),
        true,
        &note,
    )?;
    if opening.kind == OpeningKind::Read
        && let Some(never) = (plan.policy().judge_read(opening.path()).into_iter())
            .find(|it| it.verdict == Verdict::Deny && !it.observe)
    {
        let rule = Shown::command(&[never.rule.as_str().into()]);
        if never.rule.is_in_bundle() {
            return Err(Error::Setting(format!(
                "a bundle's rule refuses it: {rule}"
            )));
        }
        return Err(Error::Setting(format!(
            "a rule of yours refuses it; `zapbox rule remove {rule}` removes that for later sessions"
        )));
    }
    let mut notices = [notices.into_inner(), plan.profile.notices.clone()].concat();
    notices.retain(|line| line.contains(&Shown::text(&opening.target).to_string()));
    notices.dedup();
    Ok((opening, plan, notices))
}

fn with_links_followed(opening: &Opening) -> Opening {
    match opening.kind.is_path() {
        true => opening.kind.of(resolve(opening.path())),
        false => opening.clone(),
    }
}
