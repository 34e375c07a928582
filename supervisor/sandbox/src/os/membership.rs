//! Which processes are a session's, where no process can adopt orphans. It does no I/O.
//!
//! A process is a member if it was one at the last look, if its parent is one, or if it shares a
//! terminal session with the monitor or a member. So one escapes only by calling `setsid` and
//! losing its parent, both between two looks.

use std::collections::HashSet;

use crate::Process;

pub struct Membership {
    monitor: u32,
    members: Vec<Process>,
}

impl Membership {
    pub fn of(monitor: u32) -> Membership {
        Membership {
            monitor,
            members: Vec::new(),
        }
    }

    /// The members among `all`, without the monitor.
    pub fn take(&mut self, all: impl Iterator<Item = Process>) -> &[Process] {
        let mut others = Vec::from_iter(all.filter(|process| process.pid != self.monitor));
        let earlier = std::mem::take(&mut self.members);
        // Ids of processes and of sessions. None is reused while its process or its session lives.
        let mut ids = HashSet::from([self.monitor]);
        loop {
            let counted = self.members.len();
            self.members.extend(others.extract_if(.., |process| {
                ids.contains(&process.parent)
                    || ids.contains(&process.sid)
                    || earlier.contains(process)
            }));
            if self.members.len() == counted {
                return &self.members;
            }
            ids.extend(
                self.members[counted..]
                    .iter()
                    .flat_map(|new| [new.pid, new.sid]),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    const MONITOR: u32 = 20;
    /// The owner's shell, the supervisor and the monitor, as id, parent, session and start.
    const AROUND: [[u32; 4]; 3] = [[10, 1, 10, 0], [11, 10, 10, 0], [MONITOR, 11, MONITOR, 0]];

    fn members(membership: &mut Membership, table: &[[u32; 4]]) -> Vec<u32> {
        let all = table
            .iter()
            .chain(&AROUND)
            .map(|&[pid, parent, sid, started]| Process {
                pid,
                parent,
                sid,
                started: SystemTime::UNIX_EPOCH + Duration::from_secs(started.into()),
            });
        let mut pids = Vec::from_iter(membership.take(all).iter().map(|member| member.pid));
        pids.sort();
        pids
    }

    #[test]
    fn descendants_and_the_orphans_of_their_sessions_are_members_and_nothing_else_is() {
        let table = [
            [24, 1, 22, 0],
            [23, 1, MONITOR, 0],
            [22, 21, 22, 0],
            [21, MONITOR, MONITOR, 0],
            [30, 11, 30, 0],
            [31, 1, 10, 0],
        ];
        assert_eq!(
            members(&mut Membership::of(MONITOR), &table),
            [21, 22, 23, 24]
        );
    }

    #[test]
    fn a_daemon_stays_a_member_once_seen_and_its_reused_id_does_not() {
        let mut membership = Membership::of(MONITOR);
        members(
            &mut membership,
            &[[21, MONITOR, MONITOR, 0], [22, 21, 22, 0]],
        );
        assert_eq!(
            members(&mut membership, &[[22, 1, 22, 0], [25, 22, 22, 1]]),
            [22, 25]
        );
        assert!(members(&mut membership, &[[22, 1, 22, 9]]).is_empty());
    }

    #[test]
    fn a_daemon_that_left_between_two_looks_escapes() {
        let table = [[21, MONITOR, MONITOR, 0], [22, 1, 22, 0]];
        assert_eq!(members(&mut Membership::of(MONITOR), &table), [21]);
    }
}
