-- Raised whenever a job takes the run up. Whoever holds an older one has been replaced, and may not write.
-- It is 0 while only the first release has worked on the run.
ALTER TABLE runs ADD epoch bigint NOT NULL DEFAULT 0;

CREATE FUNCTION assert_run_epoch(thread text, run bigint, held bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The lock keeps the run as it is until the caller's writes are committed.
    PERFORM FROM threads WHERE id = thread FOR NO KEY UPDATE;
    PERFORM FROM runs WHERE id = run AND epoch = held AND ended_at IS NULL;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'run % has moved past epoch %', run, held USING ERRCODE = 'TT001';
    END IF;
END $$;

-- The first release cannot read the checkpoints of a newer run, and would begin it again. It is told
-- apart by taking a run up without raising its epoch.
CREATE FUNCTION refuse_first_release() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'run % belongs to a newer release', OLD.id;
END $$;
CREATE TRIGGER refuse_first_release BEFORE UPDATE OF has_news ON runs FOR EACH ROW
    WHEN (OLD.epoch > 0 AND NEW.epoch = OLD.epoch AND NOT NEW.has_news) EXECUTE FUNCTION refuse_first_release();

-- However a card is closed, its run gets to hear of it.
CREATE FUNCTION tell_run_of_decision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET has_news = true WHERE id = NEW.run_id AND ended_at IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER tell_run_of_decision AFTER UPDATE OF state ON approvals FOR EACH ROW
    WHEN (OLD.state = 'pending' AND NEW.state <> 'pending') EXECUTE FUNCTION tell_run_of_decision();

-- Null where it is not known.
ALTER TABLE history ADD said_at timestamptz;
UPDATE history SET said_at = to_timestamp(ref::float) WHERE ref ~ '^[0-9]{10}\.[0-9]+$';
