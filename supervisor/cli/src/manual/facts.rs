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
        "Success. A closed pipe on standard output is no error, and changes no verdict.",
    ),
    (
        "1",
        "An error, such as a full disk on standard output. For check, the verdict ask; for doctor, health, selftest and log verify, a problem found.",
    ),
    (
        "2",
        "A mistake in the arguments. For check, the verdict deny; for hook run, a refusal.",
    ),
    (
        "124",
        "For run: --max-time or --max-tokens ended the session.",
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
        "config.toml, your own profiles and the stored bundles. Closed to sessions.",
    ),
    (
        ".zapbox.toml",
        "A project's settings. Those that loosen a session wait for zapbox trust.",
    ),
    (
        "~/.local/state/zapbox/",
        "zapbox.db, which holds the ledger; waiting probes, trust and journals; and in sessions/ID/, diagnostics. Closed to sessions.",
    ),
    ("~/.cache/zapbox/", "Shims, and a copy of zapbox for them."),
    ("~/.local/share/zapbox/", "Each project's private home."),
    (
        "/tmp/zapbox-ID/",
        "A session's socket and temporary files. Removed when it ends.",
    ),
];

const VARIABLES: &[(&str, &str)] = &[
    (
        "XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_CACHE_HOME, XDG_DATA_HOME, TMPDIR",
        "Replace ~/.config, ~/.local/state, ~/.cache, ~/.local/share and /tmp.",
    ),
    (
        "NO_COLOR",
        "Unless empty, turns off colour and bold type in all that zapbox itself prints.",
    ),
    ("VISUAL, EDITOR", "The editor for zapbox config edit."),
    (
        "CODEX_HOME, CLAUDE_CONFIG_DIR, ...",
        "An agent's own folder, unless zapbox agent set-dir has named one.",
    ),
    (
        "ZAPBOX_LOG",
        "How much goes into diagnostics: off, error, warn, info (the default), debug or trace.",
    ),
    ("ZAPBOX_SESSION", "Set inside a session, to its id."),
];
