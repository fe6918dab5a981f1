-- Format 1. This runs as the body of one DO statement, and only if there are no tables yet.

CREATE TABLE fwdsupervisor.format (version integer NOT NULL);
INSERT INTO fwdsupervisor.format VALUES (1);

-- A cluster's row is locked by each append and never updated, so that another
-- program's long transaction leaves no dead rows in the way.
CREATE TABLE fwdsupervisor.clusters (cluster text COLLATE "C" PRIMARY KEY);

CREATE TABLE fwdsupervisor.entries (
	cluster text COLLATE "C",
	index bigint,
	hash bytea NOT NULL,    -- of the hash before and the batch, so of the whole history
	growth bigint NOT NULL, -- of the log since a snapshot was last due
	batch bytea NOT NULL,
	PRIMARY KEY (cluster, index)
);

CREATE TABLE fwdsupervisor.snapshots (
	cluster text COLLATE "C" PRIMARY KEY,
	index bigint NOT NULL DEFAULT 0,
	hash bytea NOT NULL DEFAULT '',
	state bytea NOT NULL DEFAULT ''
);

-- The hashes of trimmed entries, by which a member that is far behind still knows its log.
CREATE TABLE fwdsupervisor.trails (
	cluster text COLLATE "C",
	first bigint,
	last bigint NOT NULL,
	hashes bytea NOT NULL,
	PRIMARY KEY (cluster, first)
);

-- Raises FW001 unless the log continues the history that a member has applied.
CREATE FUNCTION fwdsupervisor.verify(name text, seen bigint, seen_hash bytea) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
	stored bytea;
BEGIN
	IF seen = 0 THEN
		RETURN;
	END IF;
	SELECT hash INTO stored FROM fwdsupervisor.entries WHERE cluster = name AND index = seen;
	IF NOT FOUND THEN
		SELECT substring(hashes FROM (seen - first)::integer * 16 + 1 FOR 16) INTO stored
		FROM fwdsupervisor.trails WHERE cluster = name AND seen BETWEEN first AND last;
	END IF;
	IF stored = seen_hash THEN
		RETURN;
	ELSIF stored IS NULL AND EXISTS (SELECT FROM fwdsupervisor.trails WHERE cluster = name AND first > seen) THEN
		RAISE 'this member is too far behind, at entry %, to tell whether the log was rewound', seen USING ERRCODE = 'FW001';
	END IF;
	RAISE 'the log was rewound or replaced: entry %, which this member has applied, is %',
		seen, CASE WHEN stored IS NULL THEN 'gone' ELSE 'different' END USING ERRCODE = 'FW001';
END $$;

-- Appends new_batch unless it is null, and returns what follows the entry seen:
-- batches, each behind its length, and the hash of the last of them.
CREATE PROCEDURE fwdsupervisor.exchange(
	name text, seen bigint, seen_hash bytea, new_batch bytea, channel text, snapshot_after bigint,
	INOUT head bigint DEFAULT NULL, INOUT snapshot_due boolean DEFAULT false,
	INOUT batches bytea DEFAULT '', INOUT last_hash bytea DEFAULT '')
LANGUAGE plpgsql AS $$
DECLARE
	head_hash bytea;
	grown bigint;
	entry record;
	parts bytea[];
	size bigint := 0;
BEGIN
	IF new_batch IS NOT NULL THEN
		SET LOCAL synchronous_commit = on;
		PERFORM FROM fwdsupervisor.clusters WHERE cluster = name FOR UPDATE;
		IF NOT FOUND THEN
			RAISE 'the log was rewound or replaced: the cluster is gone' USING ERRCODE = 'FW001';
		END IF;
	END IF;
	SELECT index, hash, growth INTO head, head_hash, grown
	FROM fwdsupervisor.entries WHERE cluster = name ORDER BY index DESC LIMIT 1;
	IF NOT FOUND THEN
		head := 0; head_hash := ''; grown := 0;
	END IF;
	IF head <> seen OR head_hash <> seen_hash THEN
		PERFORM fwdsupervisor.verify(name, seen, seen_hash);
	END IF;

	IF new_batch IS NOT NULL THEN
		head := head + 1;
		grown := grown + length(new_batch) + 2048;
		IF grown >= snapshot_after THEN
			-- The larger the state, the rarer its snapshots.
			snapshot_due := grown >= (SELECT length(state) FROM fwdsupervisor.snapshots WHERE cluster = name);
		END IF;
		INSERT INTO fwdsupervisor.entries VALUES (name, head, substring(sha256(head_hash || new_batch) FOR 16),
			CASE WHEN snapshot_due THEN 0 ELSE grown END, new_batch);
		PERFORM pg_notify(channel, head::text);
		-- From its lock to here, the statement never waits for the network.
		COMMIT;
	END IF;

	FOR entry IN SELECT index, hash, batch FROM fwdsupervisor.entries
		WHERE cluster = name AND index > seen ORDER BY index LIMIT 1024
	LOOP
		EXIT WHEN entry.index <> seen + 1 OR size > 1048576;
		parts := array_append(parts, int4send(length(entry.batch)) || entry.batch);
		seen := entry.index; last_hash := entry.hash; size := size + length(entry.batch);
	END LOOP;
	SELECT string_agg(part, '') INTO batches FROM unnest(parts) part;
END $$;

-- Stores a snapshot, and trims the log up to the one before it, so that members
-- that are a little behind need neither.
CREATE PROCEDURE fwdsupervisor.compact(name text, seen bigint, seen_hash bytea, new_state bytea, trail_length bigint)
LANGUAGE plpgsql AS $$
DECLARE
	previous bigint;
BEGIN
	SELECT index INTO previous FROM fwdsupervisor.snapshots WHERE cluster = name FOR UPDATE;
	IF seen > previous THEN
		PERFORM fwdsupervisor.verify(name, seen, seen_hash);
		UPDATE fwdsupervisor.snapshots SET index = seen, hash = seen_hash, state = new_state WHERE cluster = name;
		DELETE FROM fwdsupervisor.trails WHERE cluster = name AND last < previous - trail_length;
		WITH trimmed AS (DELETE FROM fwdsupervisor.entries WHERE cluster = name AND index <= previous RETURNING index, hash)
		INSERT INTO fwdsupervisor.trails
		SELECT name, min(index), max(index), string_agg(hash, '' ORDER BY index) FROM trimmed HAVING count(*) > 0;
	END IF;
	COMMIT;
END $$;
