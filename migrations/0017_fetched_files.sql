-- The channel from which each file of a linked thread came, so that the right to it can be checked again.
CREATE TABLE fetched_files (
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    source text NOT NULL,
    channel text NOT NULL,
    PRIMARY KEY (thread_id, source)
);
