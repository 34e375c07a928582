//! The configuration, the store, and who else can reach them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use zapbox_base::{Context, Shown};
use zapbox_config::{Config, File, current_project, misnamed_files};
use zapbox_store::{Inspected, Store};

use super::Check;
use crate::idle_rules;
use crate::out::shown;

/// The store is there, but cannot be asked anything.
pub struct Unread;

/// Returns the user's configuration, unless it is broken.
pub fn configuration(context: &Context, checks: &mut Vec<Check>) -> Option<Config> {
    let file = context.folders.config_file();
    let config = Config::load(context);
    checks.push(match &config {
        Ok(_) if file.exists() => Check::ok("config", File::user(context)),
        Ok(_) => Check::ok("config", "there is no file, so the defaults hold"),
        Err(error) => Check::problem("config", error, "zapbox config edit"),
    });
    const NAME: &str = "config.permissions";
    let loose = looseness(NAME, &file, 0o077, "chmod 600");
    // Whoever can write the folder can replace the file, or add a profile.
    let loose = loose.or_else(|| looseness(NAME, &context.folders.config, 0o022, "chmod 700"));
    checks.push(loose.unwrap_or_else(|| Check::ok(NAME, "yours alone")));
    checks.extend(project_file(context));
    checks.extend(bundles(context));
    checks.extend(unread_files(context));
    checks.extend(config.as_ref().ok().and_then(|_| rules(context)));
    config.ok()
}

/// Files that look like a configuration, and have a name or a place that zapbox does not read.
fn unread_files(context: &Context) -> Option<Check> {
    const PROJECT_FILE: &str = ".zapbox.toml";
    let (folders, users) = (&context.folders, context.folders.config_file());
    let mut found = vec![(
        misnamed_files(&folders.config, "config.toml"),
        users.clone(),
    )];
    let any_in = |folder: &Path| {
        let exact = Some(folder.join(PROJECT_FILE)).filter(|it| it.exists());
        Vec::from_iter(
            misnamed_files(folder, PROJECT_FILE)
                .into_iter()
                .chain(exact),
        )
    };
    found.push((any_in(&folders.home), users));
    if let (Ok(project), Ok(here)) = (current_project(context), context.current_dir()) {
        let below = (here.ancestors()).take_while(|it| it.starts_with(&project) && *it != project);
        let files = below
            .flat_map(any_in)
            .chain(misnamed_files(&project, PROJECT_FILE));
        found.push((files.collect(), project.join(PROJECT_FILE)));
    }
    let lines = found.iter().flat_map(|(files, read)| {
        let line = move |file| format!("{} is not read; zapbox reads {}", shown(file), shown(read));
        files.iter().map(line)
    });
    notes("config.unread", lines.collect())
}

fn rules(context: &Context) -> Option<Check> {
    let mut config = Config::load(context).ok()?;
    if let Ok(project) = current_project(context) {
        config = config.with_project(context, &project).ok()?;
    }
    notes("config.rules", idle_rules::among(&config.rules, context))
}

fn notes(name: &str, lines: Vec<String>) -> Option<Check> {
    (!lines.is_empty()).then(|| Check::note(name, lines.join("\n"), None))
}

/// Says something only if the project around the current folder has a file that does not hold.
fn project_file(context: &Context) -> Option<Check> {
    const NAME: &str = "config.project";
    let project = current_project(context).ok()?;
    match Config::load(context).ok()?.with_project(context, &project) {
        Ok(config) if config.notices.is_empty() => None,
        Ok(config) => Some(Check::note(NAME, config.notices.join("\n"), None)),
        Err(error) => Some(Check::problem(NAME, error, "zapbox config edit --project")),
    }
}

/// Says something only if a bundle is damaged, or its last update failed.
fn bundles(context: &Context) -> Option<Check> {
    match Config::default().with_bundles(context) {
        Ok(config) if config.notices.is_empty() => None,
        Ok(config) => Some(Check::note("bundles", config.notices.join("\n"), None)),
        Err(error) => Some(Check::problem("bundles", error, "zapbox bundle list")),
    }
}

pub fn store(context: &Context, checks: &mut Vec<Check>) -> Result<Option<Store>, Unread> {
    const NAME: &str = "store";
    let state = &context.folders.state;
    let (check, store) = match Store::inspect(state) {
        Ok(Inspected::Absent) => (Check::ok(NAME, "the first session will make it"), Ok(None)),
        Ok(Inspected::Current(store)) => {
            let detail = format!("{} is whole", shown(state));
            (Check::ok(NAME, detail), Ok(Some(store)))
        }
        Ok(Inspected::Older(format)) => {
            let detail = format!("it has format {format}, and its next use upgrades it");
            let note = Check::note(NAME, detail, Some("zapbox sessions"));
            (note, Err(Unread))
        }
        Err(error) => {
            let database = quoted(&state.join("zapbox.db"));
            let fix = format!("mv {database}* \"$(mktemp -d ~/zapbox-store.XXXXXX)\"");
            let fix = match error {
                zapbox_store::Error::File { .. } => command("chmod -R u+rwX", state),
                zapbox_store::Error::Newer { .. } => format!("{fix}  # or upgrade zapbox"),
                _ => format!("{fix}  # starts afresh, with no ledger and no chat link"),
            };
            (Check::problem(NAME, error, &fix), Err(Unread))
        }
    };
    checks.push(check);
    checks.extend(looseness("store.permissions", state, 0o077, "chmod 700"));
    store
}

pub fn journals(context: &Context) -> Check {
    let journals = zapbox_undo::Journals(context.folders.journals());
    let is_damaged = |id: &String| match journals.read(id) {
        Ok(journal) => journal.is_some_and(|it| it.is_damaged()),
        Err(_) => true,
    };
    let damaged = Vec::from_iter(journals.ids().into_iter().filter(is_damaged));
    let Some(first) = damaged.first() else {
        return Check::ok("journals", "each is whole");
    };
    let remove = command("rm -r", &journals.0.join(first));
    let (all, first) = (shown(damaged.join(", ")), shown(first));
    let detail = format!("damaged, so an undo would leave something out: {all}");
    let fix = format!("zapbox diff --stat {first}  # what is left; to give it up: {remove}");
    Check::problem("journals", detail, &fix)
}

/// A problem if `path` exists and has any of the `forbidden` bits.
fn looseness(name: &str, path: &Path, forbidden: u32, chmod: &str) -> Option<Check> {
    let mode = fs::metadata(path).ok()?.mode() & 0o777;
    (mode & forbidden != 0).then(|| {
        let shown = shown(path);
        let detail = format!("{shown} has mode {mode:o}, which opens it to other users");
        Check::problem(name, detail, &command(chmod, path))
    })
}

/// A line to paste into a shell.
pub fn command(start: &str, path: &Path) -> String {
    format!("{start} {}", quoted(path))
}

fn quoted(path: &Path) -> Shown {
    Shown::command(&[path.into()])
}
