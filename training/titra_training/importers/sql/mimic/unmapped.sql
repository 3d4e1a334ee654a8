-- What was given in the ICU during the cohort's stays and counts towards nothing in the task.

CREATE TABLE unmapped AS
WITH used AS (
    SELECT code FROM vasopressors WHERE is_treatment('vasopressor') OR is_wanted('vasopressor')
    UNION ALL SELECT code FROM drugs WHERE is_loop AND is_treatment('loop_diuretic')
)
SELECT itemid::VARCHAR AS code, label, count(*) AS rows
FROM inputs JOIN cohort USING (stay_id) LEFT JOIN d_items USING (itemid)
WHERE kept AND time < finish AND end_time > start AND coalesce(amount, rate) != 0
    AND coalesce(role, '') NOT IN (FROM used)
    AND (volume IS NULL OR NOT (
        is_wanted('fluid_intake') OR is_treatment('fluids') AND route IS DISTINCT FROM 'other'
    ))
GROUP BY itemid, label;
