-- SOFA as it could be told at each hour of the stay. With no organ scored there is none.

CREATE VIEW stay_hours AS
SELECT stay_id, hour_ending(start) AS first_hour, finish AS last_hour FROM cohort;

INSERT INTO facts BY NAME
SELECT stay_id, 'sofa' AS code, hour AS time, total AS value
FROM hourly_sofa('stay_hours', as_known := true)
WHERE total IS NOT NULL;
