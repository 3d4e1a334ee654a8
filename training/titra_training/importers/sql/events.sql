-- The facts that fall in each stay, and what was already known of the patient at its start.

CREATE TABLE events AS
WITH placed AS NOT MATERIALIZED (
    SELECT facts.*, start, reach, time >= start OR coalesce(end_time > start, false) AS inside
    FROM facts
    JOIN cohort USING (stay_id)
    LEFT JOIN wanted USING (code)
    WHERE time < finish AND (treatment IS NOT NULL OR reach IS NOT NULL)
),
carried_in AS (
    FROM placed
    WHERE NOT inside AND kept AND treatment IS NULL AND hours_between(time, start) <= reach
    QUALIFY time = max(time) OVER (PARTITION BY stay_id, code)
)
SELECT stay_id, time, code, value, text, unit, end_time, remark, kept,
    CASE WHEN known > time THEN known END AS available_time
FROM placed
WHERE inside
UNION ALL
SELECT stay_id, time, code, value, text, unit, NULL, remark, kept, greatest(known, start)
FROM carried_in;

DROP TABLE facts;
