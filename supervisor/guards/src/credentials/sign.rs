//! Signatures: the owner's own program signs with the owner's own key, outside the boundary.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use zapbox_base::paths::resolve;
use zapbox_gate::Covers;
use zapbox_policy::RuleId;
use zapbox_sandbox::Process;
use zapbox_shim::wire::{LoanOutput, Reply};

use super::owner::GitSettings;
use super::sign_object::Object;
use super::{CredentialGuard, folder_of};
use crate::shim_client::ShimClient;

/// The line of gpg's by which git knows that it signed.
const SIGNED: &[u8] = b"\n[GNUPG:] SIG_CREATED \n";

/// The key that the owner's own git settings name.
enum Key {
    Gpg(String),
    SshFile(PathBuf),
    /// A public key, whose other half an agent holds.
    SshLiteral(String),
}

impl CredentialGuard {
    pub(super) fn lend_signature(
        &self,
        format: &str,
        key: &str,
        object: &[u8],
        caller: Process,
        shim: &ShimClient,
    ) -> io::Result<()> {
        let cwd = folder_of(caller);
        let settings = self.owners_git_settings(&cwd)?;
        let Some(key) = self.owners_key(&settings, format).filter(|own| own.is(key)) else {
            shim.send(Reply::Run)?;
            return shim.send(LoanOutput::NotOwners);
        };
        let Some(described) = Object::parse(object) else {
            return self.refuse_loan("the owner's key signs only git's commits and tags", shim);
        };
        let claim = || (self.gate.grants()).claim(caller.lineage(), &Covers::Signature);
        let is_approved = described.is_commit && claim() == Some(Ok(()));
        let kind = if described.is_commit { "commit" } else { "tag" };
        let what = format!("the owner's key to sign a {kind}");
        let ruling =
            (!is_approved).then(|| self.gate.policy().effect(RuleId::CREDENTIALS, &what, &cwd));
        let action = format!("sign the {kind}: {}", described.title);
        if (self.permit(ruling, action.as_ref(), &action, &cwd, shim)).is_err() {
            return shim.send(Reply::Refuse);
        }
        let signature = match self.sign(&settings, &key, object) {
            Ok(signature) => signature,
            Err(cause) => return self.refuse_loan(&format!("cannot sign: {cause}"), shim),
        };
        shim.send(Reply::Run)?;
        shim.send(LoanOutput::Output(signature))?;
        if let Key::Gpg(_) = key {
            shim.send(LoanOutput::Errors(SIGNED.to_vec()))?;
        }
        shim.send(LoanOutput::Exit(0))
    }

    fn owners_key(&self, settings: &GitSettings, format: &str) -> Option<Key> {
        let named = settings.get("user.signingkey");
        if format != settings.get("gpg.format").unwrap_or("openpgp") {
            return None;
        }
        if format == "openpgp" {
            let identity = || {
                let (name, email) = (settings.get("user.name")?, settings.get("user.email")?);
                Some(format!("{name} <{email}>"))
            };
            return named.map(str::to_owned).or_else(identity).map(Key::Gpg);
        }
        let named = named.filter(|_| format == "ssh")?;
        let literal = named.strip_prefix("key::");
        match literal.or(named.starts_with("ssh-").then_some(named)) {
            Some(public) => Some(Key::SshLiteral(public.to_owned())),
            None => Some(self.at_home(named))
                .filter(|file| self.is_owners(file))
                .map(Key::SshFile),
        }
    }

    /// Calls the program as git does. Its files lie where the session cannot reach them.
    fn sign(&self, settings: &GitSettings, key: &Key, object: &[u8]) -> io::Result<Vec<u8>> {
        let program = match key {
            Key::Gpg(_) => (settings.get("gpg.openpgp.program"))
                .or(settings.get("gpg.program"))
                .unwrap_or("gpg"),
            _ => settings.get("gpg.ssh.program").unwrap_or("ssh-keygen"),
        };
        let mut signer = self.owners_program(self.at_home(program).as_os_str())?;
        let folder = tempfile::tempdir_in(&self.state)?;
        let file = folder.path().join("object");
        fs::write(&file, object)?;
        let for_git = ["-Y", "sign", "-n", "git", "-f"];
        match key {
            Key::Gpg(name) => {
                signer.args(["--status-fd=2", "-bsau", name]);
                return run(signer.stdin(fs::File::open(file)?));
            }
            Key::SshFile(key) => signer.args(for_git).arg(key),
            Key::SshLiteral(public) => {
                let key = folder.path().join("key");
                fs::write(&key, public)?;
                signer.args(for_git).arg(key).arg("-U")
            }
        };
        run(signer.arg(&file).stdin(Stdio::null()))?;
        fs::read(file.with_extension("sig"))
    }
}

impl Key {
    fn is(&self, asked: &str) -> bool {
        match self {
            Key::Gpg(name) | Key::SshLiteral(name) => asked == name.as_str(),
            // In the session `~/.ssh` is a link to the owner's.
            Key::SshFile(file) => resolve(asked.as_ref()) == resolve(file),
        }
    }
}

/// What the program says about a key stays outside the session.
fn run(signer: &mut Command) -> io::Result<Vec<u8>> {
    let output = signer.stderr(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "the owner's signing program failed ({}). It has no terminal, so the owner must \
             unlock the key in its agent first",
            output.status
        )));
    }
    Ok(output.stdout)
}
