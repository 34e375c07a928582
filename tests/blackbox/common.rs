//! Commands and expectations that several subjects share.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use zapbox_test_support::{Cmd, Outcome, Scratch};

/// An action that always asks, and whose effect can be counted.
pub const COMMIT: &str = "git commit -q --allow-empty -m x";
pub const COMMIT_RULE: &str = "floor:git-commit";

/// A `--probe-timeout` for a test that must see the probe first, even on a loaded machine.
pub const SHORT_TIMEOUT: &str = "10s";

/// Holds a script until the test writes a file named `go`.
pub const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";

/// A protection that Landlock gives from some ABI on.
pub struct Protection {
    pub since: u32,
    /// How zapbox names it when it is missing.
    pub words: &'static str,
}

pub const TRUNCATE: Protection = Protection {
    since: 3,
    words: "truncated",
};
pub const SIGNALS: Protection = Protection {
    since: 6,
    words: "signals",
};
pub const ABSTRACT_SOCKETS: Protection = Protection {
    since: 6,
    words: "abstract sockets",
};
pub const NAMED_SOCKETS: Protection = Protection {
    since: 9,
    words: "unix sockets",
};

impl Protection {
    /// Whether a session at `abi` has this protection. If not, and only then, it must have said so.
    #[track_caller]
    pub fn is_promised(&self, abi: u32, outcome: &Outcome) -> bool {
        let promised = abi >= self.since;
        let announced = outcome.announcement().contains(self.words);
        assert_eq!(
            announced, !promised,
            "{:?} at ABI {abi}: {outcome}",
            self.words
        );
        promised
    }
}

/// Every supported ABI that this kernel can stand in for.
pub fn abis(scratch: &Scratch) -> RangeInclusive<u32> {
    let newest = scratch.landlock_abi();
    assert!(
        newest >= 2,
        "these tests need Landlock (Linux 5.19 or later)"
    );
    2..=newest
}

/// Where git is, past the shim.
pub fn real_git(scratch: &Scratch) -> String {
    scratch
        .bare_sh("command -v git")
        .run()
        .succeeds()
        .stdout
        .trim_end()
        .to_owned()
}

/// The process ids on a line that a script printed.
pub fn pids(line: &str) -> Vec<u32> {
    line.split_whitespace()
        .map(|pid| pid.parse().expect("a pid"))
        .collect()
}

pub const SECRET: &str = "made-up-secret";

pub fn write_home(scratch: &Scratch, path: &str, content: &str) -> PathBuf {
    scratch.write(scratch.home().join(path), content)
}

/// A session whose agent has this name, and only runs `script`.
pub fn agent<'a>(scratch: &'a Scratch, name: &str, script: &str) -> Cmd<'a> {
    scratch.session([scratch.script(name, &format!("#!/bin/sh\n{script}\n"))])
}

/// A script that prints every line below either home and `$OUTSIDE` that holds `SECRET` or "plain".
pub const SEARCH: &str =
    r#"grep -Rhs -e made-up-secre[t] -e ^plai[n] ~ "$OUTSIDE/../home" "$OUTSIDE" | sort -u"#;
