-- When the row was first sent. It holds back the thread's later posts only for a while after that.
ALTER TABLE outbox ADD COLUMN tried_at timestamptz;

-- Replicas sleep until the next row is due, so they must hear of one that is due later, too.
DROP TRIGGER announce_outbox ON outbox;
CREATE TRIGGER announce_outbox AFTER INSERT ON outbox
    FOR EACH ROW WHEN (NEW.due_at IS NOT NULL) EXECUTE FUNCTION announce_outbox();
-- They need not hear that a row is due later than they thought. Whoever has claimed one looks again anyway.
CREATE TRIGGER announce_sooner AFTER UPDATE OF due_at ON outbox FOR EACH ROW
    WHEN (NEW.due_at < coalesce(OLD.due_at, 'infinity') AND NEW.claimed_until IS NULL)
    EXECUTE FUNCTION announce_outbox();

-- How far each channel's history has been searched for mentions whose events never came.
CREATE TABLE channels (
    workspace text NOT NULL,
    id text NOT NULL,
    read_until text NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT '-infinity',
    PRIMARY KEY (workspace, id)
);

-- Kept for a few days, so that an event that Slack sends again cannot bring an erased thread back.
CREATE TABLE erased_threads (
    id_hash bytea PRIMARY KEY,
    workspace text NOT NULL,
    -- The time of the thread's last message or edit.
    last_ts text COLLATE "C" NOT NULL,
    erased_at timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION note_erased_thread() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO erased_threads (id_hash, workspace, last_ts)
    SELECT sha256(convert_to(OLD.id, 'UTF8')), OLD.workspace, coalesce(max(greatest(ts, edited_ts)), '')
    FROM inbox WHERE thread_id = OLD.id
    ON CONFLICT (id_hash)
    DO UPDATE SET last_ts = greatest(erased_threads.last_ts, excluded.last_ts), erased_at = now();
    RETURN OLD;
END $$;
CREATE TRIGGER note_erased_thread BEFORE DELETE ON threads FOR EACH ROW EXECUTE FUNCTION note_erased_thread();
