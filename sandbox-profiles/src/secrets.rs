//! What a session may not read.

use std::fs;
use std::path::{Path, PathBuf};

use crate::catalog::Catalog;
use crate::pattern::{Pattern, any_matches};
use crate::places::{Places, within};
use crate::{Error, SessionSpec};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Nothing opens it.
    Secret,
    /// A registry's credential file, which `--allow-read` may open.
    Credentials,
}

pub struct Secret {
    pub path: PathBuf,
    /// The path before links were followed.
    named: PathBuf,
    kind: Kind,
}

impl Secret {
    /// Completes "it is ...".
    pub fn describe(&self) -> String {
        let what = match self.kind {
            Kind::Secret => "a secret",
            Kind::Credentials => "a credential file",
        };
        if self.named == self.path {
            what.to_owned()
        } else {
            format!("{what} (by way of {:?})", self.named)
        }
    }
}

pub struct Secrets(Vec<Secret>);

impl Secrets {
    pub fn find(catalog: &Catalog, places: &Places) -> Secrets {
        let profile = &catalog.session;
        let mut secrets = Secrets(Vec::new());
        for (templates, kind) in [
            (&profile.secrets, Kind::Secret),
            (&profile.credentials, Kind::Credentials),
        ] {
            for path in templates.iter().flat_map(|template| places.every(template)) {
                secrets.hide(path, kind, places);
            }
        }
        for folder in profile
            .key_folders
            .iter()
            .flat_map(|template| places.every(template))
        {
            secrets.hide_linked_keys(&folder, 1, &profile.not_keys, places);
        }
        // Two profiles may share state, as a wrapper does with the agent that it starts.
        let own: Vec<_> = profile
            .agents_own()
            .filter_map(|template| places.current(template))
            .collect();
        for path in catalog
            .foreign
            .iter()
            .flat_map(|template| places.every(template))
        {
            if !own.contains(&path) {
                secrets.hide(path, Kind::Secret, places);
            }
        }
        secrets
    }

    pub fn hide(&mut self, named: PathBuf, kind: Kind, places: &Places) {
        let path = places.resolve(&named);
        // Pointing a file at /dev/null is the usual way to turn it off.
        if path.as_os_str() != "/dev/null" {
            self.0.push(Secret { path, named, kind });
        }
    }

    fn hide_linked_keys(
        &mut self,
        folder: &Path,
        depth: u32,
        not_keys: &[Pattern],
        places: &Places,
    ) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            if any_matches(not_keys, entry.file_name().as_encoded_bytes()) {
                continue;
            }
            if kind.is_symlink() {
                self.hide(entry.path(), Kind::Secret, places);
            } else if kind.is_dir() && depth > 0 {
                self.hide_linked_keys(&entry.path(), depth - 1, not_keys, places);
            }
        }
    }

    /// Stops hiding a credential file that was found to hold none.
    pub fn uncover(&mut self, named: &Path) {
        self.0
            .retain(|secret| secret.kind == Kind::Secret || secret.named != named);
    }

    /// Whether reading `named` would read some other secret, as it does through a planted link.
    pub fn is_reached_by(&self, named: &Path, resolved: &Path) -> bool {
        self.holding(resolved)
            .any(|secret| secret.kind == Kind::Secret || secret.named != named)
    }

    fn holding(&self, path: &Path) -> impl Iterator<Item = &Secret> {
        self.0
            .iter()
            .filter(move |secret| within(path, &secret.path))
    }

    /// Those below `project`, by their paths from there.
    pub fn inside(&self, project: &Path) -> impl Iterator<Item = &Path> {
        (self.0.iter()).filter_map(move |secret| secret.path.strip_prefix(project).ok())
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.holding(path).next().is_some()
    }

    /// A secret that `root` lies in, or unless `may_hold` one that it holds.
    pub fn overlapping(&self, root: &Path, may_hold: bool) -> Option<&Secret> {
        let overlaps = |secret: &&Secret| {
            within(root, &secret.path) || (!may_hold && within(&secret.path, root))
        };
        self.0.iter().find(overlaps)
    }

    /// The credential files that `--allow-read` names. It refuses any other secret.
    pub fn open(
        &self,
        spec: &SessionSpec,
        places: &Places,
        notices: &mut Vec<String>,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut opened = Vec::new();
        for named in spec.allow_read {
            let path = places.resolve(&places.absolute(named));
            if [spec.config, spec.state]
                .iter()
                .any(|own| within(&path, &places.resolve(own)))
            {
                return Err(Error::SecretRead {
                    path,
                    what: "zapbox's own".to_owned(),
                });
            }
            if let Some(secret) = self
                .holding(&path)
                .find(|secret| secret.kind == Kind::Secret)
            {
                return Err(Error::SecretRead {
                    what: secret.describe(),
                    path: path.clone(),
                });
            }
            if self.hides(&path) && path.is_file() {
                notices.push(format!(
                    "this session can read the credentials in {path:?} (--allow-read)"
                ));
                opened.push(path);
            } else if !path.exists() {
                notices.push(format!(
                    "{path:?} does not exist, so --allow-read opens nothing"
                ));
            }
        }
        Ok(opened)
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.0.into_iter().map(|secret| secret.path).collect()
    }
}
