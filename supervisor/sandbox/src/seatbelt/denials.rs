//! What a session may not do, whatever was granted before.

use std::collections::BTreeSet;
use std::path::Path;

use super::Guarded;
use super::writer::{Writer, each, unless};
use crate::{Boundary, Error};

// Each wildcard comes with those of its operations that a grant names.
const HIDE: &str = "deny file-read* file-read-metadata file-write* file-write-data \
                    file-link file-clone file-map-executable process-exec";
const FREEZE: &str = "deny file-write* file-write-data file-link";
/// Names stay visible, since tools list every folder above the project.
const CLOSE: &str = "deny file-read-data file-clone file-map-executable process-exec";
/// A file that could be renamed could be read under its new name.
const SEAL: &str = "deny file-read-data file-write* file-write-data file-link file-clone";
/// Rules go by path, so a folder that is moved or swapped takes all in it out of their sight.
const PIN: &str = "deny file-write-create file-write-unlink";

/// Where launchd keeps the socket of the owner's ssh-agent, among others.
const LAUNCHD: &str = r#"(regex #"^/private/(tmp|var/run)/com\.apple\.launchd\.")"#;
/// The data volume's own name for `/Users`, which no hidden path starts with.
const USERS_AGAIN: &str = r#"(subpath "/System/Volumes/Data/Users")"#;

pub fn write(writer: &mut Writer, boundary: &Boundary) -> Result<(), Error> {
    close(writer, boundary)?;
    seal(writer, boundary)?;
    let mut hidden = vec![LAUNCHD.to_owned(), USERS_AGAIN.to_owned()];
    for path in &boundary.hidden {
        hidden.push(hide(writer, path, boundary)?);
    }
    writer.rule("Secrets, and zapbox's own folders.", HIDE, &hidden);

    let (mut frozen, mut pinned) = (Vec::new(), Vec::new());
    for guarded in &boundary.read_only {
        frozen.extend(matching(writer, guarded, guarded.paths())?);
        pinned.extend(matching(writer, guarded, guarded.folders())?);
    }
    writer.rule("Files that run later, and path rules.", FREEZE, &frozen);
    writer.rule("The folders that those rules name.", PIN, &pinned);

    let anchors = writer.paths("ANCHOR", anchors(boundary))?;
    writer.rule(
        "Each root, and each writable folder above a root or a secret, stays where it is.",
        "deny file-write-unlink",
        &each("literal", &anchors),
    );
    let roots = writer.paths("LINKABLE", &boundary.write)?;
    let anywhere = r#"(regex #"^/")"#.to_owned();
    writer.rule(
        "A hard link would give an outside file a writable name.",
        "deny file-link",
        &[unless(anywhere, &each("subpath", &roots))],
    );
    writer.fixed(include_str!("last.sb"));
    Ok(())
}

/// The deepest of the open and the closed paths above a file decides.
fn close(writer: &mut Writer, boundary: &Boundary) -> Result<(), Error> {
    let Some(readable) = &boundary.readable else {
        return Ok(());
    };
    let open = readable
        .iter()
        .chain(&boundary.write)
        .chain(&boundary.opened);
    let open = BTreeSet::from_iter(open.map(|path| path.as_path()).chain([Path::new("/dev")]));
    let tops = boundary.closed.iter().map(|path| path.as_path());
    let mut closed = Vec::new();
    for top in tops.chain([Path::new("/")]) {
        let below = writer.paths("READABLE", open.iter().filter(|it| it.starts_with(top)))?;
        let top = writer.parameter("CLOSED", top.as_os_str())?;
        let files = format!("(require-all (vnode-type REGULAR-FILE) (subpath {top}))");
        closed.push(unless(files, &each("subpath", &below)));
    }
    writer.rule(
        "Files that are not on the list for reading.",
        CLOSE,
        &closed,
    );
    Ok(())
}

fn seal(writer: &mut Writer, boundary: &Boundary) -> Result<(), Error> {
    if boundary.unreadable.is_empty() {
        return Ok(());
    }
    let mut spared = each("subpath", &writer.paths("SPARED", &boundary.spared)?);
    for samples in &boundary.samples {
        spared.extend(matching(writer, samples, samples.paths())?);
    }
    let mut sealed = Vec::new();
    for guarded in &boundary.unreadable {
        let files = |it| format!("(require-all (vnode-type REGULAR-FILE) {it})");
        let files = matching(writer, guarded, guarded.paths())?.map(files);
        sealed.extend(files.map(|files| unless(files, &spared)));
    }
    writer.rule(
        "Files of secret values, and other sessions' temp folders.",
        SEAL,
        &sealed,
    );
    Ok(())
}

/// All of `hidden` but what is opened below it, and the folders on the way to that.
fn hide(writer: &mut Writer, hidden: &Path, boundary: &Boundary) -> Result<String, Error> {
    let opened: BTreeSet<&Path> = (boundary.opened.iter().chain(&boundary.write))
        .filter(|path| path.starts_with(hidden))
        .map(|path| path.as_path())
        .collect();
    let way: BTreeSet<&Path> = (opened.iter())
        .flat_map(|path| path.ancestors().skip(1))
        .filter(|folder| folder.starts_with(hidden))
        .collect();
    let hidden = writer.parameter("HIDDEN", hidden.as_os_str())?;
    let mut exceptions = each("subpath", &writer.paths("OPENED", opened)?);
    exceptions.extend(each("literal", &writer.paths("WAY", way)?));
    Ok(unless(format!("(subpath {hidden})"), &exceptions))
}

/// The filter for the paths below the guarded root that end in `ending`.
fn matching(
    writer: &mut Writer,
    guarded: &Guarded,
    ending: Option<String>,
) -> Result<Option<String>, Error> {
    let Some(ending) = ending else {
        return Ok(None);
    };
    // Every pattern starts with a slash of its own.
    let root = if guarded.root.parent().is_some() {
        let root = writer.parameter("GUARDED", guarded.root.as_os_str())?;
        format!(" (regex-quote {root})")
    } else {
        String::new()
    };
    let ending = writer.parameter("PATTERN", ending.as_ref())?;
    let after = |start: &str| format!("(regex (string-append \"^\"{root} {start} {ending}))");
    let (start, exempt) = guarded.starts();
    let exempt = exempt.map(|start| writer.parameter("EXEMPT", start.as_ref()));
    let exempt = exempt.transpose()?.map(|start| after(&start));
    Ok(Some(unless(
        after(&format!("\"{start}\"")),
        exempt.as_slice(),
    )))
}

fn anchors(boundary: &Boundary) -> BTreeSet<&Path> {
    let guarded = boundary.read_only.iter().map(|guarded| &guarded.root);
    (boundary.write.iter().chain(&boundary.hidden).chain(guarded))
        .flat_map(|path| path.ancestors())
        .filter(|folder| boundary.write.iter().any(|root| folder.starts_with(root)))
        .collect()
}
