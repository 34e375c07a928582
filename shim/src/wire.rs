//! What the shim or a hook and the gate say to each other.
//!
//! A frame is a version byte, a length of 32 bits (little-endian), and that many bytes, which are
//! one message in postcard's encoding. Nothing is parsed as text.

use std::ffi::OsString;
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u8 = 2;
/// More than the kernel lets one command's arguments and environment be.
const LONGEST_FRAME: usize = 8 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum GateRequest {
    Command {
        argv: Vec<OsString>,
        cwd: OsString,
        env: Vec<(OsString, OsString)>,
    },
    /// A command line that an agent is about to hand to a shell, from its hook.
    Script {
        text: String,
        cwd: OsString,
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
        cwd: OsString,
        /// The agent itself wants permission, for a tool that zapbox does not confine.
        ask: bool,
    },
    /// The agent has been given this prompt, and has not yet acted on it.
    Turn(String),
    /// Something needs one of the owner's keys.
    Borrow(Loan),
    /// The output that [`Reply::LookUp`] asked for.
    Found(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Run,
    Refuse,
    /// Print this line; more follows.
    Say(String),
    /// Run the real tool with these arguments and send its output. The gate learns git's aliases
    /// this way, because git must not run outside the sandbox in a repository that the agent wrote.
    LookUp(Vec<OsString>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Loan {
    /// Git's arguments to ssh.
    Ssh {
        args: Vec<OsString>,
        /// The value of `GIT_PROTOCOL`.
        protocol: OsString,
    },
    Sign {
        /// As in `gpg.format`: `ssh` or `openpgp`.
        format: String,
        /// As in `user.signingKey`.
        key: String,
        object: Vec<u8>,
    },
    /// A pass to the relay for `https://` remotes. It comes back as output.
    Pass,
    /// Another agent, with its own login, in a session of its own.
    Agent { name: String, args: Vec<OsString> },
    /// The receiving end of a push to this folder.
    Receive(OsString),
}

/// What the gate sends once it has answered a loan with [`Reply::Run`]. For a program that runs outside, the shim
/// sends its standard input meanwhile, with no frames.
#[derive(Serialize, Deserialize)]
pub enum LoanOutput {
    Output(#[serde(with = "serde_bytes")] Vec<u8>),
    Errors(Vec<u8>),
    Exit(u8),
    /// The key is not the owner's, so the real tool may try inside the session.
    NotOwners,
}

impl Message for GateRequest {}
impl Message for Reply {}
impl Message for LoanOutput {}

pub trait Message: Serialize + DeserializeOwned {
    fn send(&self, mut to: impl Write) -> io::Result<()> {
        let body = postcard::to_stdvec(self).map_err(|_| malformed())?;
        if body.len() > LONGEST_FRAME {
            // The other side would only hang up.
            return Err(io::Error::other("the request is over 8 MiB"));
        }
        let length = (body.len() as u32).to_le_bytes();
        to.write_all(&[&[VERSION][..], &length, &body].concat())
    }

    /// Reads one frame, and not a byte more.
    fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut head = [0; 5];
        from.read_exact(&mut head)?;
        let [version, length @ ..] = head;
        let length = u32::from_le_bytes(length) as usize;
        if version != VERSION || length > LONGEST_FRAME {
            return Err(malformed());
        }
        let mut body = vec![0; length];
        from.read_exact(&mut body)?;
        match postcard::take_from_bytes(&body) {
            Ok((message, [])) => Ok(message),
            _ => Err(malformed()),
        }
    }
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
        let cwd = word(rng);
        let text = |rng: &mut Rng| word(rng).to_string_lossy().into_owned();
        let request = match rng.u8(..3) {
            0 => GateRequest::Command {
                argv: words,
                cwd,
                env,
            },
            1 => GateRequest::Script {
                text: text(rng),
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
        let frame = frame_of(&request);
        (request, frame)
    }

    fn frame_of(message: &impl Message) -> Vec<u8> {
        let mut frame = Vec::new();
        message.send(&mut frame).unwrap();
        frame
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
    fn fuzz_a_frame_has_one_meaning_and_is_read_to_its_end_and_no_further() {
        let mut rng = Rng::with_seed(2);
        let mut frames = Vec::from_iter((0..30).map(|_| request_frame(&mut rng).1));
        let ssh = Loan::Ssh {
            args: vec!["host".into()],
            protocol: "version=2".into(),
        };
        let sign = Loan::Sign {
            format: "ssh".into(),
            key: "key".into(),
            object: "object".into(),
        };
        let loans = [ssh, sign, Loan::Pass].map(GateRequest::Borrow);
        frames.extend(loans.iter().map(frame_of));
        frames.push(frame_of(&GateRequest::Found("push".into())));
        frames.extend(
            [Reply::LookUp(vec!["config".into()]), Reply::Run]
                .iter()
                .map(frame_of),
        );
        let lengths = [0, 1, 4, 0xffff, u32::MAX].map(u32::to_le_bytes);
        Fuzzer::new(frames, lengths).bytes(10_000, |input| {
            // Most changes spoil the frame's length, and would never get as far as its fields.
            let mut mended = input.to_vec();
            if let Some(([_, length @ ..], body)) = mended.split_first_chunk_mut::<5>() {
                *length = (body.len() as u32).to_le_bytes();
            }
            let [_, is_accepted] = [input, &mended].map(|frame| {
                if let Ok(reply) = Reply::receive(frame) {
                    assert_eq!(Reply::receive(&frame_of(&reply)[..]).unwrap(), reply);
                }
                let mut rest = frame;
                GateRequest::receive(&mut rest).is_ok_and(|request| {
                    assert_eq!(
                        GateRequest::receive(&frame_of(&request)[..]).unwrap(),
                        request
                    );
                    let length = u32::from_le_bytes(*frame[1..].first_chunk().unwrap());
                    assert_eq!(rest, &frame[5 + length as usize..]);
                    // A byte that belongs to no field is refused.
                    let read = &frame[5..frame.len() - rest.len()];
                    let padded = [&[VERSION][..], &(length + 1).to_le_bytes(), read, &[0]].concat();
                    assert!(GateRequest::receive(&padded[..]).is_err());
                    true
                })
            });
            is_accepted
        });
    }

    #[test]
    fn an_oversized_request_is_refused_by_its_sender_with_the_cause() {
        let send = |length| GateRequest::Found("x".repeat(length)).send(&mut io::sink());
        assert!(send(LONGEST_FRAME - 5).is_ok());
        assert!(
            send(LONGEST_FRAME - 4)
                .unwrap_err()
                .to_string()
                .contains("8 MiB")
        );
    }

    #[test]
    fn an_oversized_frame_is_refused_before_its_body_is_read() {
        let error = GateRequest::receive(&mut &[VERSION, 0xff, 0xff, 0xff, 0xff][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }
}
