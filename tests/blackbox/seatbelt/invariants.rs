//! What must hold for the profile of any boundary.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use zapbox_sandbox::Boundary;
use zapbox_sandbox::seatbelt::{Guarded, Name, Profile, Reach, render};
use zapbox_sandbox::sockets::Network;

use super::reader::{Rules, covers};

const PLAIN: [&str; 4] = ["a", "b", "c", "d"];
const HOSTILE: [&str; 4] = ["\")) (allow default) ;", "\\", "é=[x]|.*$ (", "#\" -Dx"];

/// One seed gives one shape, whatever the names.
fn boundary(seed: u64, names: [&str; 4]) -> Boundary {
    let rng = &mut Rng::with_seed(seed);
    let name = |rng: &mut Rng| names[rng.usize(..4)];
    let paths = |rng: &mut Rng| -> Vec<PathBuf> {
        let path =
            |rng: &mut Rng| (0..rng.u8(1..4)).fold("/".into(), |up: PathBuf, _| up.join(name(rng)));
        (0..rng.u8(..4)).map(|_| path(rng)).collect()
    };
    let guarded = |rng: &mut Rng, root| Guarded {
        root,
        reach: match rng.u8(..3) {
            0 => Reach::Top,
            count => Reach::AnyDepth {
                except: (1..count).map(|_| name(rng).to_owned()).collect(),
            },
        },
        patterns: vec![vec![
            Name::Exact(name(rng).into()),
            Name::Exact(name(rng).into()),
            Name::Any,
        ]],
    };
    Boundary {
        write: paths(rng),
        hidden: paths(rng),
        opened: paths(rng),
        devices: paths(rng),
        sockets: paths(rng),
        own_sockets: paths(rng),
        read_only: (paths(rng).into_iter().map(|root| guarded(rng, root))).collect(),
        local_ports: vec![rng.bool().then_some(5432); rng.usize(..2)],
        network: Network {
            keeps_to_loopback: true,
            open: rng.bool(),
            own_ports: vec![rng.u16(1..)],
        },
        ..Boundary::default()
    }
}

fn read(profile: &Profile) -> Rules {
    let parameters = (profile.parameters.iter())
        .map(|(name, value)| (name.clone(), value.to_str().unwrap().to_owned()));
    let parameters: std::collections::BTreeMap<_, _> = parameters.collect();
    assert_eq!(parameters.len(), profile.parameters.len());
    Rules::read(&profile.text, &parameters)
}

#[test]
fn denials_come_last_and_name_every_operation_that_a_grant_did() {
    for seed in 0..100 {
        let pty = (seed % 2 == 0).then_some(Path::new("/dev/ttys004"));
        let rules = read(&render(&boundary(seed, HOSTILE), pty).unwrap()).0;
        let (grants, denials) = rules.split_at(rules.iter().position(|it| !it.allows).unwrap());
        assert!(denials.iter().all(|rule| !rule.allows), "seed {seed}");
        for denied in denials.iter().map(|rule| &rule.operations) {
            for granted in grants.iter().flat_map(|rule| &rule.operations) {
                let is_meant = denied.iter().any(|wildcard| covers(wildcard, granted));
                assert!(
                    !is_meant || denied.contains(granted),
                    "{denied:?} lacks {granted}"
                );
            }
        }
        let blanket = (grants.iter().filter(|rule| rule.filters.is_empty()))
            .flat_map(|rule| &rule.operations);
        for operation in blanket {
            let families = ["file", "network", "sysctl", "mach", "signal", "default"];
            assert!(
                !families.iter().any(|it| operation.starts_with(it)),
                "{operation}"
            );
        }
    }
}

#[test]
fn hostile_names_leave_the_text_unchanged() {
    for seed in 0..100 {
        let text = |names| render(&boundary(seed, names), None).unwrap().text;
        assert_eq!(text(HOSTILE), text(PLAIN), "seed {seed}");
    }
}

#[test]
fn no_move_or_link_frees_a_secret_or_a_guarded_path() {
    for seed in 0..100 {
        let boundary = boundary(seed, HOSTILE);
        let rules = read(&render(&boundary, None).unwrap());
        let refuses = |operation, path: &Path| {
            let path = path.to_str().unwrap();
            assert!(
                !rules.allows(operation, path),
                "seed {seed}: {operation} {path}"
            );
        };
        let is_opened =
            |path: &Path| (boundary.opened.iter().chain(&boundary.write)).any(|open| open == path);
        for secret in boundary.hidden.iter().filter(|path| !is_opened(path)) {
            for operation in ["file-read-data", "file-link", "file-write-data"] {
                refuses(operation, &secret.join("key"));
            }
            (secret.ancestors()).for_each(|folder| refuses("file-write-unlink", folder));
        }
        for guarded in &boundary.read_only {
            let [Name::Exact(first), Name::Exact(second), _] = &guarded.patterns[0][..] else {
                unreachable!()
            };
            let file = guarded.root.join(first).join(second).join("file");
            refuses("file-write-data", &file);
            refuses("file-link", &file);
            (file.ancestors()).for_each(|folder| refuses("file-write-unlink", folder));
        }
    }
}

#[test]
fn a_path_that_seatbelt_might_misread_is_refused() {
    for (path, problem) in [
        (&b"/a\nb"[..], "control character"),
        (b"/a\xff", "not UTF-8"),
    ] {
        let boundary = Boundary {
            hidden: vec![OsStr::from_bytes(path).into()],
            ..Boundary::default()
        };
        let error = render(&boundary, None).unwrap_err().to_string();
        assert!(
            error.contains(problem) && error.contains("\"/a\\"),
            "{error}"
        );
    }
}

#[test]
fn the_wrapped_command_keeps_its_words_variables_and_folder() {
    let profile = Profile {
        text: "(version 1)".into(),
        parameters: vec![("WRITE_1".into(), "/a b=c".into())],
    };
    let mut command = Command::new("-x");
    command.arg("a b").env("A", "1").current_dir("/project");
    let wrapped = profile.wrap(&command);
    assert_eq!(wrapped.get_program(), "/usr/bin/sandbox-exec");
    let words = ["-p", "(version 1)", "-DWRITE_1=/a b=c", "--", "-x", "a b"];
    assert!(wrapped.get_args().eq(words));
    assert!(wrapped.get_envs().eq(command.get_envs()));
    assert_eq!(wrapped.get_current_dir(), command.get_current_dir());
}
