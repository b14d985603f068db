-- Without these, each turn reads all of its thread's earlier rows, so its cost grows with the thread.
CREATE INDEX ON outbox (thread_id, lane, rank, sent_at);
CREATE INDEX ON inbox (thread_id, ts) WHERE state IN ('waiting', 'deferred');
