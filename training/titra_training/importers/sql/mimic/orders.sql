-- Orders for the drugs in `drugs`, other than for the skin, eyes and ears.
-- Of an order with only a date, nothing is `known` until that day has ended.

CREATE TABLE orders AS
WITH names AS (
    SELECT drug, code, is_loop
    FROM (SELECT DISTINCT drug FROM prescriptions)
    JOIN drugs ON regexp_matches(lower(drug), pattern)
    WHERE NOT regexp_matches(lower(drug), 'cream|desensitization|ophth oint|gel')
)
SELECT hadm_id, code, is_loop, starttime, stoptime, route, doses_per_24_hrs,
    try_cast(dose_val_rx AS DOUBLE) AS dose,
    dose_unit_rx AS unit,
    starttime + hours(24 * getvariable('dates_only')::INT) AS known
FROM prescriptions JOIN names USING (drug)
WHERE starttime IS NOT NULL
    AND drug_type IS DISTINCT FROM 'BASE'
    AND (NOT regexp_matches(upper(route), '^(O[USD]|A[USD]|TP)$|EAR|EYE') OR is_loop);

CREATE TABLE prescribed AS SELECT DISTINCT hadm_id FROM prescriptions;

DROP TABLE prescriptions;
