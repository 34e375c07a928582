//! ssh, scp and rsync.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use super::Effects;
use crate::arguments::{Arguments, Syntax, split_at};
use crate::touch::{Access, Touch};

/// Options may follow the host. From the second operand on, the words are the remote command's.
const SSH: Syntax = Syntax {
    options_end_after: Some(2),
    ..Syntax::exact("B= b= c= D= E= e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w=")
};

const SCP: Syntax = Syntax::exact("c= D= F= i= J= l= o= P= S= X=");

const RSYNC: Syntax = Syntax::exact(
    "n|dry-run e|rsh= f|filter= B|block-size= M|remote-option= T|temp-dir= @|modify-window=
     address= backup-dir= bwlimit= checksum-choice= checksum-seed= chmod= chown= compare-dest=
     compress-choice= compress-level= contimeout= copy-as= copy-dest= debug= early-input= exclude=
     exclude-from= files-from= groupmap= iconv= include= include-from= info= link-dest= log-file=
     log-file-format= max-alloc= max-delete= max-size= min-size= only-write-batch= out-format=
     outbuf= partial-dir= password-file= port= protocol= read-batch= rsync-path= skip-compress=
     sockopts= stderr= stop-after= stop-at= suffix= timeout= usermap= write-batch=",
);

pub(super) fn ssh(words: &[OsString]) -> Effects {
    let arguments = SSH.parse(words);
    let touches = key_and_settings(&arguments).collect();
    (arguments, touches)
}

pub(super) fn scp(words: &[OsString]) -> Effects {
    let arguments = SCP.parse(words);
    let touches = copy(&arguments.operands)
        .into_iter()
        .chain(key_and_settings(&arguments))
        .collect();
    (arguments, touches)
}

pub(super) fn rsync(words: &[OsString]) -> Effects {
    let arguments = RSYNC.parse(words);
    // A server's operands follow rsync's own protocol, and a batch is written in place of the copy.
    let copies_nothing = ["dry-run", "list-only", "server", "only-write-batch"];
    if copies_nothing.iter().any(|option| arguments.has(option)) {
        return (arguments, Vec::new());
    }
    let touches = copy(&arguments.operands);
    (arguments, touches)
}

fn key_and_settings(arguments: &Arguments) -> impl Iterator<Item = Touch> {
    arguments
        .values(&["i", "F"])
        .map(|path| Touch::new(Access::Read, path))
}

/// The local ends of `SOURCE... DESTINATION`.
fn copy(operands: &[OsString]) -> Vec<Touch> {
    let Some((destination, sources)) = operands.split_last() else {
        return Vec::new();
    };
    let leaves = remote_path(destination).is_some();
    let destination = Rc::from(Path::new(destination));
    let mut touches = Vec::new();
    for source in sources {
        let far_path = remote_path(source);
        if far_path.is_none() {
            touches.push(Touch::new(
                if leaves { Access::Send } else { Access::Read },
                source,
            ));
        }
        if !leaves {
            // `folder/` stands for its entries, and a remote `*` for any: we cannot name those.
            let is_vague = source.as_bytes().ends_with(b"/") || source.as_bytes().contains(&b'*');
            let name = if is_vague {
                OsStr::new("")
            } else {
                far_path.unwrap_or(source)
            };
            touches.push(Touch::arrival(name, &destination));
        }
    }
    touches
}

/// The path in `host:path`. A colon after a slash is part of a local name.
fn remote_path(operand: &OsStr) -> Option<&OsStr> {
    let (host, path) = split_at(operand, b':');
    path.filter(|_| !host.as_bytes().contains(&b'/'))
}
