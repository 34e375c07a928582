//! What the system says about processes: `/proc` on Linux, and `ps` elsewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Pid, getsid};

pub(crate) const HAS_PROC: bool = cfg!(target_os = "linux");
/// Where `/proc/PID/stat` has the number of threads, counted from the state.
const THREADS: usize = 17;

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub pid: u32,
    /// `T` is stopped and `Z` is dead but not yet reaped.
    pub state: char,
    pub parent: u32,
    pub session: u32,
}

impl Stat {
    pub fn of(pid: u32) -> Option<Self> {
        if !HAS_PROC {
            return Self::all().find(|stat| stat.pid == pid);
        }
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        // The name before these fields may itself hold spaces and brackets.
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
        let [state, parent, _group, session, ..] = fields[..] else {
            return None;
        };
        // A first thread that has ended reads as a zombie, while the others still hold every file open.
        let is_leaving = state == "Z"
            && fields
                .get(THREADS)
                .is_some_and(|count| !["0", "1"].contains(count));
        Some(Self {
            pid,
            state: if is_leaving { 'R' } else { state.parse().ok()? },
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let all: Vec<Self> = if HAS_PROC {
            let entries = fs::read_dir("/proc").expect("list /proc");
            entries
                .filter_map(|entry| Self::of(entry.ok()?.file_name().to_str()?.parse().ok()?))
                .collect()
        } else {
            ps(&["-A", "-opid=", "-oppid=", "-ostate="])
                .lines()
                .filter_map(Self::listed)
                .collect()
        };
        all.into_iter()
    }

    /// Whether its program is `place` or lies below it, or did until the file was replaced.
    pub(crate) fn runs(&self, place: &Path) -> bool {
        let own = if HAS_PROC {
            let link = fs::read_link(format!("/proc/{}/exe", self.pid)).ok();
            link.map(|link| link.to_string_lossy().trim_end_matches(" (deleted)").into())
        } else {
            argument(self.pid, 0).map(PathBuf::from)
        };
        own.is_some_and(|own| own.starts_with(place))
    }

    /// A monitor does, and a `serve` or a host that zapbox has started does not.
    pub(crate) fn leads_a_session(&self) -> bool {
        self.session == self.pid
    }

    fn listed(line: &str) -> Option<Self> {
        let mut fields = line.split_whitespace();
        let pid: u32 = fields.next()?.parse().ok()?;
        let session = getsid(Some(Pid::from_raw(pid.cast_signed())));
        Some(Self {
            pid,
            parent: fields.next()?.parse().ok()?,
            state: fields.next()?.chars().next()?,
            session: session.map_or(0, |id| id.as_raw().cast_unsigned()),
        })
    }
}

/// One word of a process's command line. `ps` cannot show a word that holds a space.
pub(crate) fn argument(pid: u32, index: usize) -> Option<String> {
    let (line, between) = if HAS_PROC {
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        (String::from_utf8_lossy(&line).into_owned(), '\0')
    } else {
        (ps(&["-ww", "-oargs=", "-p", &pid.to_string()]), ' ')
    };
    line.trim_end().split(between).nth(index).map(str::to_owned)
}

fn ps(args: &[&str]) -> String {
    let output = Command::new("ps").args(args).output().expect("run ps");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
