//! Follows downloads and credentials through a script's pipes and substitutions.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::arguments::is_among;
use crate::part::{Part, Sign};
use crate::programs::Reading;
use crate::rule;
use crate::shell::{Redirect, Step};

use crate::touch::{Access, Target};
use crate::{Places, wildcard};

/// Programs that talk to another machine, and pass their standard input on to it.
const CONNECTORS: &str =
    "nc ncat netcat socat telnet ssh sftp ftp http https xh mail mailx sendmail";

/// Programs that talk to another machine, and send their standard input only when told to.
const CLIENTS: &str = "curl wget fetch aria2c lynx dig nslookup host";

/// What one step's output may hold.
#[derive(Clone, Default)]
struct Taint {
    download: bool,
    environment: bool,
    credential: Option<Target>,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// The taint of each step so far.
    outputs: Vec<Taint>,
    /// The files that the script has saved the environment in.
    saved_environments: HashSet<PathBuf>,
}

impl Flow {
    /// Takes the next step, and adds to `around` what it sends out or runs.
    pub fn follow(&mut self, step: &Step, command: &Part, around: &mut Part, places: &Places) {
        let is = |test: fn(&Reading) -> bool| command.reading.is_some_and(test);
        let has_socket = around.targets.iter().any(Target::is_socket);
        let connects = has_socket
            || is(|reading| reading.is_one_of(CONNECTORS) || connects_by_subcommand(reading));
        let is_client = is(|reading| reading.is_one_of(CLIENTS));

        let redirected = step.redirects.iter().flat_map(|redirect| match redirect {
            Redirect::Read(word) => word.fed_by.as_slice(),
            Redirect::Write(_) => &[],
        });
        let input = self
            .from(step.fed_by.iter().chain(redirected))
            .and(self.read_from(around, places));
        let words = self.from(step.words.iter().flat_map(|word| &word.fed_by));
        let own = Taint {
            download: connects || is_client,
            environment: is(prints_environment),
            credential: None,
        };
        let output = own
            .and(self.read_from(command, places))
            .and(input.clone())
            .and(words.clone());

        let sent = match () {
            () if has_socket => output.clone(),
            () if connects || (is_client && is(names_its_input)) => words.and(input),
            () if is_client => words,
            () => Taint::default(),
        };
        let mut uploads = command.with(Access::Send);
        if sent.environment || uploads.any(|file| self.is_environment(file)) {
            around.signs.push((Sign::EnvironmentSent, String::new()));
        }
        around.targets.extend(sent.credential.map(|file| Target {
            access: Access::Send,
            ..file
        }));
        if self.from(step.opaque.iter().flatten()).download {
            around.signs.push((Sign::DownloadRun, String::new()));
        }
        if output.environment {
            let written = around
                .with(Access::Write)
                .chain(command.with(Access::Write));
            let files = written.filter(|it| !it.is_vague && !it.is_stream());
            self.saved_environments
                .extend(files.map(|file| file.real.clone()));
        }
        self.outputs.push(output);
    }

    fn from<'a>(&self, steps: impl Iterator<Item = &'a usize>) -> Taint {
        let taints = steps.filter_map(|step| self.outputs.get(*step)).cloned();
        taints.fold(Taint::default(), Taint::and)
    }

    fn read_from(&self, part: &Part, places: &Places) -> Taint {
        let read = || part.with(Access::Read);
        Taint {
            download: false,
            environment: read().any(|file| self.is_environment(file)),
            credential: read().find(|it| rule::is_credential(it, places)).cloned(),
        }
    }

    fn is_environment(&self, target: &Target) -> bool {
        wildcard::fits("/proc/*/environ", &target.named)
            || self.saved_environments.contains(&target.real)
    }
}

impl Taint {
    fn and(self, other: Taint) -> Taint {
        Taint {
            download: self.download || other.download,
            environment: self.environment || other.environment,
            credential: self.credential.or(other.credential),
        }
    }
}

fn prints_environment(reading: &Reading) -> bool {
    let lists = reading.is_one_of("printenv export declare typeset")
        || (reading.is_one_of("set") && reading.arguments.options.is_empty());
    reading.is_one_of("env") || (lists && reading.arguments.operands.is_empty())
}

fn connects_by_subcommand(reading: &Reading) -> bool {
    let first = reading.arguments.operands.first();
    let is = |program, subcommands| {
        reading.is_one_of(program) && first.is_some_and(|word| is_among(word, subcommands))
    };
    is("openssl", "s_client") || is("gh", "api gist issue pr")
}

/// `curl -d @-`, `curl -T -`, `wget --post-file /dev/stdin` and their kind.
fn names_its_input(reading: &Reading) -> bool {
    reading.arguments.options.iter().any(|option| {
        let value = option.value.as_deref().unwrap_or_default();
        let value = value.to_string_lossy();
        let file = value.split(';').next().unwrap_or_default();
        let is_upload = ["upload-file", "post-file", "body-file"].contains(&option.name.as_str());
        let endings = ["@-", "<-", "/dev/stdin", "/fd/0"];
        (is_upload && ["-", "."].contains(&file)) || endings.iter().any(|end| file.ends_with(end))
    })
}
