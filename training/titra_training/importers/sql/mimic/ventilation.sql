-- Invasive ventilation. MetaVision records its start and end. In CareVue a ventilator mode holds
-- for 6 h, or until an extubation or another oxygen device is charted.

CREATE TABLE procedures AS
SELECT stay_id, role, starttime AS time, endtime AS end_time
FROM in_cohort('procedureevents') JOIN roles USING (itemid)
WHERE statusdescription IS DISTINCT FROM 'Rewritten';

CREATE TABLE ventilation AS
WITH signs AS (
    SELECT stay_id, time, bool_or(code = 'ventilator mode' OR text = 'Ventilator') AS is_on
    FROM readings
    WHERE kept AND text != 'Other/Remarks' AND (itemid IN (467, 720) OR text LIKE '%Extubat%')
    GROUP BY ALL
)
SELECT stay_id, time,
    least(lead(time) OVER (PARTITION BY stay_id ORDER BY time), time + hours(6)) AS end_time
FROM signs
QUALIFY is_on
UNION ALL
SELECT stay_id, time, end_time FROM procedures WHERE role = 'invasive ventilation';
