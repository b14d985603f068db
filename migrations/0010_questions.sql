-- A question is a card like any other, which closes with an answer.
ALTER TABLE approvals
    ADD COLUMN answer json,
    ADD COLUMN created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    DROP CONSTRAINT approvals_state_check,
    ADD CONSTRAINT approvals_state_check
        CHECK (state IN ('pending', 'approved', 'answered', 'rejected', 'expired', 'withdrawn', 'impossible'));
