-- Admissions, each until its last window closes. Who belongs is settled after 24 h.

CREATE TABLE cohort AS
WITH windowed AS (
    SELECT *, CASE WHEN getvariable('anchored') THEN time_bucket(
        hours(getvariable('step')),
        admittime + hours(getvariable('shortest')) - INTERVAL 1 MICROSECOND,
        DATE '2000-01-01' + getvariable('anchor')
    ) ELSE admittime END + hours(getvariable('step') * getvariable('windows')) AS horizon
    FROM admitted
)
SELECT hadm_id AS stay_id, NULL::INTEGER AS icu_id, *,
    admittime AS start,
    after_start(admittime, least(departed, horizon)) AS finish,
    admittime + hours(24) AS eligible_from,
    hadm_id IN (FROM prescribed) AS treatments_recorded,
    admittime AS entered,
    finish AS exited
FROM windowed;
