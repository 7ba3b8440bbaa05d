-- The view for other tools, and who may see and change what.

-- Dollars per token. Only the view uses these: ctxtoll's own reports price with the reader's table.
CREATE TABLE prices (
    plain_model label,
    fast integer,
    us_only integer,
    long integer,
    input float NOT NULL,
    output float NOT NULL,
    write_5m float NOT NULL,
    write_1h float NOT NULL,
    read float NOT NULL,
    search float NOT NULL,
    PRIMARY KEY (plain_model, fast, us_only, long)
);

CREATE VIEW spend WITH (security_invoker) AS
SELECT to_timestamp(at_ms / 1000) AS time, at_ms, member::text, machine::text, project::text, session_id::text,
    model::text, source::text, source <> 'transcript' AS hidden, requests, sums.input AS input_tokens,
    sums.output AS output_tokens, write AS cache_write_tokens, sums.read AS cache_read_tokens,
    sums.input * prices.input + sums.output * prices.output + (write - sums.write_1h) * write_5m
        + sums.write_1h * prices.write_1h + sums.read * prices.read + searches * search AS cost_usd
FROM (
    SELECT at_ms, member, machine, project, session_id, model, plain_model, 'transcript' AS source, fast, us_only, long,
        requests, input, output, write, write_1h, read, searches
    FROM quarters
    UNION ALL
    SELECT at_ms, member, machine, coalesce(project, ''), session_id, model, plain_model, source, fast, us_only, long,
        requests, input, output, write, write_1h, read, searches
    FROM event_quarters LEFT JOIN sessions ON id = session_id WHERE in_transcript = 0
) sums LEFT JOIN prices USING (plain_model, fast, us_only, long);

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA ctxtoll FROM PUBLIC;
GRANT USAGE ON SCHEMA ctxtoll TO {members};
GRANT EXECUTE ON FUNCTION member_of, me, reads_all, hold, settle TO {members};
GRANT SELECT ON ALL TABLES IN SCHEMA ctxtoll TO {members};
GRANT INSERT, UPDATE, DELETE ON pushes, lanes, requests, openings, totals, events TO {members};

ALTER TABLE members ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON members USING (login = current_user);
CREATE POLICY lead ON members FOR SELECT TO {leads} USING (true);

ALTER TABLE sessions ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON sessions USING ((SELECT me()) = ANY (members));
CREATE POLICY lead ON sessions FOR SELECT TO {leads} USING (true);

DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY ARRAY[
        'pushes', 'lanes', 'requests', 'openings', 'totals', 'events', 'quarters',
        'floor_quarters', 'event_quarters', 'floors'
    ] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own ON %I USING (member = (SELECT me()))', name);
        EXECUTE format('CREATE POLICY lead ON %I FOR SELECT TO %I USING (true)', name, {leads_name});
    END LOOP;
END $$;

-- A lead's receiver files telemetry under the member whom its sender names.
CREATE POLICY receiver ON events FOR INSERT TO {leads} WITH CHECK (from_telemetry = 1);
