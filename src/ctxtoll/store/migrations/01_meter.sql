-- Requests, and the sessions and files that they came from. docs/storage.md explains each table.

CREATE TABLE cursors (
    path BLOB PRIMARY KEY,
    stamp TEXT NOT NULL,
    offset INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    skipped_lines INTEGER NOT NULL,
    began_ms INTEGER NOT NULL,
    strange_replies INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    project TEXT,
    title TEXT,
    custom_title TEXT,
    entrypoint TEXT,
    version TEXT,
    last_ms INTEGER NOT NULL DEFAULT 0,
    path BLOB
) WITHOUT ROWID;

CREATE TABLE threads (
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    context_tokens INTEGER NOT NULL,
    compacted INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    model TEXT,
    fast INTEGER,
    cache_seconds INTEGER,
    path BLOB NOT NULL,
    PRIMARY KEY (session_id, agent_id)
) WITHOUT ROWID;

CREATE TABLE lanes (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    branch TEXT NOT NULL,
    model TEXT NOT NULL,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
    claim TEXT NOT NULL,
    tier_above_tokens INTEGER NOT NULL,
    tier_until_ms INTEGER NOT NULL,
    UNIQUE (session_id, agent_id, branch, model, fast, us_only)
);

CREATE TABLE requests (
    lane INTEGER NOT NULL,
    key TEXT NOT NULL UNIQUE,
    request_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    output INTEGER NOT NULL,
    input INTEGER NOT NULL,
    write INTEGER NOT NULL,
    write_1h INTEGER NOT NULL,
    read INTEGER NOT NULL,
    searches INTEGER NOT NULL,
    context INTEGER NOT NULL,
    PRIMARY KEY (lane, at_ms, key)
) WITHOUT ROWID;

CREATE TABLE quarters (
    lane INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    long INTEGER NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    write INTEGER NOT NULL,
    write_1h INTEGER NOT NULL,
    read INTEGER NOT NULL,
    searches INTEGER NOT NULL,
    PRIMARY KEY (lane, at_ms, long)
) WITHOUT ROWID;
CREATE INDEX quarters_by_time ON quarters (at_ms);
