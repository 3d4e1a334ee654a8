-- The loop diuretics in the electronic administration record (eMAR), and the days that it covers.

CREATE TABLE loop_records AS
SELECT hadm_id, emar_id, charttime AS time, event_txt, code
FROM emar
JOIN (SELECT DISTINCT medication FROM emar) AS names USING (medication)
JOIN drugs ON is_loop AND regexp_matches(lower(names.medication), pattern);

CREATE TABLE recorded_days AS SELECT DISTINCT hadm_id, charttime::DATE AS day FROM emar;

DROP TABLE emar;
