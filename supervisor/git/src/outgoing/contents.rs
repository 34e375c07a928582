//! What a request would do to the server's refs, and what its pack holds.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::time::Duration;

use zapbox_base::secrets::{evident_secrets, scrub};

use super::objects::{Object, Objects};
use super::scratch_git::{ScratchGit, Tools};
use super::{Named, Outgoing, Request, Update, invalid};
use crate::command_line::Repository;
use crate::{GitFolder, is_zero};

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);
/// An update counts as forced if the old commit is not among so many ancestors of the new.
const MOST_ANCESTORS: usize = 50_000;
/// So many of the commits that a push builds on are searched for a secret that it holds.
const MOST_BASES: usize = 8;
/// In bytes.
const LONGEST_PATH: usize = 256;
const LONGEST_SUBJECT: usize = 72;

/// `source` has the history that the pack leaves out because the server has it too.
pub fn inspect(request: &Request, source: &Repository, tools: &Tools) -> io::Result<Outgoing> {
    let Some(first) = request.layout.updates.first() else {
        return Ok(Outgoing::default());
    };
    let source = GitFolder::find(source).flatten();
    let git = ScratchGit::new(tools, source.as_ref(), &first.new, TIME_LIMIT)?;
    inspect_with(request, &git)
}

pub(super) fn inspect_with(request: &Request, git: &ScratchGit) -> io::Result<Outgoing> {
    let sent = unpack(request, git)?;
    let mut walk = Walk {
        sent: &sent,
        unreached: sent.iter().map(String::as_str).collect(),
        objects: Objects::open(git)?,
        history: VecDeque::new(),
        files: VecDeque::new(),
        bases: Vec::new(),
        found: Outgoing::default(),
    };
    let mut tips = HashSet::new();
    for update in &request.layout.updates {
        let is_forced = !update.deletes() && !only_adds(update, &mut walk.objects)?;
        walk.found.updates.push(Update {
            is_forced,
            ..update.clone()
        });
        // A branch may move to a commit that the server has already.
        let is_listed = walk.unreached.remove(&*update.new) || !update.is_tag();
        if is_listed && !update.deletes() && tips.insert(&update.new) {
            walk.history.push_back(update.new.clone());
        }
    }
    walk.found.options = request.layout.options.clone();
    walk.finish()
}

/// The ids of the objects in the request's pack.
fn unpack(request: &Request, git: &ScratchGit) -> io::Result<HashSet<String>> {
    let layout = &request.layout;
    if layout.objects == 0 {
        return Ok(HashSet::new());
    }
    let unreadable = || invalid("its pack is damaged or thin");
    let mut pack = request.file.try_clone()?;
    pack.seek(SeekFrom::Start(layout.pack_start))?;
    let name = git.run(&["index-pack", "--stdin"], pack)?;
    let name = name.trim().strip_prefix("pack\t").ok_or_else(unreadable)?;
    let index = File::open(git.path(&format!("objects/pack/pack-{name}.idx")))?;
    let listing = git.run(&["show-index"], index)?;
    let ids = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').nth(1)));
    match ids.len() == layout.objects as usize {
        true => Ok(ids.into_iter().map(str::to_owned).collect()),
        false => Err(unreadable()),
    }
}

/// Whether the ref is new, or keeps all of its history. A tag that moves keeps nothing.
fn only_adds(update: &Update, objects: &mut Objects) -> io::Result<bool> {
    if is_zero(&update.old) || update.old == update.new {
        return Ok(true);
    }
    let (mut seen, mut next) = (HashSet::new(), VecDeque::from([update.new.clone()]));
    while !update.is_tag()
        && seen.len() < MOST_ANCESTORS
        && let Some(id) = next.pop_front()
    {
        let parents = objects.read(&id)?.map_or(Vec::new(), |it| it.parents());
        if parents.contains(&update.old) {
            return Ok(true);
        }
        next.extend(parents.into_iter().filter(|it| seen.insert(it.clone())));
    }
    Ok(false)
}

/// Goes from the new tips through all of the pack that they lead to.
struct Walk<'a> {
    objects: Objects,
    sent: &'a HashSet<String>,
    unreached: HashSet<&'a str>,
    /// Commits and tags to visit. They come first, so that `bases` is whole before a file is read.
    history: VecDeque<String>,
    /// Trees and blobs to visit, with their paths.
    files: VecDeque<(String, String)>,
    /// Parents that are not in the pack.
    bases: Vec<String>,
    found: Outgoing,
}

impl Walk<'_> {
    fn finish(mut self) -> io::Result<Outgoing> {
        while let Some((id, path)) = (self.history.pop_front())
            .map(|id| (id, String::new()))
            .or_else(|| self.files.pop_front())
        {
            let object = self.objects.read(&id)?;
            let object = object.ok_or_else(|| invalid("it names an object that is not here"))?;
            self.follow(&object, &path);
            if self.adds_secret(&object, &path)? {
                let name = match path.is_empty() {
                    true => format!("{} {id:.7}", object.kind),
                    false => path,
                };
                self.found.secrets.push(Named { id, name });
            }
        }
        // A server keeps such objects, and may serve them to whoever knows their ids.
        match self.unreached.is_empty() {
            true => Ok(self.found),
            false => Err(invalid(
                "its pack holds objects that no pushed ref leads to",
            )),
        }
    }

    fn follow(&mut self, object: &Object, path: &str) {
        let mut is_new = |id: &String| self.unreached.remove(id.as_str());
        match &*object.kind {
            "commit" => {
                let tree = object.target().filter(&mut is_new);
                self.files.extend(tree.map(|id| (id, String::new())));
                for parent in object.parents() {
                    if is_new(&parent) {
                        self.history.push_back(parent);
                    } else if self.bases.len() < MOST_BASES && !self.sent.contains(&parent) {
                        self.bases.push(parent);
                    }
                }
                let subject = String::from_utf8_lossy(object.subject());
                let name = cut(&scrub(&subject, &[]), LONGEST_SUBJECT);
                let id = object.id.clone();
                self.found.commits.push(Named { id, name });
            }
            "tag" => self.history.extend(object.target().filter(is_new)),
            "tree" => {
                for (name, id) in object.entries().into_iter().filter(|it| is_new(&it.1)) {
                    let below = format!("{path}/{}", String::from_utf8_lossy(name));
                    let below = cut(below.trim_start_matches('/'), LONGEST_PATH);
                    self.files.push_back((id, below));
                }
            }
            _ => {}
        }
    }

    /// A secret that the same file held before the push is no news.
    fn adds_secret(&mut self, object: &Object, path: &str) -> io::Result<bool> {
        if object.content.iter().take(8000).any(|byte| *byte == 0) {
            return Ok(false);
        }
        let mut secrets: HashSet<&[u8]> = evident_secrets(&object.content).collect();
        let has_past = !path.is_empty() && !path.contains(char::is_control);
        for base in self.bases.iter().filter(|_| has_past) {
            if !secrets.is_empty()
                && let Some(before) = self.objects.read(&format!("{base}:{path}"))?
            {
                let known: HashSet<&[u8]> = evident_secrets(&before.content).collect();
                secrets.retain(|secret| !known.contains(secret));
            }
        }
        Ok(!secrets.is_empty())
    }
}

pub(super) fn cut(text: &str, longest: usize) -> String {
    match text.split_at(text.floor_char_boundary(longest)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    }
}
