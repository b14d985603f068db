-- The start of what the call or the member returned, and the sources that it names.
ALTER TABLE steps ADD result text NOT NULL DEFAULT '';

-- Each config under which the run was worked on. A pause may outlast one.
ALTER TABLE runs ADD configs text[] NOT NULL DEFAULT '{}';

-- It holds no words and refers to no other table, so that what was spent outlives an erased thread.
CREATE TABLE usage (
    run_id bigint NOT NULL,
    -- Each time that a run is taken up has rows of its own, which hold its totals so far.
    epoch bigint NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    workspace text NOT NULL,
    channel text NOT NULL,
    person text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    calls integer NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    unpriced_tokens bigint NOT NULL,
    -- At the prices of the time. Null if none was set.
    cost numeric,
    PRIMARY KEY (run_id, epoch, agent, model)
);
CREATE INDEX ON usage (at);

-- Any result in the thread may quote a file that somebody shared there, however the file comes to be deleted.
CREATE FUNCTION erase_results() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE steps SET result = '' FROM runs WHERE runs.id = run_id AND thread_id = OLD.thread_id AND result <> '';
    RETURN NULL;
END $$;
CREATE TRIGGER erase_results AFTER DELETE ON files FOR EACH ROW
    WHEN (NOT starts_with(OLD.source, OLD.sha256)) EXECUTE FUNCTION erase_results();
