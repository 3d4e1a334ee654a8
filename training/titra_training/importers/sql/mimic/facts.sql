-- Features, fluids and vasopressors under the task's names.
-- Titra counts a repeated event once, so bags and lines that run side by side are added up here.

CREATE MACRO is_wanted(name) AS name IN (SELECT code FROM wanted);
CREATE MACRO is_treatment(name) AS name IN (FROM treatments);

INSERT INTO facts BY NAME
SELECT stay_id, code, time, known, value, unit, remark, kept
FROM readings JOIN cohort USING (stay_id)
WHERE time < finish AND is_wanted(code);

INSERT INTO facts BY NAME
SELECT stay_id, 'urine_output' AS code, time, known, value, 'mL' AS unit FROM urine;

INSERT INTO facts BY NAME
SELECT stay_id, 'fluid_intake' AS code, time, end_time, round(sum(volume), 6) AS value, 'mL' AS unit
FROM inputs
WHERE kept AND volume IS NOT NULL AND is_wanted('fluid_intake')
GROUP BY stay_id, time, end_time;

INSERT INTO facts BY NAME
SELECT stay_id, code, time, end_time, 1 AS value
FROM (
    SELECT stay_id, 'ventilated' AS code, time, end_time FROM ventilation
    UNION
    SELECT stay_id, 'vasopressor', time, end_time FROM inputs
    WHERE kept AND rate > 0 AND role IN (SELECT code FROM vasopressors)
    UNION
    SELECT stay_id, code, known, greatest(known, stoptime) FROM orders JOIN cohort USING (hadm_id)
    WHERE NOT is_loop AND coalesce(stoptime >= starttime, true)
        AND route NOT IN ('IH', 'NEB', 'NU', 'NAS', 'PR', 'VG')
)
WHERE is_wanted(code);

CREATE MACRO rewritten() AS 'Set aside, orders that were rewritten';

INSERT INTO facts BY NAME
WITH fluids AS (
    SELECT *, CASE
        WHEN NOT kept THEN rewritten()
        WHEN route = 'elsewhere' THEN 'Set aside, totals of fluids given outside the ICU'
        WHEN route IS NULL THEN 'Set aside, fluids with no route'
    END AS remark
    FROM inputs
    WHERE volume IS NOT NULL AND route IS DISTINCT FROM 'other' AND is_treatment('fluids')
)
SELECT stay_id, 'fluids' AS treatment, 'fluids' AS code, time, end_time, 'mL' AS unit,
    CASE WHEN min(volume) < 0 THEN min(volume) ELSE round(sum(volume), 6) END AS value,
    remark, remark IS NULL AS kept
FROM fluids
GROUP BY stay_id, time, end_time, remark, CASE WHEN remark IS NOT NULL THEN (itemid, volume) END;

-- Items that only their label shows to be a vasopressor. Their units are not to be trusted.
CREATE TABLE by_label AS
SELECT itemid, min(code) AS code
FROM d_items JOIN vasopressors ON regexp_matches(lower(label), pattern)
WHERE itemid NOT IN (SELECT itemid FROM roles)
GROUP BY itemid;

-- Some stays chart vasopressin in units per hour under the label of units per minute.
INSERT INTO facts BY NAME
WITH drips AS (
    SELECT *, coalesce(code, role) AS agent,
        CASE WHEN NOT kept THEN rewritten() WHEN is_push THEN 'Set aside, vasopressor pushes' END AS fault,
        CASE
            WHEN code IS NOT NULL THEN 'Unknown dose, a vasopressor under an unlisted item'
            WHEN role = 'vasopressin' AND rateuom IN ('Umin', 'units/min') AND rate > 0.2
                THEN 'Unknown dose, vasopressin above 0.2 U/min'
            WHEN rate != 0 AND rateuom IS NULL OR rate IS NULL
                THEN 'Unknown dose, a vasopressor without a rate or its unit'
        END AS doubt
    FROM inputs LEFT JOIN by_label USING (itemid)
    WHERE is_treatment('vasopressor') AND (
        code IS NOT NULL AND coalesce(amount, rate) != 0
        OR role IN (SELECT code FROM vasopressors) AND (is_drip OR is_push) AND rate IS DISTINCT FROM 0
    )
)
SELECT stay_id, 'vasopressor' AS treatment, agent AS code, time, end_time, rateuom AS unit,
    CASE WHEN doubt IS NULL THEN sum(rate) END AS value,
    coalesce(fault, doubt) AS remark, fault IS NULL AS kept
FROM drips
GROUP BY stay_id, agent, time, end_time, rateuom, fault, doubt;
