//! Giving each everyday tool its settings without its tokens.
//!
//! Tools get copies, for two reasons. A file that holds a token must be hidden
//! whole. And a grant belongs to an inode, so a file in home that is replaced
//! during a session, as `git config --global` does, can no longer be read.

mod cargo;
mod git;
mod go;
mod node;
mod python;
mod wrappers;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_base::secrets::{holds_secret, is_proxy_login, is_secret_setting, mentions_credentials};
use zapbox_base::without_url_passwords;

use crate::cache::{Cache, Folder};
use crate::environment::Environment;
use crate::places::{Places, within};
use crate::secrets::{Kind, Secrets};
use crate::{Error, SessionSpec};

pub struct Tools<'a, 'r> {
    pub spec: &'a SessionSpec<'r>,
    pub places: &'a Places<'a>,
    pub cache: &'a Cache,
    pub secrets: &'a mut Secrets,
    pub env: &'a mut Environment<'r>,
    pub notices: &'a mut Vec<String>,
}

impl Tools<'_, '_> {
    pub fn prepare(mut self) -> Result<(), Error> {
        git::prepare(&mut self)?;
        cargo::prepare(&mut self)?;
        wrappers::prepare(&mut self)?;
        node::prepare(&mut self)?;
        python::prepare(&mut self)?;
        go::prepare(&mut self)
    }

    /// A settings file, unless it is absent or leads to a secret. It may lie in a
    /// dotfiles repository, where an earlier session could have put a link.
    fn read(&self, file: &Path) -> Option<String> {
        let resolved = self.places.resolve(file);
        let text = paths::read_text(&resolved).ok()?;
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

    /// Hides a settings file that held a credential. Returns whether its tool must do without it.
    fn hide(&mut self, file: &Path) -> bool {
        self.secrets
            .hide(file.to_owned(), Kind::Credentials, self.places);
        !self.is_opened(file)
    }
}

/// One `name = value` line without credentials, or `None` if it is one.
fn clean_line(line: &str) -> Option<String> {
    let name = line.split('=').next().unwrap_or_default().trim();
    let clean = without_url_passwords(line);
    let is_login = |(name, value)| is_proxy_login(name, value);
    let is_secret = is_secret_setting(name)
        || holds_secret(&clean)
        || line.split_once(['=', ':']).is_some_and(is_login);
    (!is_secret).then_some(clean)
}

/// Whether a comment holds a credential, as an old setting that was commented out does.
fn comments_hold_credentials(text: &str) -> bool {
    let mut comments = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(['#', ';']));
    comments.any(|comment| {
        comment.contains('=') && clean_line(comment).is_none_or(|clean| clean != comment)
    })
}

/// A TOML file without its credentials, and whether it held any.
fn clean_toml(text: &str) -> (toml::Table, bool) {
    fn clean(value: &mut toml::Value) {
        match value {
            toml::Value::String(text) => *text = without_url_passwords(text),
            toml::Value::Array(items) => items.iter_mut().for_each(clean),
            toml::Value::Table(table) => clean_table(table),
            _ => {}
        }
    }
    fn clean_table(table: &mut toml::Table) {
        table.iter_mut().for_each(|(_, value)| clean(value));
        table.retain(|name, value| {
            value
                .as_str()
                .is_none_or(|text| !is_secret_setting(name) && !holds_secret(text))
        });
    }
    let Ok(original) = text.parse::<toml::Table>() else {
        return (toml::Table::new(), mentions_credentials(text));
    };
    let mut table = original.clone();
    clean_table(&mut table);
    let held = table != original || comments_hold_credentials(text);
    (table, held)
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
