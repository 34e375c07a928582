//! The names that builds give to their folders.

use std::ffi::OsStr;
use std::path::Path;

/// A name is only a hint. Whoever would let work be lost needs evidence as well, such as that git
/// tracks nothing in the folder.
#[derive(Clone, Debug, Default)]
pub struct BuildOutputNames(Vec<String>);

impl BuildOutputNames {
    pub fn contains(&self, name: &OsStr) -> bool {
        self.0.iter().any(|listed| name == listed.as_str())
    }

    /// Whether the last name in `folder` is one of these.
    pub fn matches(&self, folder: &Path) -> bool {
        folder.file_name().is_some_and(|name| self.contains(name))
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }
}

impl<S: AsRef<str>> FromIterator<S> for BuildOutputNames {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        BuildOutputNames(Vec::from_iter(
            names.into_iter().map(|name| name.as_ref().to_owned()),
        ))
    }
}
