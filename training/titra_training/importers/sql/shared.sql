-- What every importer fills, and the words that its scripts share.

CREATE MACRO hours(n) AS to_microseconds((n * 3600e6)::BIGINT);
CREATE MACRO hours_between(earlier, later) AS (epoch_us(later) - epoch_us(earlier)) / 3600e6;
CREATE MACRO hour_ending(time) AS date_trunc('hour', time - INTERVAL 1 MICROSECOND) + hours(1);

-- How far before a stay's start measurements are looked for.
CREATE MACRO lookback() AS INTERVAL 48 HOUR;

-- A spreadsheet would run a cell that starts like a formula.
CREATE MACRO as_text(cell) AS regexp_replace(cell, '^([=+@\t\r-])', '''\1');

-- Everything found for the cohort. `treatment` is null for a measurement. A row with a `remark`
-- is counted under it, and is written only if it is `kept`.
CREATE TABLE facts (
    stay_id BIGINT,
    treatment VARCHAR,
    code VARCHAR,
    time TIMESTAMP,
    end_time TIMESTAMP,
    known TIMESTAMP,
    value DOUBLE,
    text VARCHAR,
    unit VARCHAR,
    remark VARCHAR,
    kept BOOLEAN DEFAULT true
);
