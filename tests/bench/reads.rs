//! Everyday work that opens many files. Each has a repository of its own, beside the usual project.

use zapbox_test_support::Scratch;

use crate::measure::{Sample, time};
use crate::runner::Runner;

pub struct Work {
    folder: &'static str,
    /// It gets the row's size as `$1`.
    setup: &'static str,
    script: &'static str,
}

pub const MAKE: Work = Work {
    folder: "../make",
    setup: r#"for n in $(seq $1); do
            printf '#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n' >$n.c
            echo "int f$n(char *s) { return puts(s) + strlen(s); }" >>$n.c
        done
        echo 'all: $(patsubst %.c,%.o,$(wildcard *.c))' >Makefile"#,
    script: "make -j2; rm *.o",
};

/// Files of about 10 KB, as sources are.
pub const GREP: Work = Work {
    folder: "../grep",
    setup: "for n in $(seq $(($1 / 40 + 1))); do mkdir $n; seq 70000 | split -l 1750 - $n/; done
        echo needle >1/aa",
    script: "grep -r needle .",
};

pub const SWITCH: Work = Work {
    folder: "../switch",
    setup: "git config gc.auto 0; git config maintenance.auto false
        for branch in one two; do
            git switch --quiet -c $branch
            for n in $(seq $(($1 / 40 + 1))); do
                mkdir -p $n; seq -f \"$branch $n %g\" 20000 | split -l 500 - $n/
            done
            git add .; git commit --quiet -m files
        done",
    script: "git switch --quiet one; git switch --quiet two",
};

/// Packages of 40 files each.
pub const NPM: Work = Work {
    folder: "../npm",
    setup: r#"mkdir package; seq 70000 | split -l 1750 - package/; echo {} >package.json
        for n in $(seq $1); do
            echo "{\"name\": \"p$n\", \"version\": \"1.0.0\"}" >package/package.json
            tar czf p$n.tgz package
        done
        echo node_modules >.gitignore; npm install --offline --no-audit ./*.tgz"#,
    script: "npm ci --offline --no-audit",
};

pub const IMPORT: Work = Work {
    folder: "../import",
    setup: "",
    script: "python3 -c 'import argparse, asyncio, concurrent.futures, decimal, doctest, email.mime.multipart, \
        http.server, json, logging.config, multiprocessing, sqlite3, unittest.mock, urllib.request, xmlrpc.client'",
};

impl Work {
    pub fn prepare(&self, scratch: &Scratch, size: u32) {
        let setup = format!("git init --quiet\n{}", self.setup);
        let shell = scratch.bare(["sh", "-ec", &setup, "sh", &size.to_string()]);
        time(shell.cwd(scratch.mkdir(self.folder)).plain()).expect("make a row's files");
    }

    pub fn take(&self, runner: Runner, scratch: &Scratch) -> Result<Sample, String> {
        let shell = runner.command(scratch, &["sh", "-ec", self.script]);
        time(shell.cwd(self.folder).plain())
    }
}
