-- What the per-message pass learned from a transcript. It stays when the file goes.
CREATE TABLE traces (
    session_id TEXT NOT NULL,
    path BLOB NOT NULL,
    stamp TEXT NOT NULL,
    -- Whether it holds the measurements that only a replay needs.
    deep INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (session_id, path)
);

-- Results worked out from traces, requests and prices. Any of them can be worked out again.
CREATE TABLE findings (
    session_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    signature TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (kind, session_id)
);
