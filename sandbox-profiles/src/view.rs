//! What a session sees of the owner's files: what it may read, and the links in its private home.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use zapbox_base::secrets::{Use, values_in};
use zapbox_base::{GrowingList, paths};

use crate::pattern::{Pattern, any_matches};
use crate::places::{Places, Template, within};
use crate::profile::Profile;
use crate::secrets::Secrets;
use crate::tools::Settings;
use crate::{SessionSpec, installations};

/// What may be read with no question. Every path is resolved, and the deepest one that holds a file decides.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub readable: Vec<PathBuf>,
    /// Closed although they lie in something readable.
    pub closed: Vec<PathBuf>,
    /// The owner's settings that hold a secret, and the text that stands for each.
    pub cleaned: BTreeMap<PathBuf, String>,
    /// The owner's settings that hold a secret and lie in the project.
    pub masked: Vec<PathBuf>,
    /// What `--allow-read` names. A file among them is not masked.
    pub named: GrowingList<PathBuf>,
    /// What no program starts without.
    pub essential: Vec<PathBuf>,
    sought: Vec<Pattern>,
    keys: Vec<Pattern>,
    loads_dotenv: bool,
}

impl Reading {
    pub(crate) fn new(
        spec: &SessionSpec,
        profile: &Profile,
        places: &Places,
        secrets: &Secrets,
        settings: Settings,
        write: &[PathBuf],
    ) -> Reading {
        let resolve = |path: &PathBuf| places.resolve(&places.absolute(path));
        let allowed = Vec::from_iter(spec.allow_read.iter().map(resolve));
        let system = places.existing(&profile.system);
        let mut closed = places.existing(&profile.closed);
        closed.push(spec.home.to_owned());
        closed.retain(|closed| !allowed.iter().any(|allowed| within(closed, allowed)));

        let reused = profile
            .reused
            .iter()
            .filter_map(|name| Template::try_from(format!("${name}")).ok());
        let reused = Vec::from_iter(reused);
        let lists = [
            &profile.readable,
            &profile.linked,
            &profile.linked_entries,
            &profile.logins,
            &reused,
        ];
        let mut readable = Vec::from_iter(lists.into_iter().flat_map(|list| places.existing(list)));
        readable.extend(settings.readable);
        readable.retain(|path| !places.is_home_or_above(path));
        readable.extend([spec.cache, spec.runtime].map(|own| places.resolve(own)));
        readable.extend(allowed.iter().cloned());

        let holds = |roots: &[PathBuf], path: &Path| roots.iter().any(|root| within(path, root));
        let is_closed = |path: &Path, readable: &[PathBuf]| {
            (holds(&closed, path) || !holds(&system, path))
                && !holds(write, path)
                && !holds(readable, path)
        };
        let path = places
            .variable("PATH")
            .into_iter()
            .flat_map(env::split_paths);
        installations::add(
            path,
            &profile.installation,
            places,
            &is_closed,
            &mut readable,
        );
        if spec.command.as_encoded_bytes().contains(&b'/') {
            let program = places.absolute(spec.command.as_ref());
            installations::add_program(
                &program,
                &profile.installation,
                places,
                &is_closed,
                &mut readable,
            );
        }
        if !spec.brokers_reads {
            readable.extend(sought_without_secrets(spec.project, &profile.sought));
        }
        readable.retain(|path| !secrets.hides(path));
        readable.extend(system);
        Reading {
            readable,
            closed,
            named: allowed.into_iter().collect(),
            cleaned: settings.cleaned,
            masked: settings.masked,
            essential: Vec::from_iter(profile.essential.iter().filter_map(|it| places.current(it))),
            sought: profile.sought.clone(),
            keys: profile.keys.clone(),
            loads_dotenv: profile.loads_dotenv,
        }
    }

    /// Whether the agent takes its own key from a `.env` under this name.
    pub fn is_loaded_key(&self, name: &str) -> bool {
        self.loads_dotenv && self.is_agents_key(name)
    }

    pub fn is_agents_key(&self, name: &str) -> bool {
        any_matches(&self.keys, name.as_bytes())
    }

    /// Whether tools look for a file of this name in every folder above the project.
    pub fn is_sought(&self, name: &OsStr) -> bool {
        any_matches(&self.sought, name.as_encoded_bytes())
    }

    pub fn is_readable(&self, path: &Path) -> bool {
        let depth = |roots: &[PathBuf]| {
            let holding = roots.iter().filter(|root| within(path, root));
            holding.map(|root| root.as_os_str().len()).max()
        };
        depth(&self.readable) > depth(&self.closed)
    }
}

/// With no broker to mask them, the settings above the project are opened only if they hold no secret.
fn sought_without_secrets(project: &Path, sought: &[Pattern]) -> Vec<PathBuf> {
    let entries = project
        .ancestors()
        .skip(1)
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let files = entries.filter(|entry| any_matches(sought, entry.file_name().as_encoded_bytes()));
    let is_harmless = |text: Vec<u8>| values_in(&text).iter().all(|it| it.kind == Use::Harmless);
    let files = files.map(|entry| entry.path());
    files
        .filter(|file| paths::read(file, 1 << 20).is_some_and(is_harmless))
        .collect()
}

/// The links of the private home, each by its path below it. `opened` are the places that the owner
/// has opened to the session.
pub(crate) fn links(
    spec: &SessionSpec,
    profile: &Profile,
    places: &Places,
    opened: &[PathBuf],
) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = BTreeMap::new();
    let locate =
        |template: &Template| Some((places.below_home(template)?, places.current(template)?));
    let entries = |folder: &Path| paths::entries(folder).into_iter().map(PathBuf::from);

    let own = Vec::from_iter(
        profile
            .private
            .iter()
            .filter_map(|it| places.below_home(it)),
    );
    let is_visible = |name: &PathBuf| !name.as_os_str().as_encoded_bytes().starts_with(b".");
    for name in entries(spec.home).filter(|name| is_visible(name) && !own.contains(name)) {
        links.insert(name.clone(), spec.home.join(name));
    }
    // The hidden ones are locks and work in progress.
    let inside = |(below, real): (PathBuf, PathBuf)| {
        let names = entries(&real).filter(is_visible);
        Vec::from_iter(names.map(|name| (below.join(&name), real.join(name))))
    };
    for entry in (profile.linked_entries.iter().filter_map(locate)).flat_map(inside) {
        // One level deeper, since uv passes over a link and others keep a folder for each version.
        match entry.1.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            true => links.extend(inside(entry)),
            false => links.extend([entry]),
        }
    }
    // The folders of keys stay hidden. Their links only let a refusal say why.
    let listed = profile.linked.iter().chain(&profile.key_folders);
    links.extend(listed.filter_map(locate).filter(|(_, real)| real.exists()));
    let credentials = profile.credentials.iter().filter_map(locate);
    links.extend(credentials.filter(|(_, real)| opened.contains(&places.resolve(real))));
    links.extend([
        (".config/zapbox".into(), spec.config.into()),
        (".local/state/zapbox".into(), spec.state.into()),
    ]);

    let named = spec
        .allow_read
        .iter()
        .chain(spec.allow_write)
        .map(|path| places.absolute(path));
    for real in named
        .chain([spec.project.to_owned()])
        .filter(|real| real.exists())
    {
        links.extend(link_for(&real, spec.home).map(|below| (below.to_owned(), real.clone())));
    }
    links
}

/// Where the private home shows a place that the owner has opened.
pub(crate) fn link_for<'a>(real: &'a Path, home: &Path) -> Option<&'a Path> {
    // A folder such as `~/.config` holds what the session must be able to write.
    let is_shared = |below: &Path| SHARED.iter().any(|it| Path::new(it).starts_with(below));
    real.strip_prefix(home).ok().filter(|it| !is_shared(it))
}

const SHARED: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];
