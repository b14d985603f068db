-- One row for each card. A call that has to be asked about again gets a new row.
CREATE TABLE approvals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    call_id text NOT NULL,
    requester text NOT NULL,
    -- What is asked for, in its latest revision. Not jsonb, which would reorder the arguments.
    proposal json NOT NULL,
    policy jsonb NOT NULL,
    state text NOT NULL
        CHECK (state IN ('pending', 'approved', 'rejected', 'expired', 'withdrawn', 'impossible')),
    votes text[] NOT NULL DEFAULT '{}',
    decided_by text,
    decided_at timestamptz,
    reason text,
    expires_at timestamptz NOT NULL,
    -- The named approvers who were sent a direct message.
    called text[] NOT NULL DEFAULT '{}',
    remind_at timestamptz
);
CREATE INDEX ON approvals (run_id);
CREATE INDEX ON approvals (thread_id);
CREATE UNIQUE INDEX ON approvals (run_id, call_id) WHERE state = 'pending';

-- The ledger. A row is committed before its action starts, and the key lets there be only one.
CREATE TABLE actions (
    approval_id bigint PRIMARY KEY REFERENCES approvals ON DELETE CASCADE,
    workspace text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('started', 'done', 'failed', 'unknown', 'outdated', 'skipped')),
    report text NOT NULL DEFAULT '',
    started_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON actions (started_at) WHERE outcome = 'started';

-- It refers to no other table, so that it outlives an erased thread.
CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    thread_id text NOT NULL,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    channel text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 2)) STORED,
    approval_id bigint NOT NULL,
    revision integer NOT NULL,
    event text NOT NULL,
    actor text,
    requester text NOT NULL,
    tool text NOT NULL,
    arguments_sha256 text NOT NULL
);
CREATE INDEX ON audit (at);

CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit trail is append-only';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

-- The part of the trail that holds people's words. It is erased with its thread.
CREATE TABLE audit_details (
    audit_id bigint PRIMARY KEY REFERENCES audit,
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    arguments json,
    note text
);
CREATE INDEX ON audit_details (thread_id);
CREATE TRIGGER append_only BEFORE UPDATE ON audit_details
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();
