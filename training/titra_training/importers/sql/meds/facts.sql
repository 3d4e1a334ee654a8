-- The events that the task reads, in the stays that they fall in. One without a time is static.

CREATE TABLE closings AS
SELECT DISTINCT patient_id, time, until FROM meds JOIN closers USING (code) WHERE time IS NOT NULL;

INSERT INTO facts BY NAME
WITH found AS (
    SELECT stay_id, patient_id, treatment, name, until, coalesce(time, start) AS time,
        coalesce(readings.unit, meds.unit) AS unit,
        CASE WHEN text IS NULL THEN coalesce(value, numeric_value) END AS value,
        coalesce(text, CASE WHEN coalesce(value, numeric_value) IS NULL THEN text_value END) AS text
    FROM meds
    JOIN readings USING (code)
    JOIN cohort USING (patient_id)
    WHERE time IS NULL OR (time >= start - lookback() AND time < finish)
)
SELECT stay_id, treatment, name AS code, found.time, closings.time AS end_time, value, text, unit,
    CASE WHEN found.until IS NOT NULL AND closings.time IS NULL
        THEN 'Begun, with no end recorded: ' || name END AS remark
FROM found
ASOF LEFT JOIN closings
    ON found.patient_id = closings.patient_id AND found.until = closings.until
    AND found.time < closings.time;

CREATE TABLE unmapped AS
SELECT code, NULL::VARCHAR AS label, rows
FROM codes
WHERE code NOT IN (SELECT code FROM readings UNION SELECT code FROM markers UNION SELECT code FROM closers);
