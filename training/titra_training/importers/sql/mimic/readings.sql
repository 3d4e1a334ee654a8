-- Measurements and notes from the chart and the laboratory. `known` is when a row was stored.

-- The cohort's stay for each ICU stay, or for a row that names only its admission.
CREATE MACRO in_cohort(source) AS TABLE
SELECT cohort.stay_id, given.stay_id AS icu_id, given.* EXCLUDE (stay_id, hadm_id)
FROM query_table(source) AS given JOIN cohort USING (hadm_id)
WHERE coalesce(given.stay_id = cohort.icu_id, true);

-- A result beyond the assay's range has no number, only text such as "<0.2." or "LESS THAN 10".
CREATE MACRO bound_in(text) AS try_cast(
    regexp_extract(upper(text), '^(?:[<>]=?|LESS THAN|GREATER THAN) *(\d*\.?\d+)(?:\.? |\.?$)', 1)
    AS DOUBLE
);

CREATE TABLE readings AS
WITH labs AS (
    SELECT stay_id, labevents.*, labevents.hadm_id IS NOT NULL AS on_admission,
        coalesce(specimen_id, epoch(charttime)::BIGINT) AS specimen,
        CASE WHEN valuenum IS NULL THEN coalesce(bound_in(value), bound_in(comments)) END AS bound
    FROM labevents JOIN cohort ON subject_id = patient_id
    WHERE charttime BETWEEN entered - lookback() AND exited + hours(24)
),
specimens AS (
    SELECT stay_id, specimen, bool_and(value LIKE 'ART%') AS arterial
    FROM labs JOIN measures USING (itemid)
    WHERE code = 'specimen type' AND value != '___'
    GROUP BY ALL
),
charted AS (
    SELECT stay_id, icu_id, itemid, charttime, storetime, value, valuenum, valueuom,
        coalesce(error = 1 OR stopped = 'D/C''d', false) AS withdrawn
    FROM in_cohort('chartevents')
    UNION ALL BY NAME
    SELECT stay_id, itemid, charttime, storetime, value, coalesce(valuenum, bound) AS valuenum,
        valueuom, false AS withdrawn, bound, specimen, arterial, on_admission
    FROM labs LEFT JOIN specimens USING (stay_id, specimen)
),
judged AS (
    SELECT *,
        code = 'fio2' AND valuenum > 0.2 AND valuenum <= 1 AS is_fraction,
        built_in AND (unit = 'Cel' AND valuenum BETWEEN 77 AND 113
            OR unit = '[degF]' AND valuenum BETWEEN 25 AND 45) AS other_scale,
        CASE
            WHEN withdrawn THEN 'Set aside, marked as an error or withdrawn'
            WHEN NOT arterial AND code IN ('ph', 'pao2', 'paco2', 'base_excess')
                THEN 'Set aside, blood gas results that are not arterial'
            WHEN valuenum IS NULL AND code NOT LIKE '% %' THEN 'Set aside, results with no number'
        END AS fault
    FROM charted JOIN measures USING (itemid)
    WHERE charttime IS NOT NULL
)
SELECT stay_id, icu_id, itemid, code, specimen, arterial, on_admission,
    charttime AS time,
    greatest(charttime, storetime) AS known,
    CASE WHEN is_fraction THEN round(100 * valuenum, 6) ELSE valuenum END AS value,
    CASE WHEN code IN ('gcs_verbal', 'oxygen device', 'ventilator mode', 'significant event')
        THEN trim(judged.value) END AS text,
    CASE
        WHEN other_scale THEN CASE unit WHEN 'Cel' THEN '[degF]' ELSE 'Cel' END
        WHEN built_in THEN unit
        ELSE valueuom
    END AS unit,
    coalesce(fault, CASE
        WHEN other_scale THEN 'Temperatures under the other scale''s item, read on their own'
        WHEN is_fraction THEN 'FiO2 as a fraction, turned into percent'
        WHEN bound IS NOT NULL THEN 'Bounds such as <0.01, read as the bound'
    END) AS remark,
    fault IS NULL AS kept
FROM judged;

DROP TABLE chartevents;
DROP TABLE labevents;

CREATE TABLE urine AS
SELECT stay_id, icu_id, charttime AS time, greatest(charttime, max(storetime)) AS known,
    sum(CASE WHEN role = 'bladder irrigant' THEN -abs(value) ELSE value END) AS value
FROM in_cohort('outputevents') JOIN roles USING (itemid)
WHERE role IN ('urine', 'bladder irrigant') AND value IS NOT NULL AND iserror IS DISTINCT FROM 1
GROUP BY stay_id, icu_id, charttime;
