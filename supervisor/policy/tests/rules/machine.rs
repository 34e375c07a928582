//! A make-believe machine.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use zapbox_policy::{Kind, Machine, Places, Policy, Subject, UserRule};

use crate::command;

const FILES: &[&str] = &[
    "/etc/hosts",
    "/usr/bin/git",
    "/home/u/notes.txt",
    "/home/u/.ssh/id_ed25519",
    "/home/u/.config/zapbox/config.toml",
    "/home/u/projects/app/to-home",
    "/home/u/projects/app/to-key",
    "/home/u/projects/app/to-lib",
    "/home/u/projects/app/site/published/index.html",
    "/home/u/projects/lib/.git/HEAD",
    "/home/u/projects/lib/src/a.c",
];

const LINKS: &[(&str, &str)] = &[
    ("/home/u/projects/app/to-home", "/home/u"),
    ("/home/u/projects/app/to-key", "/home/u/.ssh/id_ed25519"),
    ("/home/u/projects/app/to-lib", "/home/u/projects/lib"),
    (
        "/home/u/projects/app/to-published",
        "/home/u/projects/app/site/published",
    ),
    ("/dev/stdout", "/proc/self/fd/1"),
];

#[derive(Default)]
pub struct FakeMachine {
    pub all_is_scratch: bool,
    pub callers: &'static [&'static str],
}

impl Machine for FakeMachine {
    fn resolve(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |real, component| {
            let next = match component {
                Component::ParentDir => real.parent().unwrap_or(&real).to_owned(),
                _ => real.join(component),
            };
            let link = LINKS.iter().find(|(link, _)| next == Path::new(link));
            link.map_or(next, |(_, target)| target.into())
        })
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        let file = FILES
            .iter()
            .map(Path::new)
            .find(|file| file.starts_with(path))?;
        Some(if file == path {
            Kind::Other
        } else {
            Kind::Folder
        })
    }

    fn entries(&self, folder: &Path) -> Vec<OsString> {
        let below = FILES
            .iter()
            .filter_map(|file| Path::new(file).strip_prefix(folder).ok());
        below
            .filter_map(|path| Some(path.iter().next()?.to_owned()))
            .collect()
    }

    fn owners_variable(&self, name: &str) -> Option<OsString> {
        (name == "npm_config_registry").then(|| "https://mirror.example/npm/".into())
    }

    fn owners_file(&self, path: &Path) -> Option<String> {
        let text = match path.to_str()? {
            "/etc/pip.conf" => {
                "[global]\r\nindex-url = https://mirror.example/simple\r\nproxy = https://proxy.example"
            }
            "/home/u/.npmrc" => "; registry=https://old.example",
            _ => return None,
        };
        Some(text.into())
    }

    fn callers(&self) -> Vec<Vec<OsString>> {
        self.callers.iter().map(|line| command(line).argv).collect()
    }

    fn is_scratch(&self, _: &Subject) -> bool {
        self.all_is_scratch
    }
}

pub fn policy_with(rules: Vec<UserRule>) -> Policy {
    let in_home = |names: &[&str]| {
        names
            .iter()
            .map(|name| Path::new("/home/u").join(name))
            .collect()
    };
    Policy::new(
        Places {
            home: "/home/u".into(),
            project: "/home/u/projects/app".into(),
            projects_root: vec!["/home/u/projects".into()],
            writable: ["/home/u/projects", "/run/zapbox/tmp"]
                .map(Into::into)
                .into_iter()
                .collect(),
            secrets: in_home(&[".ssh", ".aws", ".npmrc"]),
            opened: in_home(&[".npmrc"]),
            own: in_home(&[".config/zapbox", ".local/state/zapbox"]),
            temp: "/run/zapbox/tmp".into(),
            build_output: ["build", "node_modules"].iter().collect(),
        },
        rules,
    )
}
