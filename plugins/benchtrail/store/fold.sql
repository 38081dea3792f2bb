-- The fold: `observations` and `decisions` in, the view `merged` out. It depends on no order of arrival
-- but the one that the names of the files (`batch`) fix for every reader. The tables are narrow, so that
-- a run's figures are read only by the query that wants them.

-- Of the readings of one run, the latest revision counts, and among equals the first stored.
CREATE TABLE outdated AS
SELECT id, batch
FROM observations
WHERE id IN (SELECT id FROM observations GROUP BY id HAVING count(*) > 1)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY revision DESC, batch) > 1;

CREATE TABLE replaced AS
SELECT DISTINCT unnest(replaces) AS id, id AS successor FROM observations WHERE replaces IS NOT NULL;

CREATE VIEW readings AS
SELECT * FROM observations ANTI JOIN outdated USING (id, batch) ANTI JOIN replaced USING (id);

-- Twins are forms of one run with equal fingerprints, in one folder or in a folder and its parent.
-- Headline figures do repeat over many nights, so a file goes with its namesake, never with one from days apart,
-- and with none if either side still has a choice.
CREATE TABLE twins AS
WITH candidates AS (
    SELECT id, benchmark, fingerprint, if(dated_by IN ('file', 'path'), time, NULL) AS time,
        regexp_replace(path, '(\.[a-z]+)+$', '') AS stem,
        list_position(['console', 'json', 'summary', 'csv'], form) AS rank,
        regexp_replace('/' || path, '/[^/]*$', '') AS folder,
        regexp_replace('/' || path, '(/[^/]*){1,2}$', '') AS parent
    FROM readings
    WHERE fingerprint IN (
        SELECT fingerprint FROM observations
        WHERE fingerprint IN (SELECT fingerprint FROM observations WHERE form <> 'console')
        GROUP BY fingerprint HAVING min(form) <> max(form)
    )
), namesakes AS (
    SELECT twin.id, twin.rank, twin.time, twin.folder, shown AS other, false AS named_apart
    FROM candidates AS twin JOIN candidates AS shown USING (benchmark, fingerprint, stem)
    WHERE shown.rank < twin.rank AND coalesce(abs(epoch(twin.time) - epoch(shown.time)), 0) < 36 * 3600
), uncrowded AS (
    -- Among so many equal figures in one folder, only a name can tell which goes with which.
    FROM candidates QUALIFY count(*) OVER (PARTITION BY benchmark, fingerprint, folder, rank) <= 100
), neighbours AS (
    SELECT twin.id, twin.rank, twin.time, twin.folder, shown AS other, true AS named_apart
    FROM (SELECT *, unnest([folder, parent]) AS place FROM uncrowded ANTI JOIN namesakes USING (id)) AS twin
    JOIN uncrowded AS shown USING (benchmark, fingerprint) WHERE twin.place = shown.folder
    UNION
    SELECT twin.id, twin.rank, twin.time, twin.folder, shown AS other, true AS named_apart
    FROM (FROM uncrowded ANTI JOIN namesakes USING (id)) AS twin
    JOIN uncrowded AS shown USING (benchmark, fingerprint) WHERE twin.folder = shown.parent
), pairs AS (
    SELECT id, rank, other.id AS shown, named_apart FROM (FROM namesakes UNION ALL FROM neighbours)
    WHERE other.rank < rank AND coalesce(abs(epoch(time) - epoch(other.time)), 0) < 36 * 3600
    QUALIFY rank() OVER (PARTITION BY id ORDER BY other.rank, folder <> other.folder) = 1
), closest AS (
    SELECT * FROM pairs QUALIFY rank() OVER (PARTITION BY shown, rank ORDER BY named_apart) = 1
)
SELECT id, rank, shown FROM closest
QUALIFY count(*) OVER (PARTITION BY id) = 1 AND count(*) OVER (PARTITION BY shown, rank) = 1;

-- A decision holds for a run under any id that it has had.
CREATE TABLE decided AS
SELECT coalesce(twins.shown, finished.id) AS id,
    max(position) FILTER (NOT is_relabel) AS exclusion,
    string_agg(position::VARCHAR, ' ') FILTER (is_relabel) AS relabels
FROM (
    WITH RECURSIVE followed AS (
        SELECT * FROM decisions
        UNION
        SELECT followed.* REPLACE (successor AS id) FROM followed JOIN replaced USING (id)
    )
    SELECT * FROM followed
) AS finished
LEFT JOIN twins USING (id)
GROUP BY 1;

CREATE VIEW merged AS
WITH extras AS (
    SELECT shown AS id, key, dimensions, context, metrics, time, dated_by, ingest, dag, batch, status, error, twin_ids
    FROM readings
    JOIN (SELECT shown, arg_min(id, rank) AS id, list(id ORDER BY rank) AS twin_ids FROM twins GROUP BY shown)
        USING (id)
)
SELECT run.id, run.benchmark, run.path, run.path_order, run.line, run.batch, decided.exclusion,
    -- Runs that agree in these three have the same labels.
    run.key, coalesce(twin.key, 0) AS twin_key, coalesce(decided.relabels, '') AS relabels,
    run.dimensions, twin.dimensions AS twin_dimensions,
    -- Only one form may count the failed requests.
    if(twin.status IN ('partial', 'failed') AND run.status = 'complete', twin.status, run.status) AS status,
    run.status AS stored_status,
    coalesce(run.error, twin.error) AS error,
    if(twin.dated_by = 'file' AND run.dated_by <> 'file', twin.time, run.time) AS time,
    if(twin.dated_by = 'file', 'file', run.dated_by) AS dated_by,
    -- The run belongs to the ingest that met it first, so that it is exported once.
    if(twin.batch < run.batch, twin.ingest, run.ingest) AS ingest,
    if(twin.batch < run.batch, twin.dag, run.dag) AS dag,
    if(twin.id IS NULL, run.context, json_merge_patch(twin.context, run.context)::VARCHAR) AS context,
    if(twin.id IS NULL, run.metrics, json_merge_patch(twin.metrics, run.metrics)::VARCHAR) AS metrics,
    list_concat(run.replaces, twin.twin_ids) AS replaces
FROM readings AS run
ANTI JOIN twins USING (id)
LEFT JOIN extras AS twin USING (id)
LEFT JOIN decided USING (id);
