CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    requester text NOT NULL,
    -- The ts of each message that makes up the request.
    refs text[] NOT NULL,
    -- What the model reads. Null until the thread has been read and its files stored.
    request text,
    -- Who the requester is and what they may use, as Slack said when the run began.
    rights jsonb,
    state text NOT NULL DEFAULT 'running'
        CHECK (state IN ('running', 'paused', 'done', 'failed', 'stopped', 'deferred', 'refused')),
    -- A side turn answers a message while another run of the thread waits for approval.
    is_side boolean NOT NULL DEFAULT false,
    -- A card was decided since the graph last looked.
    has_news boolean NOT NULL DEFAULT false,
    -- Starts since the run last got anywhere.
    attempts integer NOT NULL DEFAULT 1,
    tokens bigint NOT NULL DEFAULT 0,
    -- Set when people have let the run go past its allowance.
    token_limit bigint,
    route text[] NOT NULL DEFAULT '{}',
    stopped_by text,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz
);
CREATE INDEX ON runs (thread_id);
CREATE INDEX ON runs (thread_id) WHERE state IN ('running', 'paused');
CREATE INDEX ON runs (started_at);

CREATE TABLE steps (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    workspace text NOT NULL,
    id text NOT NULL,
    parent_id text,
    kind text NOT NULL,
    name text NOT NULL,
    detail text NOT NULL,
    state text NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz,
    PRIMARY KEY (run_id, id)
);

-- Every message heard in a thread that the bot takes part in.
CREATE TABLE inbox (
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    channel text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 2)) STORED,
    ts text COLLATE "C" NOT NULL,
    author text NOT NULL,
    -- Set for bots, whose messages carry their name.
    bot_name text,
    text text NOT NULL,
    files jsonb NOT NULL DEFAULT '[]',
    edited_ts text COLLATE "C" NOT NULL DEFAULT '',
    -- heard: context only. waiting, deferred, taken: a request. stop: a stop not yet carried out.
    state text NOT NULL CHECK (state IN ('heard', 'waiting', 'deferred', 'taken', 'stop', 'deleted')),
    -- Whether its author was talking with the bot, which lets them follow up without a mention.
    is_to_us boolean NOT NULL,
    -- Whether the history agrees with this row.
    is_recorded boolean NOT NULL DEFAULT false,
    retry_of bigint UNIQUE,
    received_at timestamptz NOT NULL DEFAULT now(),
    -- One mention arrives as two events, and again as retries.
    PRIMARY KEY (workspace, channel, ts)
);
CREATE INDEX ON inbox (thread_id, ts);
CREATE INDEX ON inbox (thread_id) WHERE NOT is_recorded;
CREATE INDEX ON inbox (author) WHERE state IN ('waiting', 'deferred');

CREATE VIEW threads_with_work AS
    SELECT thread_id FROM runs WHERE state = 'running' OR (state = 'paused' AND has_news)
    UNION
    SELECT thread_id FROM inbox WHERE state = 'waiting' OR (state = 'deleted' AND NOT is_recorded)
    UNION
    SELECT thread_id FROM inbox WHERE state = 'deferred'
        AND NOT EXISTS (SELECT FROM runs WHERE runs.thread_id = inbox.thread_id AND runs.state = 'paused');

-- One row for each thing that Slack should show. A newer version replaces an unsent one.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    key text NOT NULL,
    -- Not jsonb, which would reorder an action's arguments.
    notice json NOT NULL,
    version integer NOT NULL DEFAULT 1,
    -- The rate limit that the first send counts against.
    lane text NOT NULL,
    -- Lower goes first.
    rank smallint NOT NULL,
    -- Whether it waits for the thread's earlier posts.
    is_ordered boolean NOT NULL,
    -- Null when Slack is up to date, or has refused for good.
    due_at timestamptz,
    claim integer NOT NULL DEFAULT 0,
    claimed_until timestamptz,
    failures integer NOT NULL DEFAULT 0,
    -- Sends begun whose fate is unknown. Slack may have taken any of them.
    doubts integer NOT NULL DEFAULT 0,
    ts text,
    upload_id text,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    sent_at timestamptz,
    UNIQUE (thread_id, key)
);
CREATE INDEX ON outbox (thread_id, id) WHERE due_at IS NOT NULL;
CREATE INDEX ON outbox (upload_id) WHERE upload_id IS NOT NULL;

CREATE FUNCTION announce_outbox() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('tower_outbox', '');
    RETURN NULL;
END $$;
CREATE TRIGGER announce_outbox AFTER INSERT OR UPDATE OF version ON outbox
    FOR EACH ROW WHEN (NEW.due_at <= now()) EXECUTE FUNCTION announce_outbox();

-- procrastinate wakes nobody when a job ends, so the thread's next job would wait for a poll.
CREATE FUNCTION wake_next_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('procrastinate_any_queue_v1', json_build_object('type', 'job_inserted', 'job_id', id)::text)
    FROM procrastinate_jobs WHERE lock = OLD.lock AND status = 'todo' LIMIT 1;
    RETURN NULL;
END $$;
CREATE TRIGGER wake_next_job AFTER DELETE ON procrastinate_jobs
    FOR EACH ROW EXECUTE FUNCTION wake_next_job();

CREATE TABLE ratings (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    workspace text NOT NULL,
    rater text NOT NULL,
    is_good boolean NOT NULL,
    rated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, rater)
);
