CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    name TEXT,
    agent TEXT NOT NULL,
    project BLOB NOT NULL,
    model TEXT,
    mode TEXT,
    asks_all INTEGER NOT NULL,
    verbosity TEXT NOT NULL,
    approve TEXT NOT NULL,
    agent_session TEXT,
    forked_from TEXT,
    session TEXT,
    turn_session TEXT,
    turn_checkpoint INTEGER,
    is_open INTEGER NOT NULL,
    active INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE conversation_sessions (session TEXT PRIMARY KEY, conversation TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    files TEXT NOT NULL,
    is_taken INTEGER NOT NULL
);
-- The text comes last, so that the other columns are read without walking through it.
CREATE TABLE posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,
    file TEXT,
    is_file INTEGER NOT NULL DEFAULT 0,
    pages_sent INTEGER NOT NULL DEFAULT 0,
    message INTEGER,
    revision INTEGER NOT NULL DEFAULT 1,
    shown INTEGER NOT NULL DEFAULT 0,
    text TEXT NOT NULL
);
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    message INTEGER NOT NULL,
    heard INTEGER NOT NULL,
    body TEXT,
    UNIQUE (bot, chat, message)
);
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER,
    reply_to INTEGER,
    text TEXT NOT NULL
);
CREATE TABLE chat_settings (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE speakers (
    bot INTEGER,
    chat INTEGER,
    message INTEGER,
    speaker TEXT NOT NULL,
    PRIMARY KEY (bot, chat, message)
) WITHOUT ROWID;
-- The event comes last, so that the other columns are read without walking through it.
CREATE TABLE ledger (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    session TEXT NOT NULL,
    verdict TEXT,
    hash BLOB NOT NULL,
    event TEXT NOT NULL
);
CREATE INDEX ledger_by_session ON ledger (session);
CREATE INDEX ledger_by_verdict ON ledger (verdict) WHERE verdict NOT NULL;
CREATE INDEX ledger_by_both ON ledger (session, verdict) WHERE verdict NOT NULL;
-- Times are out of order after a batch or a change of clock, so each block is indexed by itself.
CREATE INDEX ledger_by_time ON ledger (seq >> 12, time);
-- 'head' is the last entry written, and 'base' the last one pruned.
CREATE TABLE ledger_ends (name TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO ledger_ends VALUES ('base', 0, zeroblob(32)), ('head', 0, zeroblob(32));
-- No start-up and no query of `serve` scans a table that grows.
CREATE INDEX sessions_by_end ON sessions (ended);
CREATE INDEX sessions_by_project ON sessions (project, started);
CREATE INDEX probes_by_session ON probes (session);
CREATE INDEX refusals_by_session ON refusals (session);
CREATE INDEX observations_by_session ON observations (session, rule);
CREATE INDEX deliveries_by_probe ON deliveries (probe);
CREATE INDEX deliveries_by_message ON deliveries (message);
CREATE INDEX open_deliveries ON deliveries (id) WHERE open;
CREATE INDEX buttons_by_delivery ON buttons (delivery);
CREATE INDEX topics_by_topic ON topics (bot, chat, topic);
CREATE INDEX open_conversations ON conversations (bot, chat, active) WHERE is_open;
CREATE INDEX conversations_by_project ON conversations (project, active);
CREATE INDEX posts_by_conversation ON posts (conversation);
CREATE INDEX due_posts ON posts (conversation, kind) WHERE kind != 'progress' OR revision > shown;
CREATE INDEX letters_by_age ON inbox (body IS NULL, heard);
