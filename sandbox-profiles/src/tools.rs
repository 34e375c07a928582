//! Fills the private home: the owner's settings without their secrets, and their toolchains.
//!
//! Tools get copies of their settings, because a file that holds a token must be hidden whole, and
//! because tools write to them.

mod browsers;
mod cargo;
mod git;
mod go;
mod java;
mod node;
mod python;
mod settings;
mod shells;
mod wrappers;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_base::secrets::Placeholders;

use crate::cache::Cache;
use crate::environment::Environment;
use crate::folder::Folder;
use crate::home::Home;
use crate::places::{Places, Template, within};
use crate::profile::Profile;
use crate::secrets::{Kind, Secrets};
use crate::{Error, SessionSpec};

pub struct Tools<'a, 'r> {
    pub spec: &'a SessionSpec<'r>,
    pub profile: &'a Profile,
    pub places: &'a Places<'a>,
    pub placeholders: &'a Placeholders,
    pub cache: &'a Cache,
    pub home: &'a mut Home,
    pub secrets: &'a mut Secrets,
    pub env: &'a mut Environment<'r>,
    pub notices: &'a mut Vec<String>,
    pub found: Settings,
}

/// The owner's files of settings, resolved.
#[derive(Debug, Default)]
pub struct Settings {
    /// They hold no secret, or are named by settings.
    pub readable: Vec<PathBuf>,
    /// They hold a secret, and this text stands for each.
    pub cleaned: BTreeMap<PathBuf, String>,
    /// They hold a secret and lie in the project, where they are masked as a `.env` is.
    pub masked: Vec<PathBuf>,
}

impl Tools<'_, '_> {
    pub fn prepare(mut self) -> Result<Settings, Error> {
        settings::prepare(&mut self);
        shells::prepare(&mut self);
        git::prepare(&mut self)?;
        cargo::prepare(&mut self)?;
        node::prepare(&mut self);
        python::prepare(&mut self);
        go::prepare(&mut self);
        java::prepare(&mut self);
        browsers::prepare(&mut self);
        wrappers::prepare(&mut self)?;
        Ok(self.found)
    }

    /// A settings file, unless it is absent or leads to a secret. It may lie in a
    /// dotfiles repository, where an earlier session could have put a link.
    fn read(&self, file: &Path) -> Option<String> {
        let text = paths::read_text(file).ok()?;
        let resolved = self.places.resolve(file);
        let own = [self.spec.config, self.spec.state].map(|own| self.places.resolve(own));
        let closed =
            own.iter().any(|own| within(&resolved, own)) || within(&resolved, Path::new("/proc"));
        (!closed && !self.secrets.is_reached_by(file, &resolved)).then_some(text)
    }

    /// Those of `templates` that can be read, each with its text.
    fn read_all(&self, templates: &[&str]) -> Vec<(PathBuf, String)> {
        let files = templates
            .iter()
            .filter_map(|template| self.places.current(template));
        files
            .filter_map(|file| self.read(&file).map(|text| (file, text)))
            .collect()
    }

    /// Whether `--allow-read` names this file, so that its tool should see the tokens.
    fn is_opened(&self, file: &Path) -> bool {
        let resolve = |path: &Path| self.places.resolve(&self.places.absolute(path));
        self.spec
            .allow_read
            .iter()
            .any(|allowed| resolve(allowed) == resolve(file))
    }

    fn is_in_boundary(&self, real: &Path) -> bool {
        let roots = self.spec.projects_root.iter().map(PathBuf::as_path);
        let mut roots = roots.chain([self.spec.project]);
        roots.any(|root| within(real, &self.places.resolve(root)))
    }

    fn is_hidden_outside(&self, file: &Path) -> bool {
        let real = self.places.resolve(file);
        self.secrets.hides(&real) && !self.is_in_boundary(&real)
    }

    /// Says what a session gets if it reads one of the owner's files itself. `clean` is `None` if
    /// the file holds no secret.
    fn note(&mut self, file: &Path, clean: Option<&str>) {
        let real = self.places.resolve(file);
        let is_inside = self.is_in_boundary(&real);
        match clean {
            // `~/.npmrc` is hidden even so, since `npm login` adds a token in place. But that should
            // not keep anyone from working on their dotfiles.
            None if is_inside => self.secrets.uncover(file),
            None => self.found.readable.push(real),
            Some(_) if is_inside && self.spec.brokers_reads => {
                self.secrets.uncover(file);
                self.found.masked.push(real);
            }
            Some(clean) => {
                self.secrets
                    .hide(file.to_owned(), Kind::Credentials, self.places);
                self.found.cleaned.insert(real, clean.to_owned());
            }
        }
    }

    /// Gives the private home `copy` in place of `file`, or a link if `--allow-read` opens that.
    fn place(&mut self, below: PathBuf, file: &Path, copy: String) {
        if self.is_opened(file) {
            self.home.links.insert(below, file.to_owned());
        } else {
            self.home.copies.insert(below, copy);
        }
    }

    /// Where a template's file goes in the private home. A variable that names the file is led there.
    fn destination(&mut self, template: &Template) -> Option<PathBuf> {
        let usual = self.places.below_home(template);
        let Some((name, "")) = template
            .variable()
            .filter(|(name, _)| self.places.variable(name).is_some())
        else {
            return usual;
        };
        let file = self.places.current(template)?;
        let below =
            usual.or_else(|| Some(Path::new(".config").join(name).join(file.file_name()?)))?;
        self.env.set(name, self.home.path.join(&below));
        Some(below)
    }
}

/// Calls `lend` with the text of a lock file, unless neither it nor the user's
/// `sources` changed since the last time. A failure only costs a download, and
/// is tried again at the next start.
fn once_per_change(
    folder: &Folder,
    lock: &Path,
    sources: &[PathBuf],
    lend: impl FnOnce(&str) -> io::Result<()>,
) {
    const STAMP: &str = ".lent";
    let paths = sources.iter().map(PathBuf::as_path).chain([lock]);
    let changes = paths
        .filter_map(|path| path.metadata().ok())
        .map(|file| (file.ctime(), file.ctime_nsec()));
    let stamp = PathBuf::from(format!("{:?}", changes.max()));
    if !folder.links_to(STAMP, &stamp) {
        let _ = paths::read_text(lock)
            .and_then(|text| lend(&text))
            .and_then(|()| folder.link(STAMP, &stamp));
    }
}
