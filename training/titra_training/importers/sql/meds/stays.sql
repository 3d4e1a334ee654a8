-- A stay runs from a `start` code to the subject's next `end` code.

CREATE TABLE marked AS
SELECT DISTINCT patient_id, time, role FROM meds JOIN markers USING (code) WHERE time IS NOT NULL;

CREATE MACRO marks(wanted) AS TABLE SELECT patient_id, time FROM marked WHERE role = wanted;

CREATE TABLE cohort AS
WITH spans AS (
    SELECT starts.patient_id, starts.time AS start, ends.time AS finish
    FROM marks('start') starts
    ASOF LEFT JOIN marks('end') ends
        ON starts.patient_id = ends.patient_id AND starts.time < ends.time
),
followed AS (
    -- After a death, the discharge from hospital may be stamped before the one from the unit.
    SELECT spans.*, hours(getvariable('follow_for')) + CASE
        WHEN NOT getvariable('follows') THEN finish
        WHEN later.time IS NOT NULL THEN greatest(later.time, finish)
    END AS horizon
    FROM spans
    ASOF LEFT JOIN marks('follow_until') later
        ON spans.patient_id = later.patient_id AND spans.start < later.time
)
SELECT row_number() OVER (ORDER BY patient_id, start) AS stay_id, patient_id, start, finish,
    start > min(start) OVER (PARTITION BY patient_id, finish) AS nested,
    (
        SELECT floor(hours_between(min(time), start) / 24 / 365.25)
        FROM marks('birth') births WHERE births.patient_id = followed.patient_id
    ) AS age,
    -- A death known only by its date is stamped at midnight, which may precede the start.
    CASE WHEN horizon IS NOT NULL THEN EXISTS (
        FROM marks('adverse') bad
        WHERE bad.patient_id = followed.patient_id
            AND (time BETWEEN start AND horizon OR time = date_trunc('day', start))
    ) END AS adverse
FROM followed;
