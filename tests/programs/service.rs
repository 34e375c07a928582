//! The service's files, as the real parsers read them.

use std::fs;

use serde_json::{Value, json};
use zapbox_test_support::Scratch;

const NAMES: [&str; 2] = ["plain", r#"a b%h$HOME${x}"q'\n;<&]]>--é=#\"#];

/// The file that a zapbox prints when it and its data lie in a folder of this name.
fn printed(scratch: &Scratch, name: &str, platform: &str) -> (String, String) {
    let folder = scratch.mkdir(scratch.root().join(name));
    let zapbox = folder.join("zapbox");
    fs::hard_link(scratch.binary(), &zapbox).unwrap();
    let outcome = (scratch.bare([&zapbox]))
        .args(["service", "install", "--print", "--platform", platform])
        .env("XDG_DATA_HOME", &folder)
        .run();
    let text = outcome.succeeds().stdout.clone();
    (text, folder.to_str().unwrap().to_owned())
}

#[test]
fn systemd_accepts_the_unit_and_reads_its_paths_as_text() {
    let scratch = Scratch::new();
    let verify = |text: &str| {
        let unit = scratch.write(scratch.outside().join("zapbox.service"), text);
        (scratch
            .bare(["systemd-analyze", "verify", "--user"])
            .arg(unit))
        .env("XDG_RUNTIME_DIR", scratch.temp())
    };
    for name in NAMES {
        let (text, folder) = printed(&scratch, name, "linux");
        assert_eq!(verify(&text).run().succeeds().stderr, "");
        let dump = verify(&text).env("SYSTEMD_LOG_LEVEL", "debug").run().stdout;
        let variable = format!("Environment: XDG_DATA_HOME={folder}\n");
        assert!(dump.contains(&variable), "{dump}");
        verify(&text.replace("ExecStart=/", "ExecStart=/absent/"))
            .run()
            .fails();
    }
}

#[test]
fn the_launchd_agent_is_a_property_list_with_its_paths_as_text() {
    let scratch = Scratch::new();
    let to_json =
        "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
    for name in NAMES {
        let (text, folder) = printed(&scratch, name, "macos");
        let parsed = scratch.bare(["python3", "-c", to_json]).stdin(text).run();
        let agent: Value = serde_json::from_str(&parsed.succeeds().stdout).unwrap();
        let argv = json!([format!("{folder}/zapbox"), "serve"]);
        assert_eq!(agent["ProgramArguments"], argv);
        assert_eq!(agent["EnvironmentVariables"]["XDG_DATA_HOME"], folder);
        assert_eq!(agent["AbandonProcessGroup"], true);
    }
}
