-- A thread's id is "workspace:channel:root ts", and is also its LangGraph thread id.
-- Every table derives its workspace from it, so the two can never disagree.
CREATE TABLE threads (
    id text PRIMARY KEY,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(id, ':', 1)) STORED,
    channel text NOT NULL GENERATED ALWAYS AS (split_part(id, ':', 2)) STORED,
    -- Raised by each job. Whoever holds an older one has been replaced, and may not write.
    epoch bigint NOT NULL DEFAULT 0,
    -- The ts up to which Slack's own copy of the thread has been read.
    read_until text,
    -- When it was last looked at for mentions whose events never came.
    checked_at timestamptz NOT NULL DEFAULT now(),
    active_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON threads (active_at);

CREATE FUNCTION assert_epoch(thread text, held bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The lock keeps the epoch from moving until the caller's writes are committed.
    PERFORM FROM threads WHERE id = thread AND epoch = held FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'thread % has moved past epoch %', thread, held USING ERRCODE = 'TT001';
    END IF;
END $$;

CREATE TABLE files (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    -- Slack's file id, or for a file that an agent made, its hash and name.
    source text NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    sha256 text NOT NULL,
    UNIQUE (thread_id, source),
    UNIQUE (thread_id, name)
);
CREATE INDEX ON files (source);

CREATE TABLE file_chunks (
    file_id bigint NOT NULL REFERENCES files ON DELETE CASCADE,
    thread_id text NOT NULL,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    start bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (file_id, start)
);
-- Compressing would make storing a large file over three times as slow.
ALTER TABLE file_chunks ALTER content SET STORAGE EXTERNAL;
