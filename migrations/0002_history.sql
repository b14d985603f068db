-- Everything said in a thread, in the order in which the team learnt of it.
CREATE TABLE history (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    ref text NOT NULL,
    -- Null for the team's own answers.
    speaker text,
    text text NOT NULL,
    UNIQUE (thread_id, ref)
);
CREATE INDEX ON history (thread_id, id);

-- What the older part of a thread's history comes to.
CREATE TABLE summaries (
    thread_id text PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    text text NOT NULL DEFAULT '',
    -- The last history entry that is folded in.
    through bigint NOT NULL DEFAULT 0,
    -- Raised by each edit or deletion, so that a summary of the old words is refused.
    revision bigint NOT NULL DEFAULT 0
);

-- Long results, kept whole while supervisors work from digests.
CREATE TABLE notes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    name text NOT NULL,
    text text NOT NULL,
    UNIQUE (thread_id, name)
);
