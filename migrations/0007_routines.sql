CREATE TABLE routines (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace text NOT NULL,
    channel text NOT NULL,
    owner text NOT NULL,
    request text NOT NULL,
    -- Five fields, or the local date and time of a single run.
    cron text NOT NULL,
    time_zone text NOT NULL,
    -- Raised by each edit and each change of owner.
    revision integer NOT NULL DEFAULT 1,
    -- Moved on in the transaction that queues a run, so each due time has one. Null after a single run.
    next_at timestamptz,
    is_wanted_now boolean NOT NULL DEFAULT false,
    -- Null unless the routine is paused.
    pause_reason text,
    failures integer NOT NULL DEFAULT 0,
    last_outcome text,
    -- The root ts of the thread in which it was asked for.
    asked_in text NOT NULL,
    -- The threads in which it is running, and in which it last posted an answer. They may have been erased.
    running_in text,
    answered_in text
);
CREATE INDEX ON routines (channel);

-- Set on a request that no person made just then, and on its run.
ALTER TABLE inbox ADD origin jsonb;
ALTER TABLE runs ADD origin jsonb;

-- A routine's run begins before its thread exists in Slack, so the thread's id ends in a name and not in a ts.
-- The name is the outbox key of the thread's first message, whose row learns the ts when it is posted.
CREATE INDEX ON outbox (ts) WHERE key LIKE 'routine-%';

-- Slack takes only a few hundred posts a minute from a workspace. So that routines leave some for people, their
-- threads open one a second, after a burst of twenty.
CREATE TABLE routine_pace (
    workspace text PRIMARY KEY,
    last_opening timestamptz NOT NULL
);

-- Until its first message is posted, a thread's other posts are held. Steps, files and tools' remarks can wait
-- for ever, since the run may have nothing to report. Anything else has the first message sent.
CREATE FUNCTION hold_until_root_is_posted() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    root outbox;
    opening timestamptz;
BEGIN
    -- The lock keeps this row from slipping past a release that is under way.
    SELECT * INTO root FROM outbox
    WHERE thread_id = NEW.thread_id AND key = split_part(NEW.thread_id, ':', 3) FOR NO KEY UPDATE;
    IF root.ts IS NULL THEN
        NEW.due_at = NULL;
        IF NEW.key !~ '^(progress|upload|told):' AND root.due_at IS NULL AND root.tried_at IS NULL THEN
            INSERT INTO routine_pace AS pace VALUES (split_part(NEW.thread_id, ':', 1), now() - interval '20 s')
            ON CONFLICT (workspace) DO UPDATE
            SET last_opening = greatest(pace.last_opening + interval '1 s', excluded.last_opening)
            RETURNING greatest(now(), last_opening) INTO opening;
            UPDATE outbox SET due_at = opening, created_at = now() WHERE id = root.id;
        END IF;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER hold_until_root_is_posted BEFORE INSERT OR UPDATE OF version ON outbox FOR EACH ROW
    WHEN (NEW.thread_id LIKE '%:routine-%' AND NEW.key NOT LIKE 'routine-%' AND NEW.ts IS NULL)
    EXECUTE FUNCTION hold_until_root_is_posted();

CREATE FUNCTION release_held_posts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- A row keeps its place in the thread's order only while it is young.
    UPDATE outbox SET due_at = now(), created_at = now() WHERE thread_id = NEW.thread_id AND id <> NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER release_held_posts AFTER UPDATE OF ts ON outbox FOR EACH ROW
    WHEN (NEW.key LIKE 'routine-%' AND OLD.ts IS NULL AND NEW.ts IS NOT NULL)
    EXECUTE FUNCTION release_held_posts();

CREATE TABLE watches (
    workspace text NOT NULL,
    name text NOT NULL,
    -- Runs on bots' messages since a person last wrote in the channel.
    bot_runs integer NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, name)
);

-- The messages that a watch has matched in the last few days.
CREATE TABLE watch_matches (
    workspace text NOT NULL,
    watch text NOT NULL,
    ts text NOT NULL,
    -- Null if it started a run.
    held_back_by text CHECK (held_back_by IN ('per_hour', 'bot_runs')),
    matched_at timestamptz NOT NULL,
    PRIMARY KEY (workspace, watch, ts)
);
CREATE INDEX ON watch_matches (workspace, watch, matched_at);

-- A standing approval. It holds only while its routine exists with this revision.
CREATE TABLE grants (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    routine_id bigint NOT NULL,
    revision integer NOT NULL,
    workspace text NOT NULL,
    channel text NOT NULL,
    tool text NOT NULL,
    -- A hash of what is fixed, so that forgetting a thread leaves none of its words here.
    fingerprint text NOT NULL,
    is_escalated boolean NOT NULL,
    policy jsonb NOT NULL,
    terms jsonb NOT NULL,
    uses integer NOT NULL DEFAULT 0 CHECK (uses <= most_uses),
    most_uses integer NOT NULL,
    until timestamptz NOT NULL,
    ended_because text
);
CREATE INDEX ON grants (routine_id);

-- The terms that a routine's card offers, made or rests on.
ALTER TABLE approvals ADD standing jsonb;
CREATE INDEX ON approvals (((standing ->> 'grant_id')::bigint)) WHERE standing IS NOT NULL;
