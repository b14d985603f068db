-- Messages that the asker sent during the run, and that its agents were given.
ALTER TABLE runs ADD added_refs text[] NOT NULL DEFAULT '{}';

-- The time of the latest change that Slack did not mark as an edit, such as a link's preview.
ALTER TABLE inbox ADD changed_ts text COLLATE "C" NOT NULL DEFAULT '';
-- A person's message that an app posted for them.
ALTER TABLE inbox ADD is_via_app boolean NOT NULL DEFAULT false;

ALTER TABLE ratings ADD reason text;

-- In a direct message, the threads that this one carries on from. They are read where they are and never
-- copied, so whatever is deleted there is gone here too.
ALTER TABLE threads ADD earlier text[] NOT NULL DEFAULT '{}';
CREATE FUNCTION conversation_of(thread text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT thread || coalesce((SELECT earlier FROM threads WHERE id = thread), '{}')
$$;

-- Set on a file of one of those threads, as this thread lists it. The original has the chunks.
ALTER TABLE files ADD original_id bigint REFERENCES files ON DELETE CASCADE;
CREATE INDEX ON files (original_id) WHERE original_id IS NOT NULL;
