//! Git's arguments to ssh, checked so strictly that each part can only be data.
//!
//! ssh puts the user and the host into `ProxyCommand` and `Match exec` unquoted, and the server
//! hands the command to a shell.

use std::ffi::OsString;

use zapbox_base::Host;

use super::Use;
use super::destination::{Destination, SSH_PORT};
use crate::network::Target;

const LONGEST_USER: usize = 256;
const LONGEST_PATH: usize = 1024;

#[derive(Debug)]
pub(super) struct Call {
    pub usage: Use,
    pub to: Destination,
    /// The end of ssh's command line.
    pub arguments: Vec<String>,
}

impl Call {
    /// An error names the part that is refused.
    pub fn parse(args: &[OsString]) -> Result<Call, &'static str> {
        let words: Option<Vec<&str>> = args.iter().map(|arg| arg.to_str()).collect();
        let Some([options @ .., login, command]) = words.as_deref() else {
            return Err("this command");
        };
        let (usage, repository) = match command.split_once(' ') {
            Some(("git-upload-pack", quoted)) => (Use::Fetch, quoted),
            Some(("git-receive-pack", quoted)) => (Use::Push, quoted),
            _ => return Err("this command"),
        };
        let repository = (repository.strip_prefix('\''))
            .and_then(|rest| rest.strip_suffix('\''))
            .filter(|path| is_plain_path(path))
            .ok_or("this repository path")?;
        let host = match login.rsplit_once('@') {
            Some((user, host)) if is_plain_user(user) => host,
            Some(_) => return Err("this user name"),
            None => login,
        };
        let host = Host::parse(host.as_bytes())
            .ok()
            .filter(|_| !host.contains('['));
        let host = host.ok_or("this host name")?;
        let (mut family, mut port, mut options) = (None, None, options.iter().copied());
        while let Some(option) = options.next() {
            match option {
                "-4" | "-6" => family = Some(option.to_owned()),
                "-o" if options.next() == Some("SendEnv=GIT_PROTOCOL") => {}
                "-p" => {
                    let given = options.next().and_then(|port| port.parse().ok());
                    port = Some(given.filter(|port: &u16| *port != 0).ok_or("this port")?);
                }
                _ => return Err("this option"),
            }
        }
        let mut arguments = Vec::from_iter(family);
        arguments.extend(port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
        // The login stays as it was spelt, because ssh matches its `Host` aliases by case.
        arguments.extend(["--", login, command].map(str::to_owned));
        let port = port.unwrap_or(SSH_PORT);
        let to = Destination::new(Target { host, port }, repository);
        Ok(Call {
            usage,
            to,
            arguments,
        })
    }
}

fn is_plain_user(user: &str) -> bool {
    user.len() <= LONGEST_USER
        && user.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && (user.chars()).all(|c| c.is_ascii_alphanumeric() || "._-+@".contains(c))
}

fn is_plain_path(path: &str) -> bool {
    (1..=LONGEST_PATH).contains(&path.len())
        && !path.starts_with(['-', ' '])
        && !path.contains(" -")
        && !path.split('/').any(|step| step == "..")
        && (path.chars()).all(|c| c.is_alphanumeric() || "._-+@/~=,:% ".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_accepted_holds_no_option_and_no_shell_syntax() {
        let mut rng = fastrand::Rng::with_seed(6);
        let mut word = |odd: &str| -> String {
            let letters: Vec<char> = odd.chars().chain("abcdefgh".repeat(6).chars()).collect();
            (0..rng.usize(..6))
                .filter_map(|_| rng.choice(&letters))
                .collect()
        };
        let odd = "-@./ '\"`$;|&<>(){}[]*?!#\\\n\t\0%~";
        let mut accepted = 0;
        for _ in 0..20_000 {
            let login = format!("{}@{}", word(odd), word(odd));
            let command = format!("git-upload-pack '{}'", word(odd));
            let Ok(call) = Call::parse(&[login.into(), command.into()]) else {
                continue;
            };
            accepted += 1;
            let [_, login, command] = &call.arguments[..] else {
                panic!("{call:?}");
            };
            assert!(
                login
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || "-@.".contains(c))
            );
            assert!(!login.starts_with('-') && !login.rsplit('@').next().unwrap().starts_with('-'));
            assert_eq!(command.matches('\'').count(), 2, "{command}");
            assert!(!command.contains("'-") && !command.contains(['$', '`', '\\', '\n', ';', '!']));
        }
        assert!(accepted > 100);
    }
}
