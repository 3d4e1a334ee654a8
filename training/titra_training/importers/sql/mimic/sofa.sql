-- SOFA as MIT-LCP/mimic-code defines it: each hour, the sum over six organs of the worst score in
-- the last 24 hours.

-- How many of the falling or rising limits a value has passed.
CREATE MACRO under(value, a, b, c, d) AS (value < a)::INT + (value < b)::INT + (value < c)::INT + (value < d)::INT;
CREATE MACRO at_least(value, a, b, c, d) AS 4 - under(value, a, b, c, d);

CREATE VIEW sound AS FROM readings WHERE kept AND value > 0;

-- An arterial PaO2 over the FiO2 noted on its sample, or else charted in the 4 h before it.
CREATE VIEW respiration AS
WITH fio2 AS (FROM sound WHERE code = 'fio2' AND value BETWEEN 20 AND 100),
noted AS (SELECT stay_id, specimen, max(value) AS noted FROM fio2 GROUP BY ALL),
charted AS (
    SELECT stay_id, time, max(value) AS charted FROM fio2 WHERE specimen IS NULL GROUP BY ALL
),
gases AS (
    SELECT gas.stay_id, gas.time, known,
        100 * value / coalesce(noted, CASE WHEN charted.time >= gas.time - hours(4) THEN charted END)
            AS ratio
    FROM (FROM sound WHERE code = 'pao2' AND arterial) AS gas
    LEFT JOIN noted USING (stay_id, specimen)
    ASOF LEFT JOIN charted ON charted.stay_id = gas.stay_id AND gas.time >= charted.time
)
SELECT stay_id, time, known, least(under(ratio, 400, 300, 200, 100), CASE WHEN EXISTS (
    FROM ventilation
    WHERE ventilation.stay_id = gases.stay_id AND gases.time BETWEEN ventilation.time AND end_time
) THEN 4 ELSE 2 END) AS score
FROM gases
WHERE ratio IS NOT NULL;

-- Mean pressure, and the catecholamines that run as each hour ends.
CREATE VIEW circulation AS
WITH weights AS (SELECT stay_id, time, max(value) AS kg FROM sound WHERE unit = 'kg' GROUP BY ALL),
drips AS (
    SELECT stay_id, drip.time, end_time, role,
        CASE replace(rateuom, '/', '') WHEN 'mcgkgmin' THEN rate WHEN 'mcgmin' THEN rate / kg END AS dose
    FROM (
        FROM inputs
        WHERE kept AND rate > 0
            AND role IN ('norepinephrine', 'epinephrine', 'dopamine', 'dobutamine')
    ) AS drip
    ASOF LEFT JOIN weights USING (stay_id, time)
)
SELECT stay_id,
    unnest(generate_series(date_trunc('hour', time) + hours(1), end_time, INTERVAL 1 HOUR)) AS time,
    NULL::TIMESTAMP AS known,
    CASE role
        WHEN 'dobutamine' THEN 2
        WHEN 'dopamine' THEN CASE WHEN dose > 15 THEN 4 WHEN dose > 5 THEN 3 ELSE 2 END
        ELSE CASE WHEN dose > 0.1 THEN 4 ELSE 3 END
    END AS score
FROM drips
UNION ALL
SELECT stay_id, time, max(known), (avg(value) < 70)::INT
FROM sound
WHERE code = 'mean_bp' AND value < 300 AND itemid != 224322
GROUP BY stay_id, time;

-- A missing part comes from the assessment before, if that is under 6 h old, and else is normal.
-- An intubated patient, who cannot be assessed, counts as 15.
CREATE VIEW brain AS
WITH parts AS (
    SELECT stay_id, time, max(known) AS known,
        max(value) FILTER (code = 'gcs_eye') AS eye,
        max(value) FILTER (code = 'gcs_motor') AS motor,
        max(CASE WHEN text IN ('No Response-ETT', '1.0 ET/Trach') THEN 0 ELSE value END)
            FILTER (code = 'gcs_verbal') AS verbal
    FROM sound
    WHERE code IN ('gcs_eye', 'gcs_motor', 'gcs_verbal')
    GROUP BY stay_id, time
),
paired AS (
    SELECT *, CASE WHEN lag(time) OVER by_time > time - hours(6)
        THEN lag({eye: eye, motor: motor, verbal: verbal}) OVER by_time END AS before
    FROM parts
    WINDOW by_time AS (PARTITION BY stay_id ORDER BY time)
)
SELECT stay_id, time, known, under(CASE
    WHEN coalesce(verbal, before.verbal) = 0 THEN 15
    WHEN before.verbal = 0 THEN coalesce(eye, 4) + coalesce(motor, 6) + verbal
    ELSE coalesce(eye, before.eye, 4) + coalesce(motor, before.motor, 6)
        + coalesce(verbal, before.verbal, 5)
END, 15, 13, 10, 6) AS score
FROM paired;

-- Urine per day, where the last day's entries cover 22 to 30 hours.
CREATE VIEW oliguria AS
WITH watched AS (
    SELECT stay_id, icu_id, min(time) AS since FROM readings WHERE code = 'heart_rate' GROUP BY ALL
),
timed AS (
    SELECT *, hours_between(lag(time, 1, since) OVER (PARTITION BY icu_id ORDER BY time), time) AS covers
    FROM urine JOIN watched USING (stay_id, icu_id)
),
daily AS (
    SELECT stay_id, time, known, sum(value) OVER day AS volume, round(sum(covers) OVER day, 6) AS covered
    FROM timed
    WINDOW day AS (PARTITION BY icu_id ORDER BY time RANGE INTERVAL 23 HOUR PRECEDING)
)
SELECT stay_id, hour_ending(time) AS time, max(known) AS known,
    CASE WHEN max(24 * volume / covered) < 200 THEN 4 WHEN max(24 * volume / covered) < 500 THEN 3 ELSE 0 END
        AS score
FROM daily
WHERE covered BETWEEN 22 AND 30
GROUP BY stay_id, hour_ending(time);

CREATE TABLE organ_scores AS
SELECT * REPLACE (greatest(time, known) AS known) FROM (
    SELECT 'respiration' AS organ, * FROM respiration
    UNION ALL SELECT 'cardiovascular', * FROM circulation
    UNION ALL SELECT 'cns', * FROM brain
    UNION ALL SELECT 'renal', * FROM oliguria
    UNION ALL
    SELECT CASE code WHEN 'platelets' THEN 'coagulation' WHEN 'bilirubin' THEN 'liver' ELSE 'renal' END,
        stay_id, time, known,
        CASE code
            WHEN 'platelets' THEN under(value, 150, 100, 50, 20)
            WHEN 'bilirubin' THEN at_least(value, 1.2, 2, 6, 12)
            ELSE at_least(value, 1.2, 2, 3.5, 5)
        END
    FROM sound
    WHERE on_admission AND (code IN ('platelets', 'bilirubin') OR code = 'creatinine' AND value <= 150)
);

-- For each stay, from its `first_hour` to its `last_hour`. A score counts from when it was
-- measured or, `as_known`, from when it was stored. An organ without one is null, and adds 0.
CREATE MACRO hourly_sofa(spans, as_known) AS TABLE
WITH grid AS (
    SELECT stay_id, first_hour,
        unnest(generate_series(first_hour - hours(23), last_hour, INTERVAL 1 HOUR)) AS hour
    FROM query_table(spans)
),
worst AS (
    SELECT stay_id, hour_ending(CASE WHEN as_known THEN known ELSE time END) AS hour,
        max(score) FILTER (organ = 'respiration') AS respiration,
        max(score) FILTER (organ = 'coagulation') AS coagulation,
        max(score) FILTER (organ = 'liver') AS liver,
        max(score) FILTER (organ = 'cardiovascular') AS cardiovascular,
        max(score) FILTER (organ = 'cns') AS cns,
        max(score) FILTER (organ = 'renal') AS renal
    FROM organ_scores
    GROUP BY ALL
),
daily AS (
    SELECT stay_id, hour, max(COLUMNS(worst.* EXCLUDE (stay_id, hour))) OVER day
    FROM grid LEFT JOIN worst USING (stay_id, hour)
    WINDOW day AS (PARTITION BY stay_id ORDER BY hour ROWS 23 PRECEDING)
    QUALIFY hour >= first_hour
)
SELECT *, list_sum([respiration, coagulation, liver, cardiovascular, cns, renal])::INT AS total
FROM daily;
