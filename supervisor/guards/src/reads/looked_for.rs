//! Files outside the project that programs read in passing, and that ask nothing.

use std::path::Path;

use nix::unistd::{Uid, User};
use zapbox_base::secrets::{Use, values_in};
use zapbox_gate::lock;
use zapbox_sandbox::files::{Actor, Read, View};

use super::ReadGuard;
use super::ask::is_named_by;

const PICTURES: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "bmp", "heic", "svg"];
const MOST_TYPED: usize = 16 << 10;

impl ReadGuard {
    /// Tools look for their settings in every folder above the project, and stop at one that they
    /// cannot read. They get a well-known file masked, and any other hidden one as if it were empty.
    pub(super) fn view_above_project(&self, actor: &Actor, read: &Read) -> Option<View> {
        let above = read
            .path
            .ancestors()
            .skip(1)
            .find(|it| self.scratch.project.starts_with(it))?;
        let below = read.path.strip_prefix(above).ok()?;
        let (first, is_deeper) = (below.iter().next()?, below.iter().count() > 1);
        if is_deeper && (first == "node_modules" || first == ".cargo") {
            return Some(self.view_masked(actor, read));
        }
        let is_dotfile =
            first.as_encoded_bytes().starts_with(b".") && (!is_deeper || first == ".git");
        let is_sought = !is_deeper && self.reading.is_sought(first);
        if !is_sought && (!is_dotfile || is_named_by(actor, read.path)) {
            return None;
        }
        let content = (read.content)()?;
        let values = values_in(&content);
        Some(View::Instead(match content.trim_ascii_start() {
            _ if is_sought => self.placeholders.mask(
                &content,
                values.iter().filter(|it| it.kind != Use::Harmless),
            ),
            [b'{', ..] => b"{}\n".to_vec(),
            _ => Vec::new(),
        }))
    }

    /// A rule such as `Read(/etc/**)` was not written to keep programs from starting.
    pub(super) fn is_essential(&self, actor: &Actor, read: &Read) -> bool {
        let holds = |path: &Path| self.reading.essential.iter().any(|it| path.starts_with(it));
        let is_plain =
            !read.named.iter().any(|name| name == "..") && !read.named.starts_with("/proc");
        // `/etc/resolv.conf` is often a link.
        (holds(read.path) || (is_plain && holds(read.named)))
            && !read.path.starts_with(&self.scratch.project)
            && !is_named_by(actor, read.path)
    }

    /// Java and others ask the password database for home, whatever `HOME` says.
    pub(super) fn view_users(&self, read: &Read) -> Option<View> {
        (read.path.as_os_str() == "/etc/passwd").then_some(())?;
        let (user, home) = (User::from_uid(Uid::current()).ok()??, self.home.to_str()?);
        let text = String::from_utf8((read.content)()?)
            .ok()
            .filter(|_| !home.contains([':', '\n']))?;
        let start = format!("{}:", user.name);
        let own = format!(
            "{start}x:{}:{}:{}:{home}:{}\n",
            user.uid,
            user.gid,
            user.gecos.to_string_lossy(),
            user.shell.display()
        );
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        match lines.iter().position(|line| line.starts_with(&start)) {
            Some(index) => lines[index] = &own,
            // The user is known to a directory service.
            None => lines.insert(0, &own),
        }
        Some(View::Instead(lines.concat().into()))
    }

    /// Takes what the owner sends the agent from the terminal.
    pub fn note_typed(&self, input: &[u8]) {
        let typed = &mut *lock(&self.typed);
        // A terminal escapes or quotes the path of a file that is dropped on it.
        typed.extend(input.iter().filter(|byte| !b"\\'".contains(byte)));
        typed.drain(..typed.len().saturating_sub(MOST_TYPED));
    }

    /// Only pictures count, since a program can make a terminal type some things back.
    pub(super) fn is_dropped_picture(&self, read: &Read) -> bool {
        let is_typed = |path: &Path| {
            let path = path.to_string_lossy().replace(['\\', '\''], "");
            let typed = String::from_utf8_lossy(&lock(&self.typed)).replace("%20", " ");
            typed.contains(&path)
        };
        let end = read.path.extension().unwrap_or_default();
        PICTURES.iter().any(|it| end.eq_ignore_ascii_case(it)) && is_typed(read.path)
    }
}
