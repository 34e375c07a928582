//! The outbox: a folder in the session's temp, whose files go to the chat as documents.
//!
//! We read it from outside the sandbox, so nothing in it may lead us anywhere else.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{Mode, SFlag, fstatat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use zapbox_store::Error;

use super::conversation_store::ConversationStore;
use crate::page;
use crate::tables::{posts, spool};

pub const VARIABLE: &str = "ZAPBOX_OUTBOX";
const MOST_FILES: usize = 10;
/// What the platforms take from a bot.
const LARGEST_MB: u64 = 50;
/// In bytes. Text is scrubbed in pieces of this size, each made up to the end of its line.
const PIECE: usize = 1 << 20;
const NO_LINKS: OFlag = OFlag::O_NOFOLLOW
    .union(OFlag::O_NONBLOCK)
    .union(OFlag::O_CLOEXEC);

pub fn within(temp: &Path) -> PathBuf {
    temp.join("outbox")
}

/// Told anew in each session, because a resumed or forked history names the folders of an earlier one.
pub fn instructions(temp: &Path) -> String {
    format!(
        "\n\n(From zapbox, not the user: the user reads your replies in a chat. To send them a file, copy it into \
         ${VARIABLE}, which is now {}; it is sent when your turn ends. Temporary files and attachments from before this message are gone.)",
        within(temp).display()
    )
}

/// What was taken out of the outbox.
#[derive(Default)]
pub struct Collected {
    /// The name to show, and the name in the spool.
    documents: Vec<(String, String)>,
    problems: Vec<String>,
}

impl Collected {
    pub fn post(&self, chat: &ConversationStore) -> Result<(), Error> {
        for (name, file) in &self.documents {
            posts::add_document(chat.store, chat.id, name, file)?;
        }
        if !self.problems.is_empty() {
            chat.note(&self.problems.join("\n"))?;
        }
        Ok(())
    }
}

/// Moves the outbox's files into the spool.
pub fn collect(temp: &Path, chat: &ConversationStore) -> Result<Collected, Error> {
    let mut collected = Collected::default();
    let mut outbox = match Dir::open(&within(temp), NO_LINKS | OFlag::O_DIRECTORY, Mode::empty()) {
        Ok(outbox) => outbox,
        Err(cause) => {
            if cause != Errno::ENOENT {
                let problem = "Nothing was sent from the outbox: it is no longer a plain folder.";
                collected.problems.push(problem.into());
            }
            let _ = fs::remove_file(within(temp));
            let _ = fs::create_dir(within(temp));
            return Ok(collected);
        }
    };
    let entries = outbox.iter().map_while(Result::ok);
    let names = entries.map(|entry| entry.file_name().to_owned());
    let names = names.filter(|name| !matches!(name.to_bytes(), b"." | b".."));
    let mut names: Vec<CString> = names.take(MOST_FILES + 1).collect();
    names.sort();
    if names.len() > MOST_FILES {
        names.pop();
        let problem = format!(
            "The outbox holds over {MOST_FILES} files. The rest wait for the end of the next turn; an archive is quicker."
        );
        collected.problems.push(problem);
    }
    for name in names {
        let shown = page::shown(OsStr::from_bytes(name.to_bytes()));
        let file = format!("{}{}", spool::OUTGOING, zapbox_store::new_id());
        let copy = spool::folder(chat.store, chat.id)?.join(&file);
        match open(&outbox, &name).and_then(|source| copy_scrubbed(source, &copy, chat)) {
            Ok(()) => collected.documents.push((chat.quote(shown), file)),
            Err(cause) => {
                let _ = fs::remove_file(copy);
                collected
                    .problems
                    .push(format!("{shown} was not sent: {cause}."));
            }
        }
        let _ = unlinkat(&outbox, &*name, UnlinkatFlags::NoRemoveDir);
    }
    Ok(collected)
}

fn open(outbox: &Dir, name: &CStr) -> io::Result<io::Take<File>> {
    let kind = fstatat(outbox, name, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_mode;
    let not_plain = match SFlag::from_bits_truncate(kind) & SFlag::S_IFMT {
        SFlag::S_IFREG => None,
        SFlag::S_IFLNK => Some("it is a link, and links are not followed"),
        SFlag::S_IFDIR => Some("it is a folder; ask for an archive"),
        _ => Some("it is not a plain file"),
    };
    not_plain.map_or(Ok(()), |problem| Err(io::Error::other(problem)))?;
    // The name may mean something else by now, so only what is open counts.
    let file = File::from(openat(outbox, name, NO_LINKS, Mode::empty())?);
    let facts = file.metadata()?;
    Err(io::Error::other(match facts.len() {
        _ if !facts.is_file() || facts.nlink() > 1 => {
            "it is a link, and links are not followed".into()
        }
        0 => "it is empty".into(),
        size if size > LARGEST_MB * 1_000_000 => {
            format!("it is larger than {LARGEST_MB} MB, the chat's limit")
        }
        size => return Ok(file.take(size)),
    }))
}

/// What is not text is copied as it is, since a replacement would break it.
fn copy_scrubbed(source: impl Read, to: &Path, chat: &ConversationStore) -> io::Result<()> {
    let (mut source, mut copy) = (io::BufReader::new(source), File::create_new(to)?);
    loop {
        let mut piece = Vec::new();
        (&mut source).take(PIECE as u64).read_to_end(&mut piece)?;
        io::BufRead::read_until(&mut (&mut source).take(PIECE as u64), b'\n', &mut piece)?;
        match str::from_utf8(&piece) {
            Ok("") => return Ok(()),
            Ok(text) if !text.contains('\0') => copy.write_all(chat.scrub(text).as_bytes())?,
            _ => copy.write_all(&piece)?,
        }
    }
}
