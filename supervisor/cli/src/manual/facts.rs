//! What the manual says that belongs to no one command.

/// A title, and terms with their meanings.
pub type Table = (&'static str, &'static [(&'static str, &'static str)]);

pub const TABLES: [Table; 3] = [
    ("Exit status", STATUSES),
    ("Files", FILES),
    ("Environment", VARIABLES),
];

const STATUSES: &[(&str, &str)] = &[
    (
        "0",
        "Success. A closed pipe on standard output changes no status to a failure.",
    ),
    ("1", "An error, or what the command's own entry says."),
    (
        "2",
        "A mistake in the arguments. For check, the verdict deny; for hook run, a refusal.",
    ),
    (
        "125",
        "For run and check: zapbox itself failed, or the arguments were wrong.",
    ),
    (
        "126",
        "For run: the command was refused or cannot be run, or --fail-on-deny saw a denial.",
    ),
    ("127", "For run: the command was not found."),
    (
        "any",
        "For run: the agent's own status, or 128+N if signal N ended it.",
    ),
];

const FILES: &[(&str, &str)] = &[
    (
        "~/.config/zapbox/",
        "config.toml and your own profiles. Closed to sessions.",
    ),
    (
        ".zapbox.toml",
        "A project's settings. Those that loosen a session wait for zapbox trust.",
    ),
    (
        "~/.local/state/zapbox/",
        "The database zapbox.db, waiting probes, trust and journals. Closed to sessions.",
    ),
    (
        "~/.cache/zapbox/",
        "Shims, and tool caches for each project.",
    ),
    (
        "/tmp/zapbox-ID/",
        "A session's socket and temporary files. Removed when it ends.",
    ),
];

const VARIABLES: &[(&str, &str)] = &[
    (
        "XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_CACHE_HOME, TMPDIR",
        "Replace ~/.config, ~/.local/state, ~/.cache and /tmp.",
    ),
    (
        "NO_COLOR",
        "Unless empty, turns off colour and bold type in all that zapbox itself prints.",
    ),
    ("VISUAL, EDITOR", "The editor for zapbox config edit."),
    ("ZAPBOX_SESSION", "Set inside a session, to its id."),
];
