//! Bundles, signed by the real minisign.

mod download;
mod rules;
mod updates;

use std::path::PathBuf;

use serde_json::Value;
use zapbox_test_support::{Cmd, Outcome, PATH, Scratch};

const RULES: &str = r#"
[[rule]]
id = "floor:release"
reason = "A release reaches customers."
matches.runs = ["shipit release", "manage.py release"]
example = "shipit release"

[[rule]]
id = "never:wipe"
tier = "never"
reason = "Nothing is wiped."
matches.commands = ["shipit wipe"]
example = "shipit wipe"

[[rule]]
id = "floor:applied"
reason = "{what} has been applied."
matches = { access = ["write", "remove"], place.glob = "applied/**" }
example = "touch applied/a"

[[rule]]
id = "never:payroll"
tier = "never"
reason = "{what} is private."
matches = { access = ["read"], place.glob = "payroll.csv" }
example = "cat payroll.csv"
"#;
const RELEASE: &str = "floor:bundle:team/release";
const APPLIED: &str = "floor:bundle:team/applied";

fn version(number: u32) -> String {
    format!("version = {number}\n{RULES}")
}

/// A home, with the keys `author` and `stranger` and a published version 2 outside the project.
struct World {
    scratch: Scratch,
}

impl World {
    fn new() -> World {
        World::within(Scratch::new())
    }

    fn within(scratch: Scratch) -> World {
        let world = World { scratch };
        for name in ["author", "stranger"] {
            let (public, secret) = (format!("{name}.pub"), format!("{name}.key"));
            world.minisign(&["-G", "-W", "-p", &public, "-s", &secret]);
        }
        world.publish(&version(2));
        let shipit = world.scratch.root().join("bin/shipit");
        world
            .scratch
            .script(shipit, "#!/bin/sh\necho \"$1\" >> ran\n");
        world
    }

    fn minisign(&self, args: &[&str]) {
        let minisign = self.scratch.bare(["minisign"]).args(args);
        minisign.cwd(self.scratch.outside()).run().succeeds();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.outside().join(name)
    }

    fn publish(&self, text: &str) {
        self.publish_as("author.key", text);
    }

    fn publish_as(&self, key: &str, text: &str) {
        self.scratch.write(self.file("rules.toml"), text);
        self.minisign(&["-S", "-s", key, "-m", "rules.toml"]);
    }

    fn bundle(&self, args: &[&str]) -> Cmd<'_> {
        let command = self.scratch.zapbox(["bundle"]).args(args);
        command.cwd(self.scratch.outside())
    }

    fn add(&self, flags: &[&str]) -> Outcome {
        let add = self.bundle(&["add", "team", "rules.toml", "--key", "author.pub"]);
        add.args(flags).run()
    }

    fn listed(&self) -> Value {
        serde_json::from_str(&self.bundle(&["list", "--json"]).run().stdout).unwrap()
    }

    fn stored(&self) -> PathBuf {
        self.scratch.home().join(".config/zapbox/bundles/team.json")
    }

    fn check(&self, line: &str) -> Outcome {
        self.scratch.zapbox(["check", line]).run()
    }

    fn sh(&self, script: &str) -> Cmd<'_> {
        let path = format!("{}/bin:{PATH}", self.scratch.root().display());
        self.scratch.sh(script).env("PATH", path)
    }

    /// What `shipit` has been run for since the last call.
    fn take_runs(&self) -> String {
        let ran = self.scratch.path("ran");
        let runs = std::fs::read_to_string(&ran).unwrap_or_default();
        let _ = std::fs::remove_file(ran);
        runs
    }
}
