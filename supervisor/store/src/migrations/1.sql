CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    project BLOB NOT NULL,
    status TEXT NOT NULL,
    asks_all INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    exit_status INTEGER
) WITHOUT ROWID;
CREATE TABLE chat_link (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    api_url TEXT NOT NULL,
    bot_id INTEGER NOT NULL,
    bot_name TEXT NOT NULL,
    chat INTEGER,
    owner INTEGER,
    owner_name TEXT,
    is_forum INTEGER,
    code_hash TEXT,
    code_expires INTEGER,
    update_offset INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE link_tries (sender INTEGER PRIMARY KEY, tries INTEGER NOT NULL);
CREATE TABLE probes (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    rule TEXT NOT NULL,
    digest TEXT NOT NULL,
    asked INTEGER NOT NULL,
    deadline INTEGER NOT NULL,
    outcome TEXT,
    reason TEXT,
    span INTEGER,
    medium TEXT,
    settled INTEGER
) WITHOUT ROWID;
CREATE INDEX waiting_probes ON probes (asked) WHERE outcome IS NULL;
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot INTEGER NOT NULL,
    chat INTEGER NOT NULL,
    topic INTEGER,
    probe TEXT NOT NULL,
    page INTEGER NOT NULL,
    message INTEGER,
    open INTEGER NOT NULL
);
CREATE TABLE buttons (
    data TEXT PRIMARY KEY,
    delivery INTEGER NOT NULL,
    name TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE topics (
    bot INTEGER,
    chat INTEGER,
    session TEXT,
    topic INTEGER,
    PRIMARY KEY (bot, chat, session)
) WITHOUT ROWID;
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    for_phone INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE refusals (
    session TEXT NOT NULL,
    what TEXT NOT NULL,
    path BLOB NOT NULL,
    count INTEGER NOT NULL
);
CREATE TABLE observations (
    session TEXT NOT NULL,
    rule TEXT NOT NULL,
    digest TEXT NOT NULL,
    seen INTEGER NOT NULL
);
