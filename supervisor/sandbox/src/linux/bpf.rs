//! Compiles a table of rows to a seccomp filter, and installs it.
//!
//! seccompiler gives a filter one action, cannot notify, and does not tell x32 from x86-64.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long,
    c_ulong, sock_filter,
};
use nix::errno::Errno;

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCH: u32 = 0xC000_00B7;
/// x32 calls share the x86-64 architecture value and set this bit in their number.
const X32_BIT: u32 = 0x4000_0000;

// Offsets into `struct seccomp_data`. Both architectures are little-endian.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGS: u32 = 16;

#[derive(Clone, Copy)]
pub enum Action {
    Allow,
    Fail(Errno),
    /// Return 0 without running the call.
    Pretend,
    Notify,
}

/// A test on half of one argument. The kernel ignores the high half of an `int`, so a test that
/// compared all 64 bits could be avoided by setting one of them.
#[derive(Clone, Copy)]
pub struct Test {
    offset: u32,
    mask: u32,
    value: u32,
    equal: bool,
}

impl Test {
    pub const fn is(arg: u32, value: u32) -> Test {
        Test {
            offset: ARGS + 8 * arg,
            mask: u32::MAX,
            value,
            equal: true,
        }
    }

    pub const fn is_not(arg: u32, value: u32) -> Test {
        Test {
            equal: false,
            ..Test::is(arg, value)
        }
    }

    /// Compares only the bits of `mask`.
    pub const fn within(self, mask: u32) -> Test {
        Test { mask, ..self }
    }

    pub const fn has_any(arg: u32, mask: u32) -> Test {
        Test::is_not(arg, 0).within(mask)
    }

    pub const fn has_none(arg: u32, mask: u32) -> Test {
        Test::is(arg, 0).within(mask)
    }

    pub const fn in_high_half(self) -> Test {
        Test {
            offset: self.offset + 4,
            ..self
        }
    }
}

/// The first row whose call and tests all match decides. A call with no such row runs.
pub struct Row {
    call: c_long,
    tests: Vec<Test>,
    action: Action,
}

pub fn row(call: c_long, tests: &[Test], action: Action) -> Row {
    Row {
        call,
        tests: tests.to_vec(),
        action,
    }
}

pub struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn compile(rows: &[Row]) -> Filter {
        // Other architectures number their calls differently, so no row would see them.
        let foreign = Action::Fail(Errno::ENOSYS).code();
        let mut code = vec![
            load(ARCH),
            jump(BPF_JEQ, NATIVE_ARCH, 1, 0),
            statement(BPF_RET, foreign),
            load(NUMBER),
            jump(BPF_JGE, X32_BIT, 0, 1),
            statement(BPF_RET, foreign),
        ];
        code.extend(rows.iter().flat_map(Row::compile));
        code.push(statement(BPF_RET, libc::SECCOMP_RET_ALLOW));
        Filter(code)
    }

    /// Filters the calling thread and all that it starts.
    pub fn install(&self) -> nix::Result<()> {
        self.load(0).map(drop)
    }

    pub fn install_with_listener(&self) -> nix::Result<OwnedFd> {
        // Without the second flag a signal could restart a call that we have already performed.
        let listener = self.load(
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
        )?;
        // SAFETY: the kernel made this descriptor in the call above, and nothing else holds its number.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
    }

    fn load(&self, flags: c_ulong) -> nix::Result<c_long> {
        let program = libc::sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        };
        // SAFETY: `program` describes instructions that outlive the call, and the kernel only reads them.
        Errno::result(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &program,
            )
        })
    }
}

impl Row {
    /// Expects the call's number in the accumulator, and leaves it there for the next row.
    fn compile(&self) -> Vec<sock_filter> {
        const PER_TEST: usize = 3;
        let mut body = Vec::new();
        for (index, test) in self.tests.iter().enumerate() {
            let past_return = ((self.tests.len() - 1 - index) * PER_TEST + 1) as u8;
            let (if_equal, if_not) = if test.equal {
                (0, past_return)
            } else {
                (past_return, 0)
            };
            body.extend([
                load(test.offset),
                statement(BPF_ALU | BPF_AND, test.mask),
                jump(BPF_JEQ, test.value, if_equal, if_not),
            ]);
        }
        body.push(statement(BPF_RET, self.action.code()));
        if !self.tests.is_empty() {
            body.push(load(NUMBER));
        }
        body.insert(0, jump(BPF_JEQ, self.call as u32, 0, body.len() as u8));
        body
    }
}

impl Action {
    fn code(self) -> u32 {
        match self {
            Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
            Action::Allow => libc::SECCOMP_RET_ALLOW,
            Action::Pretend => libc::SECCOMP_RET_ERRNO,
            Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
        }
    }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn statement(code: u32, k: u32) -> sock_filter {
    let (code, jt, jf) = ((code | BPF_K) as u16, 0, 0);
    sock_filter { code, jt, jf, k }
}

fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = (BPF_JMP | comparison | BPF_K) as u16;
    sock_filter { code, jt, jf, k }
}
