-- The digests were of the unscrubbed command, so a short password could be guessed from one.
ALTER TABLE probes DROP COLUMN digest;
ALTER TABLE observations DROP COLUMN digest;
ALTER TABLE observations DROP COLUMN seen;

-- Nothing read it. The ledger has each refused change.
DROP TABLE refusals;

-- Ids that a chat platform gives become text. A TEXT column converts the numbers copied into it.
ALTER TABLE chat_link RENAME TO old;
CREATE TABLE chat_link (
    platform TEXT PRIMARY KEY,
    api_url TEXT NOT NULL,
    bot_id TEXT NOT NULL,
    bot_name TEXT NOT NULL,
    chat TEXT,
    owner TEXT,
    owner_name TEXT,
    has_topics INTEGER,
    code_hash TEXT,
    code_expires INTEGER,
    cursor TEXT
) WITHOUT ROWID;
INSERT INTO chat_link
    SELECT 'telegram', api_url, bot_id, bot_name, chat, owner, owner_name, is_forum,
        code_hash, code_expires, update_offset FROM old;
DROP TABLE old;

ALTER TABLE link_tries RENAME TO old;
CREATE TABLE link_tries (
    sender TEXT PRIMARY KEY,
    tries INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO link_tries SELECT * FROM old;
DROP TABLE old;

ALTER TABLE deliveries RENAME TO old;
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    topic TEXT,
    probe TEXT NOT NULL,
    page INTEGER NOT NULL,
    message TEXT,
    open INTEGER NOT NULL
);
INSERT INTO deliveries SELECT * FROM old;
DROP TABLE old;
CREATE INDEX deliveries_by_probe ON deliveries (probe);
CREATE INDEX deliveries_by_message ON deliveries (message);
CREATE INDEX open_deliveries ON deliveries (id) WHERE open;

ALTER TABLE topics RENAME TO old;
CREATE TABLE topics (
    bot TEXT,
    chat TEXT,
    session TEXT,
    topic TEXT,
    PRIMARY KEY (bot, chat, session)
) WITHOUT ROWID;
INSERT INTO topics SELECT * FROM old;
DROP TABLE old;
CREATE INDEX topics_by_topic ON topics (bot, chat, topic);

ALTER TABLE conversations RENAME TO old;
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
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
INSERT INTO conversations SELECT * FROM old;
DROP TABLE old;
ALTER TABLE conversations ADD COLUMN agent_cost REAL NOT NULL DEFAULT 0;
CREATE INDEX open_conversations ON conversations (bot, chat, active) WHERE is_open;
CREATE INDEX conversations_by_project ON conversations (project, active);

-- The text comes last, so that the other columns are read without walking through it.
ALTER TABLE posts RENAME TO old;
CREATE TABLE posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,
    file TEXT,
    is_file INTEGER NOT NULL DEFAULT 0,
    pages_sent INTEGER NOT NULL DEFAULT 0,
    message TEXT,
    revision INTEGER NOT NULL DEFAULT 1,
    shown INTEGER NOT NULL DEFAULT 0,
    text TEXT NOT NULL
);
INSERT INTO posts SELECT * FROM old;
DROP TABLE old;
CREATE INDEX posts_by_conversation ON posts (conversation);
CREATE INDEX due_posts ON posts (conversation, kind) WHERE kind != 'progress' OR revision > shown;

ALTER TABLE inbox RENAME TO old;
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    heard INTEGER NOT NULL,
    body TEXT,
    UNIQUE (bot, chat, message)
);
INSERT INTO inbox SELECT * FROM old;
DROP TABLE old;
CREATE INDEX inbox_by_age ON inbox (body IS NULL, heard);
UPDATE inbox SET body = json_set(body,
    '$.author', CAST(body ->> 'author' AS TEXT),
    '$.message', CAST(body ->> 'message' AS TEXT),
    '$.topic', CAST(body ->> 'topic' AS TEXT),
    '$.answers', CAST(body ->> 'answers' AS TEXT)
) WHERE json_valid(body);

ALTER TABLE remarks RENAME TO old;
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    topic TEXT,
    reply_to TEXT,
    text TEXT NOT NULL
);
INSERT INTO remarks SELECT * FROM old;
DROP TABLE old;

-- Ids that are text have no order, so the oldest rows are found by an id of our own.
ALTER TABLE speakers RENAME TO old;
CREATE TABLE speakers (
    id INTEGER PRIMARY KEY,
    bot TEXT NOT NULL,
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    speaker TEXT NOT NULL,
    UNIQUE (bot, chat, message)
);
INSERT INTO speakers SELECT NULL, * FROM old ORDER BY message;
DROP TABLE old;

-- What `zapbox allow` asks of a running session, and its reply.
CREATE TABLE openings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    target BLOB NOT NULL,
    reply TEXT
);

-- `minute` is the time at which it starts. `input` includes the two columns that follow it.
CREATE TABLE usage (
    session TEXT NOT NULL,
    model TEXT NOT NULL,
    minute INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost REAL,
    agent_cost REAL,
    PRIMARY KEY (session, model, minute)
) WITHOUT ROWID;
