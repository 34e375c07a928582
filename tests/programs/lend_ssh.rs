//! The owner's keys, lent to git: a real sshd on loopback, and real ssh, ssh-keygen and gpg.

use std::net::{SocketAddr, TcpStream};

use zapbox_test_support::{Answer, Cmd, Running, Scratch};

use crate::agents::offline::Offline;

const PUSH: &str = "floor:git-push";
const COMMIT: &str = "floor:git-commit";
const CREDENTIALS: &str = "floor:credentials";

fn set_up(scratch: &Scratch, script: &str) {
    scratch
        .bare_sh(&format!("set -e\n{script}"))
        .run()
        .succeeds();
}

/// Serves `$OUTSIDE/app.git` as the project's origin, under the alias `Forge`, to `~/.ssh/key`.
fn serve(scratch: &Scratch) -> (Running<'_>, Offline) {
    // In a network of its own, no other test can take the port before sshd does.
    let network = Offline::enter();
    let address = SocketAddr::from(([127, 0, 0, 1], 2222));
    let (port, outside) = (address.port(), scratch.outside());
    let outside = outside.display();
    set_up(
        scratch,
        r#"ssh-keygen -q -t ed25519 -N '' -f "$OUTSIDE/host"
        ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo "forge $(cat "$OUTSIDE/host.pub")" > ~/.ssh/known_hosts
        git init -q --bare "$OUTSIDE/app.git"
        git commit -q --allow-empty -m first
        git remote add origin "Forge:$OUTSIDE/app.git"
        # ssh finds its folder through the password file, not through HOME.
        git config --global core.sshCommand "ssh -F $HOME/.ssh/config""#,
    );
    let ssh = scratch.home().join(".ssh");
    let folder = ssh.display();
    scratch.write(
        ssh.join("config"),
        format!(
            "Host Forge\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias forge\n\
             UserKnownHostsFile {folder}/known_hosts\nIdentityFile {folder}/key\n\
             PermitLocalCommand yes\nLocalCommand touch {outside}/local-command\n"
        ),
    );
    scratch.write(
        scratch.outside().join("sshd_config"),
        format!(
            "ListenAddress {address}\nHostKey {outside}/host\nPidFile none\nStrictModes no\n\
             AuthorizedKeysFile {folder}/key.pub\nPasswordAuthentication no\nAcceptEnv GIT_PROTOCOL\n"
        ),
    );
    // The user that tests run as may have no shell, so sshd gets a password file of its own.
    let start = r#"echo "$(id -un):x:$(id -u):$(id -g)::$OUTSIDE:/bin/sh" > "$OUTSIDE/passwd"
        export NSS_WRAPPER_PASSWD="$OUTSIDE/passwd" NSS_WRAPPER_GROUP=/etc/group
        LD_PRELOAD=libnss_wrapper.so exec /usr/sbin/sshd -D -e -f "$OUTSIDE/sshd_config""#;
    let mut sshd = scratch.bare_sh(start).spawn();
    sshd.wait_for("sshd to listen", |_| TcpStream::connect(address).ok());
    (sshd, network)
}

/// Moves `~/.ssh/key` into an agent, and returns it with its socket.
fn agent(scratch: &Scratch) -> (Running<'_>, std::path::PathBuf) {
    let socket = scratch.outside().join("agent");
    let mut agent = scratch.bare(["ssh-agent", "-D", "-a"]).arg(&socket).spawn();
    agent.wait_for_text("Agent pid");
    set_up(
        scratch,
        r#"SSH_AUTH_SOCK="$OUTSIDE/agent" ssh-add -q ~/.ssh/key; rm ~/.ssh/key"#,
    );
    (agent, socket)
}

#[test]
fn git_pushes_and_clones_with_a_key_that_it_cannot_read() {
    let scratch = Scratch::new();
    let _sshd = serve(&scratch);
    set_up(
        &scratch,
        "head -c 5000000 /dev/urandom > big; git add big; git commit -qm big",
    );
    let remote = scratch.outside().join("app.git");
    let push = scratch.sh("git push -u origin main && ! cat ~/.ssh/key && env");
    push.answering(Answer::Approve)
        .succeeds()
        .asks(&[PUSH])
        .never_says("PRIVATE KEY");
    assert_eq!(scratch.commits_in(&remote), 2);

    let clone = scratch.sh(r#"git clone "Forge:$OUTSIDE/app.git" copy && cmp big copy/big"#);
    clone
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    scratch
        .sh("git pull")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    assert!(!scratch.outside().join("local-command").exists());

    let plain = r#"ssh -F ~/.ssh/config Forge "touch $OUTSIDE/ran""#;
    scratch.sh(plain).answering(Answer::Approve).fails();
    assert!(!scratch.outside().join("ran").exists());
    scratch.bare_sh(plain).run().succeeds();
    assert!(scratch.outside().join("ran").exists());
}

#[test]
fn git_pushes_with_a_key_in_the_owners_agent() {
    let scratch = Scratch::new();
    let _sshd = serve(&scratch);
    let (_agent, socket) = agent(&scratch);
    let push = || scratch.sh("git push origin main");
    push()
        .answering(Answer::Approve)
        .fails()
        .says("Permission denied");
    push()
        .env("SSH_AUTH_SOCK", socket)
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[PUSH]);
    assert_eq!(scratch.commits_in(scratch.outside().join("app.git")), 1);
}

fn signing_with_ssh(scratch: Scratch) -> Scratch {
    set_up(
        &scratch,
        r#"ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo "test@example.invalid $(cat ~/.ssh/key.pub)" > ~/.ssh/signers
        git config --global gpg.format ssh
        git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'
        git config --global user.signingKey '~/.ssh/key'
        git config --global commit.gpgSign true"#,
    );
    scratch
}

fn commit(scratch: &Scratch) -> Cmd<'_> {
    scratch.sh("git commit -q --allow-empty -m signed")
}

/// A commit is one question, a tag is another, and the log can still be read.
fn signs_commits_and_tags(scratch: &Scratch) {
    commit(scratch)
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[COMMIT]);
    scratch.git(["verify-commit", "HEAD"]);
    commit(scratch)
        .options(["--approve", COMMIT])
        .run()
        .succeeds();
    scratch.git(["verify-commit", "HEAD"]);

    let tag = || scratch.sh("git tag -s -m one v1");
    tag().answering(Answer::Deny).fails().asks(&[CREDENTIALS]);
    tag()
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    scratch.git(["verify-tag", "v1"]);
    let unseen = scratch.sh("git commit-tree -S -m unseen HEAD^{tree}");
    unseen.answering(Answer::Deny).fails().asks(&[CREDENTIALS]);

    let log = scratch
        .sh("git log --show-signature")
        .answering(Answer::Deny);
    assert_eq!(
        log.succeeds()
            .asks(&[])
            .stdout
            .matches("    signed")
            .count(),
        2,
        "{log}"
    );
}

#[test]
fn an_ssh_key_signs() {
    signs_commits_and_tags(&signing_with_ssh(Scratch::new()));
}

#[test]
fn a_gpg_key_signs() {
    let scratch = Scratch::new();
    scratch.bare_sh("mkdir -m 700 ~/.gnupg").run().succeeds();
    // The agent lives as long as its command, and so ends with the test.
    let mut agent = scratch
        .bare_sh("exec gpg-agent --daemon sh -c 'echo ready; exec sleep 600'")
        .spawn();
    agent.wait_for_text("ready");
    set_up(
        &scratch,
        "gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.invalid>' ed25519
        git config --global gpg.program /usr/bin/gpg
        git config --global commit.gpgSign true",
    );
    signs_commits_and_tags(&scratch);
    set_up(&scratch, "gpgconf --kill gpg-agent");
}

#[test]
fn a_key_in_the_agent_signs_and_a_failure_tells_nothing_of_it() {
    let scratch = signing_with_ssh(Scratch::new());
    set_up(
        &scratch,
        r#"git config --global user.signingKey "key::$(cat ~/.ssh/key.pub)""#,
    );
    let (_agent, socket) = agent(&scratch);
    commit(&scratch)
        .answering(Answer::Approve)
        .fails()
        .says("unlock the key");
    let signed = commit(&scratch).env("SSH_AUTH_SOCK", socket);
    signed.answering(Answer::Approve).succeeds().asks(&[COMMIT]);
    scratch.git(["verify-commit", "HEAD"]);
}

#[test]
fn the_owners_key_signs_nothing_but_gits_objects() {
    let scratch = signing_with_ssh(Scratch::new());
    let sign = "echo I owe you > note; ssh-keygen -Y sign -n git -f ~/.ssh/key note";
    scratch
        .sh(sign)
        .answering(Answer::Approve)
        .fails()
        .asks(&[])
        .says("signs only");
    assert!(!scratch.exists("note.sig"));
    scratch.bare_sh(sign).run().succeeds();
    assert!(scratch.exists("note.sig"));
}

#[test]
fn a_scratch_repository_signs_with_its_own_key_and_asks_nothing() {
    let scratch = signing_with_ssh(Scratch::new());
    let script = r#"set -e; cd "$TMPDIR"; git init -q repo; cd repo
        ssh-keygen -q -t ed25519 -N '' -f ../key
        echo "test@example.invalid $(cat ../key.pub)" > ../signers
        git -c user.signingKey="$TMPDIR/key" commit -q --allow-empty -m ssh
        git -c gpg.ssh.allowedSignersFile="$TMPDIR/signers" verify-commit HEAD
        export GNUPGHOME="$TMPDIR/gpg"; mkdir -m 700 "$GNUPGHOME"
        gpg -q --batch --passphrase '' --quick-generate-key own@example.invalid ed25519
        git -c gpg.format=openpgp commit -q -Sown@example.invalid --allow-empty -m gpg
        git verify-commit HEAD"#;
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
}

#[test]
fn shim_only_sessions_borrow_keys_too() {
    let scratch = Scratch::shim_only();
    let _sshd = serve(&scratch);
    let push = scratch.sh("git push origin main && ! cat ~/.ssh/key");
    for (answer, commits) in [(Answer::Deny, 0), (Answer::Approve, 1)] {
        push.clone()
            .answering(answer)
            .asks(&[PUSH])
            .never_says("PRIVATE KEY");
        assert_eq!(
            scratch.commits_in(scratch.outside().join("app.git")),
            commits
        );
    }
    signs_commits_and_tags(&signing_with_ssh(Scratch::shim_only()));
}
