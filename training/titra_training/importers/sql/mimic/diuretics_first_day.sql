-- Oxygen and operations up to 24 h after admission. MIMIC charts oxygen only in the ICU, and shows
-- an operation by what surrounds it: a trip to theatre or recovery, or fluids in or out there.

CREATE VIEW on_oxygen AS
SELECT stay_id
FROM (
    SELECT stay_id, time FROM ventilation
    UNION ALL
    SELECT stay_id, time FROM readings
    WHERE kept AND itemid != 50816 AND CASE code
        WHEN 'oxygen_flow' THEN value > 0
        WHEN 'fio2' THEN value > 21 AND value <= 100
        WHEN 'oxygen device' THEN text NOT IN ('None', 'Other', 'Other/Remarks')
    END
) JOIN cohort USING (stay_id)
WHERE time <= eligible_from;

CREATE VIEW operated AS
SELECT stay_id
FROM (
    SELECT hadm_id, intime AS time FROM transfers
    UNION ALL
    SELECT stay_id, time FROM readings
    WHERE kept AND code = 'significant event' AND text IN ('OR Sent', 'OR Received')
    UNION ALL
    SELECT stay_id, time FROM inputs WHERE kept AND role = 'operating room' AND amount > 0
    UNION ALL
    SELECT hadm_id, charttime FROM outputevents JOIN roles USING (itemid)
    WHERE role = 'operating room' AND value > 0 AND iserror IS DISTINCT FROM 1
    UNION ALL
    SELECT stay_id, time FROM procedures WHERE role = 'operating room'
) JOIN cohort USING (hadm_id)
WHERE time <= eligible_from;
