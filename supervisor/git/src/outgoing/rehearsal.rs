//! What a `git push` is going to send, found without the network: git pushes a copy of the refs to a
//! stand-in that has the remote-tracking branches, and keeps the request.
//!
//! This only has to be right for there to be one question. What is really sent is read again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use zapbox_base::paths;

use super::contents::inspect_with;
use super::request::{LARGEST_REQUEST, is_ref_name};
use super::scratch_git::{ScratchGit, Tools};
use super::{Outgoing, Request, invalid, offer};
use crate::command_line::PushCommand;
use crate::config::{self, Setting};
use crate::push::all_settings;
use crate::refs::{LARGEST_LIST, all_refs};
use crate::{GitFolder, Target, route};

/// The question waits for it.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The stand-in's name. No word of the session's choosing names a remote or a program.
const STAND_IN: &str = "stand-in";

/// Packing is heavy work outside the session's limits, and a session can start many pushes at once.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Unless the push `is_to_its_remote`, the server is taken to be empty.
pub fn rehearse(
    push: &PushCommand,
    env: &[(OsString, OsString)],
    is_to_its_remote: bool,
    tools: &Tools,
) -> io::Result<Outgoing> {
    let _turn = ONE_AT_A_TIME.lock();
    let unknown = || invalid("the repository cannot be read");
    let source = (GitFolder::find(&push.repository).flatten()).ok_or_else(unknown)?;
    let route = route(&push.repository, push.remote.as_deref()).ok_or_else(unknown)?;
    let mut refs = BTreeMap::new();
    let mut head = None;
    for found in all_refs(&source) {
        match found.target {
            Target::Id(id) if found.name == "HEAD" => head = Some(id),
            Target::Name(name) if found.name == "HEAD" => head = Some(format!("ref: {name}")),
            Target::Id(id) if is_ref_name(&found.name) => drop(refs.insert(found.name, id)),
            _ => {}
        }
    }
    let any_id = refs.values().next().ok_or_else(unknown)?;
    let git = ScratchGit::new(tools, Some(&source), any_id, TIME_LIMIT)?;
    let listed = refs.iter().map(|(name, id)| format!("{id} {name}\n"));
    fs::write(git.path("packed-refs"), String::from_iter(listed))?;
    fs::write(git.path("HEAD"), head.ok_or_else(unknown)?)?;
    let shallow = paths::read(&source.common.join("shallow"), LARGEST_LIST);
    if let Some(shallow) = shallow.filter(|it| !it.is_empty()) {
        fs::write(git.path("shallow"), shallow)?;
    }
    let settings = config::render(&settings(&source, env, &route.remote));
    git.configure(&format!("{settings}[remote \"{STAND_IN}\"]\nurl=.\n"))?;

    let tracking = format!("refs/remotes/{}/", route.remote);
    let branches = (refs.iter().filter(|_| is_to_its_remote)).filter_map(|(name, id)| {
        Some(format!("{id} refs/heads/{}", name.strip_prefix(&tracking)?))
    });
    fs::write(
        git.path("offer"),
        offer::of(branches, any_id.len(), git.format),
    )?;

    let receiver = format!("--receive-pack=cat offer; head -c {LARGEST_REQUEST} >request; :");
    let words = Vec::from_iter(words(push, &refs));
    let mut args = vec!["push", "--quiet", &receiver];
    args.extend(words.iter().map(String::as_str));
    git.run(&args, Stdio::null())?;
    let request = BufReader::new(File::open(git.path("request"))?);
    let mut outgoing = inspect_with(&Request::receive(request, tools.folder)?, &git)?;
    // The server may have commits that were never fetched.
    let forces = |word: &String| word == "--force" || word == "--mirror" || word.starts_with('+');
    for update in outgoing.updates.iter_mut().filter(|it| !it.deletes()) {
        update.is_forced |= words.iter().any(forces);
    }
    Ok(outgoing)
}

/// The options that choose what is pushed, the stand-in, and the refspecs.
fn words(push: &PushCommand, refs: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    let options =
        push.options
            .iter()
            .filter_map(|(name, value)| match &**name {
                "all" | "branches" | "tags" | "follow-tags" | "no-follow-tags" | "mirror"
                | "prune" => Some(format!("--{name}")),
                "force" | "force-with-lease" => Some("--force".into()),
                "push-option" => Some(format!("--{name}={}", value.as_ref()?.display())),
                _ => None,
            });
    let deletes = push.options.iter().any(|(name, _)| name == "delete");
    let refspecs = push.refspecs.iter().map(move |refspec| {
        let refspec = refspec.to_string_lossy();
        // The stand-in may lack the ref, and then git wants its whole name.
        match (refspec.strip_prefix(':')).or(deletes.then_some(&refspec)) {
            None | Some("") => refspec.into_owned(),
            Some(name) if name.starts_with("refs/") => format!(":{name}"),
            Some(name) if refs.contains_key(&format!("refs/tags/{name}")) => {
                format!(":refs/tags/{name}")
            }
            Some(name) => format!(":refs/heads/{name}"),
        }
    });
    options
        .chain(["--".into(), STAND_IN.into()])
        .chain(refspecs)
}

/// The settings that choose what is pushed, with the stand-in in place of `remote`. None names a program.
fn settings(source: &GitFolder, env: &[(OsString, OsString)], remote: &str) -> Vec<Setting> {
    let mut all = all_settings(source, env).unwrap_or_default();
    all.retain_mut(|it| match (&*it.section, &*it.key) {
        ("push", "default" | "followtags" | "pushoption" | "autosetupremote") => true,
        ("branch", "merge") => true,
        ("branch", "remote") if it.value.as_deref() == Some(remote) => {
            it.value = Some(STAND_IN.into());
            true
        }
        ("remote", "push" | "mirror") if it.subsection.as_deref() == Some(remote) => {
            it.subsection = Some(STAND_IN.into());
            true
        }
        _ => false,
    });
    all
}
