-- Sepsis-3: the first suspected infection with a SOFA of 2 or more from 48 h before it to 24 h
-- after it. A stay runs from 28 h before that onset to 52 h after, while in the ICU.

CREATE TABLE spans AS
SELECT stay_id, hour_ending(min(time)) AS first_hour,
    first_hour + hours(ceil(hours_between(min(time), max(time)))) AS last_hour
FROM readings
WHERE code = 'heart_rate' AND icu_id = stay_id
GROUP BY stay_id;

CREATE TABLE sofa AS FROM hourly_sofa('spans', as_known := false);

CREATE TABLE onsets AS
SELECT suspicions.*, hour AS sofa_time, total AS sofa_at_onset
FROM suspicions
ASOF JOIN (FROM sofa WHERE total >= 2) AS high
    ON high.stay_id = suspicions.stay_id AND hour >= onset - hours(48)
WHERE in_icu AND hour <= onset + hours(24)
QUALIFY row_number() OVER (
    PARTITION BY suspicions.stay_id ORDER BY onset, antibiotic_time, culture_time
) = 1;

-- Results come back late. The score could be told once one organ was known to score 2, or two to
-- score 1.
CREATE TABLE sofa_known AS
WITH organs AS (
    SELECT stay_id, min(known) AS failing, min(known) FILTER (score >= 2) AS failing_badly
    FROM organ_scores JOIN onsets USING (stay_id)
    WHERE score >= 1 AND time > sofa_time - hours(24) AND time <= sofa_time
    GROUP BY stay_id, organ
)
SELECT stay_id, least(min(failing_badly), list_sort(list(failing))[2]) AS sofa_known
FROM organs
GROUP BY stay_id;

-- An order with only a date was known by the time that the day's first dose was charted.
CREATE TABLE first_doses AS
SELECT stay_id, min(time) AS first_dose
FROM inputs JOIN onsets USING (stay_id)
WHERE category LIKE '%Antibiotics%' AND kept AND time >= antibiotic_time
GROUP BY stay_id;

CREATE OR REPLACE TABLE cohort AS
SELECT cohort.*, onset, antibiotic_time, culture_time, sofa_time, sofa_at_onset,
    greatest(intime, onset - hours(28)) AS start,
    after_start(start, least(onset + hours(52), outtime, departed)) AS finish,
    greatest(intime, least(antibiotic_known, first_dose), culture_known, sofa_time, sofa_known)
        AS eligible_from,
    stay_id IN (SELECT stay_id FROM inputs) AS treatments_recorded
FROM cohort
LEFT JOIN onsets USING (stay_id)
LEFT JOIN sofa_known USING (stay_id)
LEFT JOIN first_doses USING (stay_id);
