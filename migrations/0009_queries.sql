-- What the data tools were asked in a thread, for follow-up questions.
CREATE TABLE queries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    -- Empty for a query on the thread's own tables.
    database text NOT NULL,
    sql text NOT NULL,
    -- The first rows, as the agent saw them.
    result text NOT NULL,
    file_ids bigint[] NOT NULL
);
CREATE INDEX ON queries (thread_id);

-- A result quotes its files, so it must not outlive them.
CREATE FUNCTION forget_queries() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM queries WHERE thread_id = OLD.thread_id AND OLD.id = ANY(file_ids);
    RETURN NULL;
END $$;
CREATE TRIGGER forget_queries AFTER DELETE ON files FOR EACH ROW EXECUTE FUNCTION forget_queries();

-- The files that hold a database's rows. CSV has no types, so they are kept here.
CREATE TABLE saved_results (
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    name text NOT NULL,
    -- Not jsonb, which would lose the columns' order.
    columns json NOT NULL,
    PRIMARY KEY (thread_id, name)
);
