-- The text that the row's stream is known to show. It is empty before the stream, and once its message is final.
ALTER TABLE outbox ADD COLUMN streamed text NOT NULL DEFAULT '';
-- Nothing more is added to the stream, since Slack refused it or may show more than is known.
ALTER TABLE outbox ADD COLUMN is_stream_broken boolean NOT NULL DEFAULT false;
