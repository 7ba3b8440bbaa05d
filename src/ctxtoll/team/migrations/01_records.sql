-- What members send. docs/team.md explains each table. {members} and {leads} stand for the two group roles.

CREATE SCHEMA ctxtoll;
CREATE DOMAIN label AS text COLLATE "C";
CREATE TABLE schema_version AS SELECT 0 AS version;

CREATE TABLE members (member label PRIMARY KEY, login name NOT NULL UNIQUE);

-- The owner needs no entry to push: its role's name serves.
CREATE FUNCTION member_of(role name) RETURNS text STABLE LANGUAGE sql
RETURN coalesce((SELECT member FROM members WHERE login = role), role::text COLLATE "C");

CREATE FUNCTION me() RETURNS text STABLE LANGUAGE sql RETURN member_of(current_user);

CREATE FUNCTION reads_all() RETURNS boolean STABLE LANGUAGE sql
RETURN pg_has_role({leads_name}, 'USAGE') OR NOT row_security_active('members');

CREATE TABLE pushes (
    session_id label,
    member label,
    machine label,
    project text,
    entrypoint text,
    version text,
    last_ms bigint NOT NULL,
    digest text NOT NULL,
    PRIMARY KEY (session_id, member, machine)
);
CREATE INDEX ON pushes (member, machine);

CREATE TABLE lanes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id label NOT NULL,
    member label NOT NULL,
    machine label NOT NULL,
    agent_id label NOT NULL,
    model label NOT NULL,
    plain_model label NOT NULL,
    fast integer NOT NULL,
    us_only integer NOT NULL,
    claim label NOT NULL,
    tier_above_tokens bigint NOT NULL,
    tier_until_ms bigint NOT NULL,
    UNIQUE (session_id, member, machine, agent_id, model, fast, us_only)
);

CREATE TABLE requests (
    lane bigint NOT NULL,
    at_ms bigint NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    write bigint NOT NULL,
    write_1h bigint NOT NULL,
    read bigint NOT NULL,
    searches bigint NOT NULL,
    context bigint NOT NULL,
    member label,
    key label,
    session_id label NOT NULL,
    request_id label NOT NULL,
    PRIMARY KEY (member, key)
);
CREATE INDEX ON requests (session_id);
CREATE INDEX ON requests (session_id) WHERE request_id = '';

CREATE TABLE openings (
    session_id label,
    member label,
    machine label,
    agent_id label,
    at_ms bigint NOT NULL,
    key label,
    version text NOT NULL,
    entrypoint text NOT NULL,
    tokens bigint,
    PRIMARY KEY (session_id, member, machine, agent_id)
);

CREATE TABLE totals (
    session_id label,
    member label,
    machine label,
    plain_model label,
    at_ms bigint NOT NULL,
    resumed_ms bigint NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    write bigint NOT NULL,
    write_1h bigint,
    read bigint NOT NULL,
    searches bigint NOT NULL,
    PRIMARY KEY (session_id, member, machine, plain_model)
);

CREATE TABLE events (
    session_id label,
    key label,
    member label NOT NULL,
    machine label NOT NULL,
    has_request_id integer NOT NULL,
    at_ms bigint NOT NULL,
    source label NOT NULL,
    model label NOT NULL,
    plain_model label NOT NULL,
    version label NOT NULL,
    fast integer NOT NULL,
    us_only integer NOT NULL,
    long integer NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    write bigint NOT NULL,
    write_1h bigint NOT NULL,
    read bigint NOT NULL,
    searches bigint NOT NULL,
    from_telemetry integer NOT NULL,
    in_transcript integer NOT NULL,
    PRIMARY KEY (session_id, key)
);
CREATE INDEX ON events (at_ms) WHERE from_telemetry = 1;
