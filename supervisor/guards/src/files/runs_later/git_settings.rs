//! The settings of git that name a program, pull in others, or move the work tree (git-config(1)).

use std::collections::HashSet;
use std::path::Path;

use zapbox_git::Config;

use super::Unreadable;

/// By section and last parts, whatever lies between. `*` is any.
const PROGRAMS: &[(&str, &str)] = &[
    ("*", "cmd command program editor pager helper driver"),
    ("browser", "path"),
    ("core", "fsmonitor hookspath askpass gitproxy"),
    ("diff", "external textconv tool guitool"),
    ("difftool", "path"),
    ("filter", "clean smudge process"),
    ("gc", "recentobjectshook"),
    ("help", "browser"),
    ("imap", "tunnel"),
    ("init", "templatedir"),
    ("instaweb", "httpd browser modulepath"),
    ("interactive", "difffilter"),
    ("lfs", "path args clean smudge"),
    ("man", "path viewer"),
    ("merge", "tool guitool"),
    ("mergetool", "path"),
    ("pager", "*"),
    ("remote", "uploadpack receivepack vcs"),
    ("sendemail", "smtpserver smtpserveroption"),
    ("uploadpack", "packobjectshook"),
    ("web", "browser"),
];

/// With a word that starts with one of these, an alias runs a program although it has no `!`.
const RUNNING_WORDS: &str = "bisect clone config daemon difftool filter-branch for-each-repo \
    foreach instaweb merge-index rebase remote-ext send-email --exec --open --rec --up -O ext::";

/// The first such setting that `new` has and `old` lacks, without its middle, which may be a URL.
pub fn added(
    file: &Path,
    old: &[u8],
    new: &[u8],
    is_agents: bool,
) -> Result<Option<String>, Unreadable> {
    let new = Config::of(new).ok_or(Unreadable)?;
    let old = Config::of(old).unwrap_or_default();
    let existing: HashSet<_> = old.settings().collect();
    let counts = |name: &str, value: &str| match name {
        // These hooks are guarded anyway. Those beside an included file are not.
        "core.hookspath" if Path::new(value) == file.with_file_name("hooks") => {
            !Path::new(value).ends_with(".git/hooks")
        }
        // The owner's next checkout would write wherever it says.
        "core.worktree" => !is_agents && !is_submodules(file),
        _ => runs_program(name, value),
    };
    let found = (new.settings())
        .find(|&(name, value)| !existing.contains(&(name, value)) && counts(name, value));
    Ok(found.map(|(name, _)| {
        let (section, key) = ends(name);
        format!("{section}.{key}")
    }))
}

/// Git itself names the work tree of each submodule.
fn is_submodules(file: &Path) -> bool {
    let is_gits = |folder: &Path| folder.with_file_name("HEAD").is_file();
    (file.ancestors()).any(|folder| folder.ends_with("modules") && is_gits(folder))
}

fn ends(name: &str) -> (&str, &str) {
    let mut parts = name.split('.');
    let section = parts.next().unwrap_or_default();
    (section, parts.next_back().unwrap_or_default())
}

fn runs_program(name: &str, value: &str) -> bool {
    let is_switch = matches!(value, "true" | "false");
    match ends(name) {
        ("alias", _) => {
            let plain = value.replace(['"', '\'', '\\'], "");
            let runs = |word: &str| RUNNING_WORDS.split(' ').any(|it| word.starts_with(it));
            plain.trim_start().starts_with(['!', '-']) || plain.split_whitespace().any(runs)
        }
        ("submodule", "update") => value.starts_with('!'),
        ("protocol", "allow") => {
            matches!(name, "protocol.allow" | "protocol.ext.allow") && value != "never"
        }
        ("url", _) => names_helper(name.trim_start_matches("url.")),
        (_, "url" | "pushurl" | "remote" | "pushremote" | "pushdefault") => names_helper(value),
        ("core", "hookspath") => value != "/dev/null",
        ("include" | "includeif", _) => true,
        _ if is_switch || value.is_empty() => false,
        (_, key) if key.ends_with("command") || key.ends_with("cmd") => true,
        (section, key) => PROGRAMS.iter().any(|&(listed, keys)| {
            let has_key = keys.split(' ').any(|it| it == "*" || it == key);
            (listed == "*" || listed == section) && has_key
        }),
    }
}

/// `name::address` starts `git-remote-name`, and `ext::` any command.
fn names_helper(url: &str) -> bool {
    url.split_once("::")
        .is_some_and(|(name, _)| !name.contains(['/', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added_to(old: &str, new: &str) -> Result<Option<String>, Unreadable> {
        added(
            Path::new("/r/.git/config"),
            old.as_bytes(),
            new.as_bytes(),
            false,
        )
    }

    #[test]
    fn a_setting_that_names_a_program_counts_once() {
        for text in [
            "[CORE]\r\nFsMonitor = x",
            "[core]\nsshCommand = x",
            "[core]\nhooksPath = true",
            "[alias]\na = \"!x\"",
            "[alias]\na = -c core.pager=x log",
            "[alias]\na = rebase -x y",
            "[filter.a]\nclean = x",
            "[merge \"a.b\"]\ndriver = x",
            "[credential \"https://example.com\"]\nhelper = x",
            "[includeIf \"gitdir:/\"]\npath = true",
            "[remote \"a\"]\nurl = ext::x",
            "[url \"ext::x \"]\ninsteadOf = https:",
            "[submodule \"a\"]\nupdate = !x",
            "[gpg \"ssh\"]\ndefaultKeyCommand = x",
        ] {
            assert!(added_to("", text).unwrap().is_some(), "{text}");
            assert_eq!(
                added_to(text, &format!("{text}\n[user]\nname = a")),
                Ok(None)
            );
        }
    }

    #[test]
    fn everyday_settings_do_not_count() {
        let text = "[core]\nfsmonitor = false\nhooksPath = /r/.git/hooks\n[alias]\nst = status -s\n\
            [remote \"a\"]\nurl = ssh://[::1]/a\n[branch \"cmd\"]\nremote = a\n[pager]\nlog = false";
        assert_eq!(added_to("", text), Ok(None));
    }

    #[test]
    fn what_git_might_read_differently_is_not_guessed_at() {
        for text in [
            "[core] pager = x",
            "[core \"pager\0\"]\na = x",
            "[core]\npa\\\nger = x",
        ] {
            assert_eq!(added_to("", text), Err(Unreadable), "{text}");
        }
    }
}
