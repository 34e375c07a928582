//! From the paths that profiles name to the paths that the kernel sees.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{self, Component, Path, PathBuf};
use std::{env, fmt, fs, io};

use serde::Deserialize;
use zapbox_base::paths::{MOST_LINKS, expand_home};

/// The kernel's own limit on one path.
const LONGEST_PATH: usize = 4096;
/// Ends a circle of defaults that name each other.
const MOST_DEFAULTS: u32 = 8;

/// A path that starts with `/`, `~` or `$VARIABLE`.
#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Template, String> {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let (start, rest) = split(&text);
        let starts_well =
            text.starts_with('/') || start == "~" || start.strip_prefix('$').is_some_and(is_name);
        if !starts_well || rest.contains(['*', '$', '\0']) {
            return Err(format!(
                "{text:?} must start with `/`, `~/` or `$NAME/`, and have no `*` or later `$`"
            ));
        }
        Ok(Template(text))
    }
}

impl Template {
    /// The variable that it starts with, and the path below that.
    pub fn variable(&self) -> Option<(&str, &str)> {
        let (start, rest) = split(&self.0);
        Some((start.strip_prefix('$')?, rest))
    }
}

impl AsRef<str> for Template {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn split(template: &str) -> (&str, &str) {
    let (start, rest) = template.split_once('/').unwrap_or((template, ""));
    (start, rest.trim_start_matches('/'))
}

#[derive(Clone)]
struct Found {
    path: PathBuf,
    exists: bool,
}

pub struct Places<'a> {
    home: &'a Path,
    env: &'a [(OsString, OsString)],
    defaults: &'a BTreeMap<String, Template>,
    /// A start resolves hundreds of paths that share their folders, so each folder is looked at
    /// once. That is why `zapbox_base::paths::resolve` is not used here.
    folders: RefCell<HashMap<OsString, Found>>,
}

impl<'a> Places<'a> {
    pub fn new(
        home: &'a Path,
        env: &'a [(OsString, OsString)],
        defaults: &'a BTreeMap<String, Template>,
    ) -> Places<'a> {
        Places {
            home,
            env,
            defaults,
            folders: RefCell::default(),
        }
    }

    /// The user's value of a variable. Empty counts as unset.
    pub fn variable(&self, name: &str) -> Option<&'a OsStr> {
        let (_, value) = self.env.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then_some(value)
    }

    pub fn is_home_or_above(&self, folder: &Path) -> bool {
        within(self.home, folder)
    }

    /// Where a template leads below any home, when no variable moves it.
    pub fn below_home(&self, template: impl AsRef<str>) -> Option<PathBuf> {
        let place = Places::new("/~".as_ref(), &[], self.defaults).current(template)?;
        Some(place.strip_prefix("/~").ok()?.to_owned())
    }

    /// The place that tools use now.
    pub fn current(&self, template: impl AsRef<str>) -> Option<PathBuf> {
        self.every(template).into_iter().next()
    }

    /// The current place first, then the default that a variable moved it from.
    pub fn every(&self, template: impl AsRef<str>) -> Vec<PathBuf> {
        self.expand(template.as_ref(), MOST_DEFAULTS)
    }

    fn expand(&self, template: &str, defaults_left: u32) -> Vec<PathBuf> {
        let (start, rest) = split(template);
        let mut paths = Vec::new();
        if let Some(name) = start.strip_prefix('$') {
            // An override stands before the user's own value. KUBECONFIG and GOPATH are lists.
            let values = self.env.iter().filter(|(key, _)| key == name);
            let values = values.flat_map(|(_, value)| env::split_paths(value));
            paths.extend(
                values
                    .filter(|value| !value.as_os_str().is_empty())
                    .map(|value| self.absolute(&value)),
            );
            if let Some(default) = self.defaults.get(name).filter(|_| defaults_left > 0) {
                paths.extend(self.expand(&default.0, defaults_left - 1));
            }
        } else {
            paths.push(
                if start == "~" {
                    self.home
                } else {
                    Path::new("/")
                }
                .to_owned(),
            );
        }
        if !rest.is_empty() {
            paths.iter_mut().for_each(|path| path.push(rest));
        }
        paths
    }

    /// A path as a user wrote it, which may be relative or start with `~`.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let path = expand_home(path, self.home);
        path::absolute(&path).unwrap_or(path)
    }

    /// The resolved places of those templates that exist.
    pub fn existing(&self, templates: &[Template]) -> Vec<PathBuf> {
        let paths = templates
            .iter()
            .filter_map(|template| self.current(template));
        paths
            .map(|path| self.find(&path, &mut { MOST_LINKS }))
            .filter(|found| found.exists)
            .map(|found| found.path)
            .collect()
    }

    /// Follows every link, also one that leads nowhere yet. What is absent keeps its name.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.find(path, &mut { MOST_LINKS }).path
    }

    /// Where each link lies that is followed on the way to `path`.
    pub fn links_along(&self, path: &Path) -> Vec<PathBuf> {
        let mut links = Vec::new();
        let mut ways = vec![path.to_owned()];
        while let Some(way) = ways.pop() {
            for (folder, name) in way
                .ancestors()
                .filter_map(|step| step.parent().zip(step.file_name()))
            {
                let link = self.resolve(folder).join(name);
                if !links.contains(&link)
                    && let Ok(target) = fs::read_link(&link)
                {
                    ways.push(link.with_file_name(target));
                    links.push(link);
                }
            }
        }
        links
    }

    fn find(&self, path: &Path, links_left: &mut usize) -> Found {
        if path.as_os_str().len() > LONGEST_PATH {
            return Found {
                path: path.to_owned(),
                exists: false,
            };
        }
        let mut components = path.components();
        let last = components.next_back();
        let Some(last @ (Component::Normal(_) | Component::ParentDir)) = last else {
            return Found {
                path: PathBuf::from("/"),
                exists: true,
            };
        };
        let mut found = self.find_folder(components.as_path(), links_left);
        if last == Component::ParentDir {
            found.path.pop();
            return found;
        }
        found.path.push(last);
        if !found.exists {
            return found;
        }
        match fs::read_link(&found.path) {
            Ok(target) if *links_left > 0 => {
                *links_left -= 1;
                found.path.pop();
                return self.find(&found.path.join(target), links_left);
            }
            // EINVAL: it is there, and is no link.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => {}
            _ => found.exists = false,
        }
        found
    }

    fn find_folder(&self, folder: &Path, links_left: &mut usize) -> Found {
        if let Some(known) = self.folders.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let found = self.find(folder, links_left);
        self.folders
            .borrow_mut()
            .insert(folder.into(), found.clone());
        found
    }
}

/// `Path::starts_with` for resolved paths, which can be compared as bytes.
pub fn within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder == b"/")
}
