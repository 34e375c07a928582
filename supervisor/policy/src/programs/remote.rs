//! ssh, scp and rsync.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use super::{Effects, touching};
use crate::arguments::{Syntax, split_at};
use crate::touch::{Access, Touch};

/// Options may follow the host. From the second operand on, the words are the remote command's.
const SSH: Syntax = Syntax {
    options_end_after: Some(2),
    ..Syntax::exact("B= b= c= D= E= e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w=")
};

const SCP: Syntax = Syntax::exact("c= D= F= i= J= l= o= P= S= X=");

const KEY_AND_SETTINGS: &str = "i F";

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
    let touches = touching(Access::Read, arguments.values(KEY_AND_SETTINGS));
    (arguments, touches)
}

pub(super) fn scp(words: &[OsString]) -> Effects {
    let arguments = SCP.parse(words);
    let mut touches = copy(&arguments.operands);
    touches.extend(touching(Access::Read, arguments.values(KEY_AND_SETTINGS)));
    (arguments, touches)
}

pub(super) fn rsync(words: &[OsString]) -> Effects {
    let arguments = RSYNC.parse(words);
    // A server's operands follow rsync's own protocol, and a batch is written in place of the copy.
    if arguments.has_any("dry-run list-only server only-write-batch") {
        return (arguments, Vec::new());
    }
    let touches = copy(&arguments.operands);
    (arguments, touches)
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
            let access = if leaves { Access::Send } else { Access::Read };
            touches.push(Touch::new(access, source));
        }
        if !leaves {
            // `folder/` stands for its entries, and a remote `*` for any: we cannot name those.
            let is_vague = source.as_bytes().ends_with(b"/") || source.as_bytes().contains(&b'*');
            let name = (!is_vague).then_some(far_path.unwrap_or(source));
            touches.push(Touch::arrival(name.unwrap_or_default(), &destination));
        }
    }
    touches
}

/// The path in `host:path`. A colon after a slash is part of a local name.
fn remote_path(operand: &OsStr) -> Option<&OsStr> {
    let (host, path) = split_at(operand, b':');
    path.filter(|_| !host.as_bytes().contains(&b'/'))
}
