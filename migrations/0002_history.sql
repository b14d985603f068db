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
