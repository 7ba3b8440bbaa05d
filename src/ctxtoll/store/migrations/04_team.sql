-- What reports sum. A team database offers the same columns under this name, so one query serves both.
CREATE VIEW lane_quarters AS
SELECT quarters.*, session_id, agent_id, branch, model, fast, us_only,
    (SELECT coalesce(project, '') FROM sessions WHERE sessions.id = session_id) AS project,
    (SELECT coalesce(version, '') FROM sessions WHERE sessions.id = session_id) AS version,
    (SELECT verdict FROM verdicts WHERE verdicts.session_id = lanes.session_id) AS verdict
FROM quarters JOIN lanes ON lanes.id = lane;
