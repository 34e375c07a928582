//! A small internet in namespaces of the test's own: two addresses that count as public, and a
//! resolver that knows only the names it is given and remembers every question.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use nix::sched::{CloneFlags, unshare};
use tempfile::NamedTempFile;

use crate::agents::offline::Offline;

/// From the ranges that are kept for documentation. Here a server can listen on them.
pub const PUBLIC: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 10));
pub const PUBLIC_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x10));

const RESOLVER_FILE: &str = "/etc/resolv.conf";
const HEADER: usize = 12;

/// While it lives, the calling thread is inside, with every thread and process it starts.
pub struct Internet {
    asked: Arc<Mutex<Vec<String>>>,
    _configuration: NamedTempFile,
    _offline: Offline,
}

impl Internet {
    /// A name may be listed with several addresses.
    pub fn enter(names: &[(&'static str, IpAddr)]) -> Self {
        let offline = Offline::enter();
        run(&format!("ip address add {PUBLIC} dev lo"));
        run(&format!("ip address add {PUBLIC_V6} dev lo nodad"));

        let mut configuration = NamedTempFile::new().expect("make a resolv.conf");
        writeln!(configuration, "nameserver 127.0.0.1\nsearch .").expect("write it");
        fs::set_permissions(&configuration, fs::Permissions::from_mode(0o644)).expect("share it");
        unshare(CloneFlags::CLONE_NEWNS).expect("make a mount namespace");
        // First, so that the next mount stays in this namespace.
        run("mount --make-rprivate /");
        let path = configuration.path().display();
        run(&format!("mount --bind {path} {RESOLVER_FILE}"));

        let socket = UdpSocket::bind("127.0.0.1:53").expect("take the resolver's port");
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let (names, log) = (names.to_vec(), Arc::clone(&asked));
        thread::spawn(move || {
            let mut query = [0; 512];
            while let Ok((length, from)) = socket.recv_from(&mut query) {
                let (name, reply) = answer(&query[..length], &names);
                log.lock().unwrap().push(name);
                socket.send_to(&reply, from).expect("answer a lookup");
            }
        });
        Self {
            asked,
            _configuration: configuration,
            _offline: offline,
        }
    }

    pub fn queries(&self) -> usize {
        self.asked.lock().unwrap().len()
    }

    /// The names that reached the resolver, sorted, each once.
    pub fn looked_up(&self) -> Vec<String> {
        let mut names = self.asked.lock().unwrap().clone();
        names.sort();
        names.dedup();
        names
    }
}

impl Drop for Internet {
    fn drop(&mut self) {
        run(&format!("umount --lazy {RESOLVER_FILE}"));
    }
}

fn run(line: &str) {
    let words: Vec<_> = line.split(' ').collect();
    let status = Command::new(words[0]).args(&words[1..]).status();
    assert!(status.is_ok_and(|status| status.success()), "{line} failed");
}

/// The name in a DNS query, and the reply to it (RFC 1035).
fn answer(query: &[u8], names: &[(&str, IpAddr)]) -> (String, Vec<u8>) {
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while query[at] != 0 {
        let end = at + 1 + usize::from(query[at]);
        labels.push(String::from_utf8_lossy(&query[at + 1..end]));
        at = end;
    }
    let (name, kind) = (labels.join("."), query[at + 2]);
    let known: Vec<_> = names.iter().filter(|(known, _)| *known == name).collect();
    let no_such_name = if known.is_empty() { 3 } else { 0 };
    let mut reply = query[..at + 5].to_vec();
    reply[2..HEADER].copy_from_slice(&[0x85, 0x80 | no_such_name, 0, 1, 0, 0, 0, 0, 0, 0]);
    for (_, address) in known {
        let octets = match (kind, address) {
            (1, IpAddr::V4(ip)) => ip.octets().to_vec(),
            (28, IpAddr::V6(ip)) => ip.octets().to_vec(),
            _ => continue,
        };
        // One more answer: the question's name and kind, no lifetime, and the address.
        reply[7] += 1;
        reply.extend([0xc0, HEADER as u8, 0, kind, 0, 1, 0, 0, 0, 0, 0]);
        reply.push(octets.len() as u8);
        reply.extend(octets);
    }
    (name, reply)
}
