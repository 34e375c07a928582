//! What the shim or a hook and the gate say to each other.
//!
//! A frame is a version byte, a kind byte and a length, then that many bytes of fields. A field is
//! a length and its bytes. Lengths are 32 bits, little-endian. Nothing is parsed as text.

mod loan;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use loan::{Loan, LoanOutput};

const VERSION: u8 = 1;
/// More than the kernel lets one command's arguments and environment be.
const LONGEST_FRAME: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateRequest {
    Command {
        argv: Vec<OsString>,
        cwd: PathBuf,
        env: Vec<(OsString, OsString)>,
    },
    /// A command line that an agent is about to hand to a shell, from its hook.
    Script {
        text: OsString,
        cwd: PathBuf,
        env: Vec<(OsString, OsString)>,
        /// The agent itself wants permission, and one of the user's own rules may be why.
        ask: bool,
    },
    /// Any other tool call, from the hook.
    Tool {
        name: String,
        /// `read`, `edit`, `fetch`, `inert` or `other`.
        kind: String,
        /// The paths, or the URL.
        subjects: Vec<OsString>,
        /// The call's arguments, to show to the owner.
        input: String,
        cwd: PathBuf,
        /// The agent itself wants permission, for a tool that zapbox does not confine.
        ask: bool,
    },
    /// The agent has been given this prompt, and has not yet acted on it.
    Turn(OsString),
    /// Git needs one of the owner's keys.
    Borrow(Loan),
    /// The output that [`Reply::LookUp`] asked for.
    Found(OsString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Run,
    Refuse,
    /// Print this line; more follows.
    Say(String),
    /// Run the real tool with these arguments and send its output. The gate learns git's aliases
    /// this way, because git must not run outside the sandbox in a repository that the agent wrote.
    LookUp(Vec<OsString>),
}

impl GateRequest {
    pub fn send(&self, to: &mut impl Write) -> io::Result<()> {
        match self {
            GateRequest::Command { argv, cwd, env } => {
                let count = (argv.len() as u32).to_le_bytes();
                let head = [cwd.as_os_str(), OsStr::from_bytes(&count)];
                let argv = argv.iter().map(OsString::as_os_str);
                send(to, b'c', head.into_iter().chain(argv).chain(flatten(env)))
            }
            GateRequest::Script {
                text,
                cwd,
                env,
                ask,
            } => send(
                to,
                if *ask { b'a' } else { b's' },
                [text, cwd.as_os_str()].into_iter().chain(flatten(env)),
            ),
            GateRequest::Tool {
                name,
                kind,
                subjects,
                input,
                cwd,
                ask,
            } => {
                let head = [
                    name.as_ref(),
                    kind.as_ref(),
                    input.as_ref(),
                    cwd.as_os_str(),
                ];
                let subjects = subjects.iter().map(OsString::as_os_str);
                send(
                    to,
                    if *ask { b'p' } else { b't' },
                    head.into_iter().chain(subjects),
                )
            }
            GateRequest::Turn(prompt) => send(to, b'u', [prompt]),
            GateRequest::Borrow(loan) => send(to, b'b', loan.fields()),
            GateRequest::Found(output) => send(to, b'f', [output]),
        }
    }

    pub fn receive(from: &mut impl Read) -> io::Result<GateRequest> {
        let (kind, fields) = receive(from)?;
        match (kind, &fields[..]) {
            (b'c', [cwd, count, rest @ ..]) => {
                let count = count
                    .as_bytes()
                    .try_into()
                    .map(u32::from_le_bytes)
                    .map_err(|_| malformed())?;
                let (argv, env) = rest
                    .split_at_checked(count as usize)
                    .ok_or_else(malformed)?;
                Ok(GateRequest::Command {
                    argv: argv.to_vec(),
                    cwd: cwd.into(),
                    env: pairs(env)?,
                })
            }
            (b's' | b'a', [text, cwd, env @ ..]) => Ok(GateRequest::Script {
                text: text.clone(),
                cwd: cwd.into(),
                env: pairs(env)?,
                ask: kind == b'a',
            }),
            (b't' | b'p', [name, tool_kind, input, cwd, subjects @ ..]) => Ok(GateRequest::Tool {
                name: text_of(name)?,
                kind: text_of(tool_kind)?,
                subjects: subjects.to_vec(),
                input: text_of(input)?,
                cwd: cwd.into(),
                ask: kind == b'p',
            }),
            (b'u', [prompt]) => Ok(GateRequest::Turn(prompt.clone())),
            (b'b', _) => Loan::from_fields(&fields).map(GateRequest::Borrow),
            (b'f', [output]) => Ok(GateRequest::Found(output.clone())),
            _ => Err(malformed()),
        }
    }
}

impl Reply {
    pub fn send(&self, to: &mut impl Write) -> io::Result<()> {
        match self {
            Reply::Run => send::<&str>(to, b'y', []),
            Reply::Refuse => send::<&str>(to, b'n', []),
            Reply::Say(line) => send(to, b's', [line]),
            Reply::LookUp(args) => send(to, b'l', args),
        }
    }

    pub fn receive(from: &mut impl Read) -> io::Result<Reply> {
        let (kind, fields) = receive(from)?;
        match (kind, &fields[..]) {
            (b'y', []) => Ok(Reply::Run),
            (b'n', []) => Ok(Reply::Refuse),
            (b's', [line]) => Ok(Reply::Say(line.to_string_lossy().into())),
            (b'l', _) => Ok(Reply::LookUp(fields)),
            _ => Err(malformed()),
        }
    }
}

fn flatten(env: &[(OsString, OsString)]) -> impl Iterator<Item = &OsStr> {
    env.iter()
        .flat_map(|(name, value)| [name.as_os_str(), value])
}

fn pairs(fields: &[OsString]) -> io::Result<Vec<(OsString, OsString)>> {
    let (pairs, []) = fields.as_chunks() else {
        return Err(malformed());
    };
    Ok(pairs
        .iter()
        .cloned()
        .map(|[name, value]| (name, value))
        .collect())
}

fn text_of(field: &OsStr) -> io::Result<String> {
    field.to_str().map(str::to_owned).ok_or_else(malformed)
}

fn send<F: AsRef<OsStr>>(
    to: &mut impl Write,
    kind: u8,
    fields: impl IntoIterator<Item = F>,
) -> io::Result<()> {
    let mut body = Vec::new();
    for field in fields {
        body.extend((field.as_ref().len() as u32).to_le_bytes());
        body.extend(field.as_ref().as_bytes());
    }
    if body.len() > LONGEST_FRAME {
        // The other side would only hang up.
        return Err(io::Error::other("the request is over 8 MiB"));
    }
    to.write_all(
        &[
            &[VERSION, kind][..],
            &(body.len() as u32).to_le_bytes(),
            &body,
        ]
        .concat(),
    )
}

fn receive(from: &mut impl Read) -> io::Result<(u8, Vec<OsString>)> {
    let mut head = [0; 6];
    from.read_exact(&mut head)?;
    let [version, kind, length @ ..] = head;
    let length = u32::from_le_bytes(length) as usize;
    if version != VERSION || length > LONGEST_FRAME {
        return Err(malformed());
    }
    let mut body = vec![0; length];
    from.read_exact(&mut body)?;
    let mut fields = Vec::new();
    let mut rest = &body[..];
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk().ok_or_else(malformed)?;
        let (field, after) = after
            .split_at_checked(u32::from_le_bytes(*length) as usize)
            .ok_or_else(malformed)?;
        fields.push(OsStr::from_bytes(field).to_owned());
        rest = after;
    }
    Ok((kind, fields))
}

pub(crate) fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "malformed frame")
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use fastrand::Rng;
    use zapbox_test_support::Fuzzer;

    use super::*;

    fn word(rng: &mut Rng) -> OsString {
        OsString::from_vec((0..rng.usize(..12)).map(|_| rng.u8(..)).collect())
    }

    fn request_frame(rng: &mut Rng) -> (GateRequest, Vec<u8>) {
        let words = (0..rng.usize(..5)).map(|_| word(rng)).collect();
        let env = (0..rng.usize(..4))
            .map(|_| (word(rng), word(rng)))
            .collect();
        let cwd = word(rng).into();
        let text = |rng: &mut Rng| word(rng).to_string_lossy().into_owned();
        let request = match rng.u8(..3) {
            0 => GateRequest::Command {
                argv: words,
                cwd,
                env,
            },
            1 => GateRequest::Script {
                text: word(rng),
                cwd,
                env,
                ask: rng.bool(),
            },
            _ => GateRequest::Tool {
                name: text(rng),
                kind: text(rng),
                subjects: words,
                input: text(rng),
                cwd,
                ask: rng.bool(),
            },
        };
        let mut frame = Vec::new();
        request.send(&mut frame).unwrap();
        (request, frame)
    }

    #[test]
    fn a_request_arrives_whole_or_not_at_all() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..2000 {
            let (request, frame) = request_frame(&mut rng);
            assert_eq!(GateRequest::receive(&mut &frame[..]).unwrap(), request);
            assert!(GateRequest::receive(&mut &frame[..rng.usize(..frame.len())]).is_err());
        }
    }

    #[test]
    fn fuzz_a_frame_has_one_spelling_and_is_read_to_its_end_and_no_further() {
        let mut rng = Rng::with_seed(2);
        let mut frames = Vec::from_iter((0..30).map(|_| request_frame(&mut rng).1));
        for (kind, fields) in [
            (b'b', &["ssh", "version=2", "host"][..]),
            (b'b', &["sign", "ssh", "key", "object"]),
            (b'b', &["pass"]),
            (b'f', &["push"]),
            (b'l', &["config"]),
            (b'y', &[]),
        ] {
            let mut frame = Vec::new();
            send(&mut frame, kind, fields).unwrap();
            frames.push(frame);
        }
        let lengths = [0, 1, 4, 0xffff, u32::MAX].map(u32::to_le_bytes);
        Fuzzer::new(frames, lengths).bytes(10_000, |input| {
            // Most changes spoil the frame's length, and would never get as far as its fields.
            let mut mended = input.to_vec();
            if let Some(([_, _, length @ ..], body)) = mended.split_first_chunk_mut::<6>() {
                *length = (body.len() as u32).to_le_bytes();
            }
            let [_, is_accepted] = [input, &mended].map(|frame| {
                let (mut rest, mut again) = (frame, Vec::new());
                if let Ok(reply) = Reply::receive(&mut &frame[..]) {
                    let mut sent = Vec::new();
                    reply.send(&mut sent).unwrap();
                    assert_eq!(Reply::receive(&mut &sent[..]).unwrap(), reply);
                }
                GateRequest::receive(&mut rest).is_ok_and(|request| {
                    request.send(&mut again).unwrap();
                    assert_eq!([&again, rest].concat(), frame);
                    true
                })
            });
            is_accepted
        });
    }

    #[test]
    fn an_oversized_request_is_refused_by_its_sender_with_the_cause() {
        let send = |length| GateRequest::Found("x".repeat(length).into()).send(&mut io::sink());
        assert!(send(LONGEST_FRAME - 4).is_ok());
        assert!(
            send(LONGEST_FRAME - 3)
                .unwrap_err()
                .to_string()
                .contains("8 MiB")
        );
    }

    #[test]
    fn an_oversized_frame_is_refused_before_its_body_is_read() {
        let error =
            GateRequest::receive(&mut &[VERSION, b'c', 0xff, 0xff, 0xff, 0xff][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }
}
