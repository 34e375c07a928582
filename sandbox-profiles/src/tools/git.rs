//! A copy of git's global configuration, and of all that it includes.

use std::path::{Path, PathBuf};

use zapbox_base::secrets::{holds_secret, is_proxy_login, is_secret_setting};
use zapbox_base::without_url_passwords;
use zapbox_git::config::{self, Setting};

use super::Tools;
use super::settings::comments_hold_credentials;
use crate::Error;

/// Ends a circle of includes.
const MOST_FILES: u32 = 64;
/// The keys that name something for git to read.
const PATH_KEYS: &str = "excludesfile attributesfile hookspath template templatedir allowedsignersfile \
    ignorerevsfile sslcainfo sslcapath";

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    let templates: &[&str] = match tools.places.variable("GIT_CONFIG_GLOBAL") {
        Some(_) => &["$GIT_CONFIG_GLOBAL"],
        None => &["$XDG_CONFIG_HOME/git/config", "~/.gitconfig"],
    };
    let mut copier = Copier {
        tools,
        files_left: MOST_FILES,
        files: Vec::new(),
        named: Vec::new(),
    };
    let mut entries = Vec::new();
    for (file, text) in copier.tools.read_all(templates) {
        entries.extend(copier.clean(&file, &text)?);
    }
    let Copier { files, named, .. } = copier;
    // Only now, because two conditions may include one file, and a hidden file is not read again.
    for (file, clean) in files {
        tools.note(&file, clean.as_deref());
    }
    tools.found.readable.extend(named);
    (tools.home.copies).insert(".gitconfig".into(), config::render(&entries));
    Ok(())
}

struct Copier<'t, 'a, 'r> {
    tools: &'t Tools<'a, 'r>,
    files_left: u32,
    /// Each that was read, with the text that stands for it if it holds credentials.
    files: Vec<(PathBuf, Option<String>)>,
    /// What their settings have git read.
    named: Vec<PathBuf>,
}

impl Copier<'_, '_, '_> {
    fn clean(&mut self, file: &Path, text: &str) -> Result<Vec<Setting>, Error> {
        let mut held_credentials = comments_hold_credentials(text);
        let mut entries = Vec::new();
        let originals = config::parse(text).unwrap_or_else(|malformed| {
            // A line that cannot be read may hold anything.
            held_credentials = true;
            malformed.readable
        });
        for original in originals {
            let clean = without_credentials(&original);
            held_credentials |= clean.as_ref() != Some(&original);
            match clean {
                // A helper's store is hidden, so it could only fail or hang.
                Some(entry) if entry.section == "credential" => {}
                // Git's default signing programs are shims. The supervisor runs the owner's.
                Some(entry) if entry.section == "gpg" && entry.key == "program" => {}
                Some(entry) if entry.is_include() => {
                    entries.extend(self.include(entry, file)?);
                }
                entry => entries.extend(entry.map(|entry| self.with_real_home(entry))),
            }
        }
        let clean = held_credentials.then(|| config::render(&entries));
        self.files.push((file.to_owned(), clean));
        Ok(entries)
    }

    /// In the owner's settings, `~` is the real home.
    fn with_real_home(&mut self, mut entry: Setting) -> Setting {
        let places = self.tools.places;
        if let Some(value) = entry.value.as_mut().filter(|it| it.starts_with(['~', '/'])) {
            if value.starts_with("~/") {
                *value = format!("{}{}", self.tools.spec.home.display(), &value[1..]);
            }
            if PATH_KEYS.split(' ').any(|key| key == entry.key) {
                self.named.push(places.resolve(value.as_ref()));
            }
        }
        entry
    }

    /// The same include, of a copy. Git still decides whether its condition holds.
    fn include(&mut self, mut entry: Setting, from: &Path) -> Result<Option<Setting>, Error> {
        let places = self.tools.places;
        let named = Path::new(entry.value.as_deref().unwrap_or_default());
        let file = if named.starts_with("~") {
            places.absolute(named)
        } else {
            from.with_file_name("").join(named)
        };
        let Some(text) = self.tools.read(&file).filter(|_| self.files_left > 0) else {
            return Ok(None);
        };
        self.files_left -= 1;
        let copy = self
            .tools
            .cache
            .store_copy("gitconfig", &config::render(&self.clean(&file, &text)?))?;
        entry.value = Some(copy.to_string_lossy().into_owned());

        // `gitdir:./x` starts from the folder of the file that says it, and `gitdir:~/x` from the real home.
        let folder = places.resolve(from).with_file_name("");
        for (start, folder) in [(":./", folder), (":~/", self.tools.spec.home.join(""))] {
            let condition = entry
                .subsection
                .as_ref()
                .and_then(|it| it.split_once(start));
            if let Some((kind @ ("gitdir" | "gitdir/i"), rest)) = condition {
                entry.subsection = Some(format!("{kind}:{}{rest}", folder.display()));
            }
        }
        Ok(Some(entry))
    }
}

fn without_credentials(entry: &Setting) -> Option<Setting> {
    let clean = Setting {
        subsection: entry.subsection.as_deref().map(without_url_passwords),
        value: entry.value.as_deref().map(without_url_passwords),
        ..entry.clone()
    };
    let named_secret =
        is_secret_setting(&entry.key) || matches!(&*entry.key, "extraheader" | "pass");
    let value = clean.value.as_deref().unwrap_or_default();
    // `user.signingkey` only says which key to use.
    let is_secret = (named_secret && entry.section != "alias" && entry.name() != "user.signingkey")
        || holds_secret(value)
        || is_proxy_login(&entry.key, value);
    (!is_secret).then_some(clean)
}
