-- One row per admission. MIMIC-III moves the birth of anyone over 89 back to 300 years ago;
-- 91.4 is their median age.

CREATE TABLE admitted AS
WITH aged AS (
    SELECT *, coalesce(
        anchor_age + year(admittime) - anchor_year, hours_between(dob, admittime) / 8765.82
    ) AS years
    FROM admissions LEFT JOIN patients USING (subject_id)
)
SELECT
    hadm_id,
    subject_id AS patient_id,
    admittime,
    least(dischtime, deathtime) AS departed,
    edregtime IS NOT NULL AS through_emergency,
    CASE WHEN years > 150 THEN 91.4 ELSE floor(years * 10) / 10 END AS age,
    CASE gender WHEN 'F' THEN 'female' WHEN 'M' THEN 'male' END AS sex,
    coalesce(lag(dischtime) OVER earlier >= admittime - INTERVAL 30 DAY, false)::INT AS readmission,
    hospital_expire_flag = 1 AS adverse
FROM aged
WINDOW earlier AS (PARTITION BY subject_id ORDER BY admittime, hadm_id);

-- A record that ends before it starts keeps one minute. Most are deaths, so to exclude them
-- would be to exclude by the outcome.
CREATE MACRO after_start(start, finish) AS greatest(finish, start + INTERVAL 1 MINUTE);
