-- What reports read, under the names that the local ledger uses. `settle` works it out from every copy of a session.
-- A row of sums repeats its session's project, version and verdict, so that a report joins nothing.

CREATE TABLE sessions (
    id label PRIMARY KEY,
    members text[] NOT NULL DEFAULT ARRAY[]::text[],
    project text,
    title text, -- Neither title is ever sent.
    custom_title text,
    entrypoint text,
    version text,
    last_ms bigint NOT NULL DEFAULT 0,
    verdict text
);
CREATE VIEW verdicts WITH (security_invoker) AS SELECT id AS session_id, verdict FROM sessions;

CREATE TABLE sums (
    at_ms bigint NOT NULL,
    first_ms bigint NOT NULL,
    last_ms bigint NOT NULL,
    requests bigint NOT NULL,
    input bigint NOT NULL,
    output bigint NOT NULL,
    write bigint NOT NULL,
    write_1h bigint NOT NULL,
    read bigint NOT NULL,
    searches bigint NOT NULL,
    fast integer NOT NULL,
    us_only integer NOT NULL,
    long integer NOT NULL,
    model label NOT NULL,
    plain_model label NOT NULL,
    session_id label NOT NULL,
    member label NOT NULL,
    machine label NOT NULL
);
CREATE INDEX ON sums (session_id);
CREATE INDEX ON sums (at_ms);
CREATE TABLE quarters (LIKE sums INCLUDING INDEXES, project label, version label, verdict label);
CREATE TABLE floor_quarters (LIKE sums INCLUDING INDEXES, subagent integer);
CREATE TABLE event_quarters (LIKE sums INCLUDING INDEXES, source label, version label, in_transcript int, cold int);
DROP TABLE sums;
CREATE INDEX ON quarters (member, at_ms);
CREATE VIEW lane_quarters WITH (security_invoker) AS SELECT * FROM quarters;

CREATE TABLE floors (LIKE openings, inherited integer, PRIMARY KEY (session_id, agent_id));
CREATE INDEX ON floors (at_ms);

-- Writers of one session take turns. Locking in order keeps two of them from waiting for each other.
CREATE FUNCTION hold(ids text[]) RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = ctxtoll, pg_temp AS $$
    INSERT INTO sessions (id) SELECT DISTINCT unnest(ids) ORDER BY 1
        ON CONFLICT (id) DO UPDATE SET verdict = NULL WHERE false
$$;

-- Members cannot see each other's rows, so two may push one session. A request stays with the one who sent it first.
-- This runs with the owner's rights, so it must delete only the caller's rows, and `current_user` is not the caller.
CREATE FUNCTION drop_second_copies(ids text[]) RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE
    caller text := member_of(coalesce(nullif(current_setting('role'), 'none'), session_user));
    dropped bigint;
BEGIN
    ids := ARRAY(SELECT id FROM sessions WHERE id = ANY (ids) AND cardinality(members) > 1);
    DELETE FROM requests later USING requests first WHERE later.session_id = ANY (ids) AND first.session_id = ANY (ids)
        AND (later.session_id, later.key) = (first.session_id, first.key)
        AND later.member = caller AND first.member <> caller;
    GET DIAGNOSTICS dropped = ROW_COUNT;
    RETURN dropped;
END $$;

CREATE FUNCTION match_events(ids text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    ids := ARRAY(SELECT DISTINCT session_id FROM events WHERE session_id = ANY (ids) AND in_transcript = 0);
    UPDATE events SET in_transcript = 1 FROM requests
    WHERE events.session_id = ANY (ids) AND requests.session_id = ANY (ids) AND in_transcript = 0
        AND (events.session_id, events.key) = (requests.session_id, request_id);
    UPDATE events SET in_transcript = 1 FROM requests
    WHERE events.session_id = ANY (ids) AND requests.session_id = ANY (ids) AND in_transcript = 0
        AND (events.session_id, events.input, events.write, events.read)
            = (requests.session_id, requests.input, requests.write, requests.read)
        AND (request_id = '' OR has_request_id = 0) AND {is_turn};
END $$;

-- The client's latest total, less all known requests, is `unattributed`. The verdict says how much that covers.
CREATE FUNCTION judge(ids text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    WITH latest AS MATERIALIZED (
        SELECT DISTINCT ON (session_id) session_id, member, machine, at_ms, resumed_ms FROM totals
        WHERE session_id = ANY (ids) ORDER BY session_id, at_ms DESC, resumed_ms, member, machine
    ), known AS MATERIALIZED (
        SELECT session_id, plain_model, is_event, coalesce(known.at_ms < resumed_ms, false) AS covered,
            min(fast) AS fast, min(us_only) AS us_only, sum(input) AS input, sum(output) AS output, sum(write) AS write,
            sum(write_1h) AS write_1h, sum(read) AS read, sum(searches) AS searches, sum(turns) AS turns
        FROM (
            SELECT lanes.session_id, plain_model, false AS is_event, at_ms, fast, us_only, input, output, write,
                write_1h, read, searches, (key NOT LIKE '%/advisor/%')::int AS turns
            FROM requests JOIN lanes ON id = lane WHERE requests.session_id = ANY (ids) AND lanes.session_id = ANY (ids)
            UNION ALL
            SELECT session_id, plain_model, true, at_ms, fast, us_only, input, output, write,
                write_1h, read, searches, 0
            FROM events WHERE session_id = ANY (ids) AND in_transcript = 0
        ) known LEFT JOIN latest USING (session_id) GROUP BY 1, 2, 3, 4
    ), remainders AS MATERIALIZED (
        SELECT session_id, plain_model, coalesce(min(fast) FILTER (WHERE NOT is_event), min(fast), 0) AS fast,
            coalesce(min(us_only) FILTER (WHERE NOT is_event), min(us_only), 0) AS us_only,
            sum(input) AS input, sum(output) AS output, sum(write) AS write, sum(read) AS read,
            sum(searches) AS searches, sum(write_1h) AS write_1h,
            bool_and(bool_and(write_1h IS NOT NULL)) OVER session AS is_split,
            min(least(sum(input), sum(output), sum(write), sum(read), sum(searches))) OVER session >= 0 AS sound
        FROM (
            SELECT session_id, plain_model, NULL::boolean AS is_event, NULL::int AS fast, NULL::int AS us_only,
                input, output, write, write_1h, read, searches
            FROM totals JOIN latest USING (session_id, member, machine) WHERE totals.session_id = ANY (ids)
            UNION ALL
            SELECT session_id, plain_model, is_event, fast, us_only, -input, -output, -write,
                -write_1h, -read, -searches
            FROM known WHERE covered
        ) parts GROUP BY 1, 2 WINDOW session AS (PARTITION BY session_id)
    ), shares AS (
        -- An older client's total of writes is split as the session's known writes are.
        SELECT session_id, sum(write_1h)::float / greatest(1, sum(write)) AS share_1h FROM known WHERE covered
            GROUP BY 1
    ), saved AS (
        INSERT INTO event_quarters
        SELECT at_ms - at_ms % {quarter_ms}, at_ms, at_ms, 0, input, output, write,
            greatest(0, least(write, CASE WHEN is_split THEN write_1h ELSE round(write * coalesce(share_1h, 0)) END)),
            read, searches, fast, us_only, 0, plain_model, plain_model, session_id, member, machine, {unattributed},
            coalesce(version, ''), 0, 0
        FROM remainders JOIN latest USING (session_id) LEFT JOIN shares USING (session_id)
            JOIN sessions ON id = session_id
        WHERE id = ANY (ids) AND sound AND input + output + write + read + searches > 0
    ), covers AS MATERIALIZED (
        SELECT session_id, resumed_ms FROM latest WHERE session_id IN (SELECT session_id FROM remainders WHERE sound)
    ), heard AS (
        SELECT session_id, sum(from_telemetry) AS events, sum(in_transcript) AS matched
        FROM events LEFT JOIN covers USING (session_id)
        WHERE events.session_id = ANY (ids) AND at_ms >= coalesce(resumed_ms, 0) GROUP BY 1
    ), uncovered AS (
        SELECT session_id, sum(turns) AS turns FROM known LEFT JOIN covers USING (session_id)
        WHERE NOT covered OR resumed_ms IS NULL GROUP BY 1
    )
    UPDATE sessions SET verdict = CASE WHEN resumed_ms IS NULL AND coalesce(events, 0) = 0 THEN NULL
        WHEN coalesce(matched, 0) < coalesce(turns, 0) THEN {partly} ELSE {whole} END
    FROM unnest(ids) AS session_id LEFT JOIN covers USING (session_id) LEFT JOIN heard USING (session_id)
        LEFT JOIN uncovered USING (session_id)
    WHERE id = ANY (ids) AND id = session_id;
END $$;

-- It runs as the owner, because one member may push a session whose telemetry came through another.
-- Every table is first cut down to the sessions, so hash joins are right however stale the statistics are.
CREATE FUNCTION settle(ids text[], OUT second_copies bigint) LANGUAGE plpgsql SECURITY DEFINER
SET search_path = ctxtoll, pg_temp SET plan_cache_mode = force_custom_plan SET enable_seqscan = off
SET enable_hashjoin = on SET enable_nestloop = off SET enable_mergejoin = off SET enable_sort = off AS $$ BEGIN
    PERFORM hold(ids);
    DELETE FROM quarters WHERE session_id = ANY (ids);
    DELETE FROM event_quarters WHERE session_id = ANY (ids);
    DELETE FROM floor_quarters WHERE session_id = ANY (ids);
    DELETE FROM floors WHERE session_id = ANY (ids);

    UPDATE sessions SET (members, project, entrypoint, version, last_ms)
        = (who, p.project, p.entrypoint, p.version, p.last_ms)
    FROM (
        SELECT session_id, array_agg(DISTINCT member::text) AS who, max(last_ms) AS last_ms,
            (array_agg(project ORDER BY project IS NULL, last_ms = 0, last_ms, project))[1] AS project,
            (array_agg(entrypoint ORDER BY last_ms DESC, entrypoint))[1] AS entrypoint,
            (array_agg(version ORDER BY last_ms DESC, version))[1] AS version
        FROM pushes WHERE session_id = ANY (ids) GROUP BY 1
    ) p WHERE id = ANY (ids) AND id = session_id;
    second_copies := drop_second_copies(ids);
    PERFORM match_events(ids);
    PERFORM judge(ids);

    INSERT INTO event_quarters
    SELECT at_ms - at_ms % {quarter_ms}, min(at_ms), max(at_ms), count(*), sum(input), sum(output), sum(write),
        sum(write_1h), sum(read), sum(searches), fast, us_only, long, model, plain_model, session_id, member, machine,
        source, version, in_transcript, (write > read)::int
    FROM events WHERE session_id = ANY (ids) AND (in_transcript = 0 OR write > read)
    GROUP BY 1, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22;

    INSERT INTO floors
    SELECT DISTINCT ON (session_id, agent_id) openings.*, (
        SELECT (SELECT (session_id, agent_id) <> (openings.session_id, openings.agent_id) FROM lanes WHERE id = lane)
        FROM requests WHERE (member, key) = (openings.member, openings.key)
    )::int
    FROM openings WHERE session_id = ANY (ids) ORDER BY session_id, agent_id, at_ms, tokens, member, machine;

    WITH own AS MATERIALIZED (
        SELECT lanes.*, tokens FROM lanes LEFT JOIN (SELECT * FROM floors WHERE session_id = ANY (ids)) floors
        USING (session_id, agent_id) WHERE lanes.session_id = ANY (ids)
    ), summed AS MATERIALIZED (
        SELECT lane, at_ms - at_ms % {quarter_ms} AS at_ms, ({is_long})::int AS long, min(at_ms) AS first_ms,
            max(at_ms) AS last_ms, count(*) AS requests, sum(input) AS input, sum(output) AS output,
            sum(write) AS write, sum(write_1h) AS write_1h, sum(read) AS read, sum(searches) AS searches,
            sum(least(tokens, read)) AS floor_read, sum(least(tokens, read + write)) AS floor_cached,
            sum(least(tokens, read + write + input)) AS floor_sent,
            sum(least(write_1h, least(tokens, read + write) - least(tokens, read))) AS floor_write_1h
        FROM requests JOIN own ON (id, own.member) = (lane, requests.member)
        WHERE requests.session_id = ANY (ids) GROUP BY 1, 2, 3
    ), saved AS (
        INSERT INTO floor_quarters
        SELECT at_ms, first_ms, last_ms, requests, floor_sent - floor_cached, 0,
            floor_cached - floor_read, floor_write_1h, floor_read, 0, fast, us_only, long,
            model, plain_model, session_id, member, machine, (agent_id <> '')::int
        FROM summed JOIN own ON id = lane WHERE tokens > 0 ORDER BY at_ms
    )
    INSERT INTO quarters
    SELECT at_ms, first_ms, summed.last_ms, requests, input, output, write, write_1h, read,
        searches, fast, us_only, long, model, plain_model, session_id, member, machine,
        coalesce(project, ''), coalesce(version, ''), verdict
    FROM summed JOIN own ON own.id = lane JOIN sessions ON sessions.id = session_id
    WHERE sessions.id = ANY (ids) ORDER BY at_ms;
END $$;
