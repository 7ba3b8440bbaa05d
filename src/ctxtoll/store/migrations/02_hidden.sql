-- Requests known from telemetry or from the client's record of compactions.
CREATE TABLE events (
    key TEXT PRIMARY KEY,
    has_request_id INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    source TEXT NOT NULL,
    model TEXT NOT NULL,
    version TEXT NOT NULL,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    write INTEGER NOT NULL,
    write_1h INTEGER NOT NULL,
    read INTEGER NOT NULL,
    searches INTEGER NOT NULL,
    from_telemetry INTEGER NOT NULL,
    in_transcript INTEGER NOT NULL
);
CREATE INDEX events_by_session ON events (session_id);
CREATE INDEX events_by_source ON events (source, at_ms);
CREATE INDEX events_heard ON events (at_ms) WHERE from_telemetry = 1;

CREATE TABLE cost_records (
    session_id TEXT NOT NULL,
    start_ms INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    resumed_ms INTEGER NOT NULL,
    models TEXT NOT NULL,
    PRIMARY KEY (session_id, at_ms)
) WITHOUT ROWID;
CREATE INDEX cost_records_by_start ON cost_records (start_ms);

CREATE TABLE forks (
    session_id TEXT PRIMARY KEY,
    parent_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE switches (
    source TEXT PRIMARY KEY,
    off_ms INTEGER NOT NULL
) WITHOUT ROWID;

-- Each conversation's first response. The last two columns are worked out from its request.
CREATE TABLE floors (
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    key TEXT NOT NULL,
    version TEXT NOT NULL,
    entrypoint TEXT NOT NULL,
    tokens INTEGER,
    inherited INTEGER,
    PRIMARY KEY (session_id, agent_id)
) WITHOUT ROWID;
CREATE INDEX floors_by_key ON floors (key);

-- The rest is worked out from the tables above when a report first needs it, for the sessions listed here.
CREATE TABLE unsettled (
    topic TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (topic, session_id)
) WITHOUT ROWID;

CREATE TABLE verdicts (
    session_id TEXT PRIMARY KEY,
    verdict TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE event_tiers (
    model TEXT PRIMARY KEY,
    tier_above_tokens INTEGER NOT NULL,
    tier_until_ms INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE event_quarters (
    session_id TEXT NOT NULL,
    at_ms INTEGER NOT NULL,
    source TEXT NOT NULL,
    in_transcript INTEGER NOT NULL,
    cold INTEGER NOT NULL,
    version TEXT NOT NULL,
    model TEXT NOT NULL,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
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
    PRIMARY KEY (session_id, at_ms, source, in_transcript, cold, version, model, fast, us_only, long)
) WITHOUT ROWID;

CREATE TABLE floor_quarters (
    session_id TEXT NOT NULL,
    subagent INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    model TEXT NOT NULL,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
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
    PRIMARY KEY (session_id, subagent, at_ms, model, fast, us_only, long)
) WITHOUT ROWID;
