-- The checkpoint threads in which operators' own graphs keep their state for this thread, to erase them with it.
ALTER TABLE threads ADD COLUMN graph_threads text[] NOT NULL DEFAULT '{}';
