-- Loop diuretics, each from the best record that there is: MetaVision's for a dose by vein in the
-- ICU; else the eMAR; and on a day that the eMAR does not cover, the order.

CREATE VIEW charted_doses AS
SELECT stay_id, role AS code, time, end_time, amount AS value, amountuom AS unit,
    CASE WHEN NOT kept THEN rewritten() END AS remark, kept
FROM inputs
WHERE role IN (SELECT code FROM drugs WHERE is_loop);

CREATE MACRO under_metavision(admission, moment) AS EXISTS (
    FROM icustays
    WHERE icustays.hadm_id = admission AND moment >= intime AND moment < outtime
        AND dbsource IS DISTINCT FROM 'carevue'
);

CREATE TABLE records AS
SELECT stay_id, loop_records.*,
    sum(try_cast(dose_given AS DOUBLE)) AS dose, max(dose_given_unit) AS dose_unit,
    max(try_cast(infusion_rate AS DOUBLE)) AS rate, max(infusion_rate_unit) AS rate_unit
FROM loop_records JOIN cohort USING (hadm_id) LEFT JOIN emar_detail USING (emar_id)
GROUP BY ALL;

CREATE VIEW recorded_doses AS
WITH judged AS (
    SELECT *, CASE
        WHEN NOT regexp_matches(event_txt, '^(Delayed |Partial )?Administered')
            THEN 'Set aside, loop diuretics recorded as not given'
        WHEN EXISTS (
            FROM charted_doses AS twin
            WHERE twin.kept AND twin.stay_id = records.stay_id AND twin.code = records.code
                AND abs(hours_between(twin.time, records.time)) <= 1
        ) THEN 'Set aside, eMAR doses that the ICU chart repeats'
    END AS remark
    FROM records
    WHERE coalesce(NOT regexp_matches(event_txt, 'Start|Restart|Confirm|Rate|Stop|Infusion'), true)
)
SELECT stay_id, code, time, CASE WHEN event_txt IS NOT NULL THEN dose END AS value,
    dose_unit AS unit, remark, remark IS NULL AS kept
FROM judged;

-- A drip runs at its last stated rate until its next entry, for a day at most.
CREATE VIEW recorded_drips AS
WITH entries AS (
    SELECT stay_id, hadm_id, code, time, event_txt,
        least(lead(time) OVER drip, time + hours(24)) AS end_time,
        last_value(rate IGNORE NULLS) OVER drip AS value,
        last_value(rate_unit IGNORE NULLS) OVER drip AS unit
    FROM records
    WHERE regexp_matches(event_txt, '^(Delayed )?(Started|Restarted|Confirmed|Rate Change|Stopped)')
    WINDOW drip AS (PARTITION BY stay_id, code ORDER BY time, event_txt NOT LIKE '%Stopped%', emar_id)
)
SELECT * EXCLUDE (hadm_id, event_txt)
FROM entries
WHERE event_txt NOT LIKE '%Stopped%' AND end_time > time
    AND NOT under_metavision(entries.hadm_id, entries.time);

-- An order gives a dose as it starts and then at its frequency, or daily, until it stops.
-- One with only dates gives a dose at noon, or on admission if that is later.
CREATE VIEW ordered_doses AS
WITH timed AS (
    SELECT stay_id, hadm_id, start, code, dose, unit, route,
        stoptime < starttime AS cancelled,
        starttime + hours(12 * getvariable('dates_only')::INT) AS first_dose,
        least(coalesce(stoptime, starttime), finish) - INTERVAL 1 SECOND AS last_dose,
        24 / CASE WHEN doses_per_24_hrs > 0 THEN least(doses_per_24_hrs, 24) ELSE 1 END AS every
    FROM orders JOIN cohort USING (hadm_id)
    WHERE is_loop AND coalesce(route NOT IN ('IM', 'IH', 'NEB', 'SC'), true)
),
due AS (
    SELECT *, unnest(generate_series(first_dose, greatest(first_dose, last_dose), hours(every))) AS planned,
    FROM timed
),
placed AS (
    SELECT *, CASE WHEN getvariable('dates_only') AND planned::DATE = start::DATE
        THEN greatest(planned, start) ELSE planned END AS time
    FROM due
)
SELECT stay_id, code, time, dose AS value, unit, cancelled IS NOT true AS kept,
    CASE WHEN cancelled THEN 'Set aside, orders that stop before they start'
        ELSE 'Loop diuretic doses taken from orders, for want of a record of giving' END AS remark
FROM placed
WHERE (hadm_id, time::DATE) NOT IN (SELECT (hadm_id, day) FROM recorded_days)
    AND NOT (coalesce(route LIKE 'IV%', false) AND under_metavision(placed.hadm_id, placed.time));

INSERT INTO facts BY NAME
SELECT stay_id, 'loop_diuretic' AS treatment, code, time, end_time, unit, remark,
    CASE WHEN count(value) = count(*) THEN sum(value) END AS value, coalesce(kept, true) AS kept
FROM (
    FROM charted_doses
    UNION ALL BY NAME FROM recorded_doses
    UNION ALL BY NAME FROM recorded_drips
    UNION ALL BY NAME FROM ordered_doses
)
GROUP BY stay_id, code, time, end_time, unit, remark, kept;
