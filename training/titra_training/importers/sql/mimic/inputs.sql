-- What was given in the ICU, each row with the time that it ran.
--
-- MetaVision records that time. CareVue records moments: a rate holds until the drug's next rate,
-- for 4 h at most; an amount ran since the order's last amount if that is within 4 h, and
-- otherwise in the hour before.

CREATE MACRO millilitres(amount, unit) AS
    amount * CASE lower(unit) WHEN 'ml' THEN 1 WHEN 'cc' THEN 1 WHEN 'l' THEN 1e3 WHEN 'ul' THEN 1e-3 END;

CREATE TABLE inputs AS
WITH metavision AS (
    SELECT stay_id, itemid, starttime AS time, endtime AS end_time, amount, amountuom, rate, rateuom,
        ordercategoryname AS category,
        statusdescription IS DISTINCT FROM 'Rewritten' AS kept,
        rate IS NULL AND ordercategorydescription IN ('Drug Push', 'Bolus') AS is_push,
        NOT is_push AS is_drip,
        CASE
            WHEN category LIKE '16-%' THEN 'elsewhere'
            WHEN regexp_matches(category, 'Non IV|Enteral|Oral') THEN 'other'
            WHEN category IS NOT NULL THEN 'vein'
        END AS route
    FROM in_cohort('inputevents')
),
carevue AS (
    SELECT *, coalesce(stopped IN ('Stopped', 'D/C''d'), false) AS has_stopped
    FROM in_cohort('inputevents_cv')
),
amounts AS (
    SELECT stay_id, itemid, charttime AS end_time, sum(amount) AS amount, amountuom,
        CASE
            WHEN regexp_matches(originalroute, '^(Intravenous|IV |Drip)') THEN 'vein'
            WHEN originalroute IS NOT NULL THEN 'other'
        END AS route,
        linkorderid
    FROM carevue
    WHERE amount IS NOT NULL
    GROUP BY ALL
),
rates AS (
    SELECT stay_id, itemid, charttime AS time,
        max(CASE WHEN has_stopped THEN 0 ELSE rate END) AS rate,
        arg_max(rateuom, rate) AS rateuom
    FROM carevue
    WHERE rate IS NOT NULL OR has_stopped
    GROUP BY ALL
),
given AS (
    FROM metavision
    UNION ALL BY NAME
    SELECT * EXCLUDE (linkorderid), true AS kept,
        CASE WHEN lag(end_time) OVER same_order >= end_time - hours(4)
            THEN lag(end_time) OVER same_order ELSE end_time - hours(1) END AS time
    FROM amounts
    WINDOW same_order AS (PARTITION BY stay_id, itemid, linkorderid ORDER BY end_time, amount)
    UNION ALL BY NAME
    SELECT *, true AS kept, true AS is_drip,
        least(lead(time) OVER same_drug, time + hours(4)) AS end_time
    FROM rates LEFT JOIN (SELECT itemid, role AS drug FROM roles) USING (itemid)
    WINDOW same_drug AS (PARTITION BY stay_id, coalesce(drug, itemid::VARCHAR) ORDER BY time, rate)
)
SELECT given.* EXCLUDE (drug) REPLACE (
        CASE WHEN role IN ('given elsewhere', 'operating room') THEN 'elsewhere' ELSE route END AS route
    ),
    role,
    millilitres(amount, amountuom) AS volume
FROM given LEFT JOIN roles USING (itemid);

DROP TABLE inputevents;
DROP TABLE inputevents_cv;
