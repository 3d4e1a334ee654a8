-- ICU stays, and each time that infection was suspected: a culture and then an antibiotic within
-- 72 h, or an antibiotic and then a culture within 24 h. The earlier of the two is the onset.
-- Where either has only a date, days are compared.

CREATE TABLE cohort AS
SELECT stay_id, stay_id AS icu_id, admitted.*, intime,
    coalesce(outtime, departed) AS outtime,
    intime AS entered,
    coalesce(outtime, departed) AS exited,
    row_number() OVER (PARTITION BY hadm_id ORDER BY intime, stay_id) = 1 AS is_first
FROM icustays JOIN admitted USING (hadm_id);

CREATE TABLE suspicions AS
WITH antibiotics AS (
    SELECT DISTINCT stay_id, patient_id, starttime AS time, known, known > starttime AS dated,
        greatest(starttime, known - INTERVAL 1 SECOND) >= intime AND starttime < outtime AS in_icu
    FROM orders JOIN cohort USING (hadm_id)
    WHERE code = 'antibiotic' AND is_first
),
cultures AS (
    SELECT DISTINCT subject_id AS patient_id, coalesce(charttime, chartdate) AS time,
        coalesce(charttime, chartdate + hours(24)) AS known, charttime IS NULL AS dated
    FROM microbiologyevents
),
pairs AS (
    SELECT stay_id, in_icu, a.time AS antibiotic_time, a.known AS antibiotic_known,
        c.time AS culture_time, c.known AS culture_known,
        CASE WHEN a.dated OR c.dated THEN 24 * date_diff('day', c.time, a.time)
            ELSE hours_between(c.time, a.time) END AS delay
    FROM antibiotics a JOIN cultures c USING (patient_id)
)
SELECT * EXCLUDE (delay), CASE WHEN delay >= 0 THEN culture_time ELSE antibiotic_time END AS onset
FROM pairs
WHERE delay BETWEEN -24 AND 72
QUALIFY row_number() OVER (
    PARTITION BY stay_id, antibiotic_time ORDER BY delay < 0, culture_known, culture_time
) = 1;
