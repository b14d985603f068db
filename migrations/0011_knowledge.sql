-- The index of the knowledge folders. A document is named by a digest of its path and content.
CREATE TABLE knowledge_documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    -- Counts over its passages, for ranking.
    passages integer NOT NULL,
    terms bigint NOT NULL
);

CREATE TABLE knowledge_passages (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document_id bigint NOT NULL REFERENCES knowledge_documents ON DELETE CASCADE,
    page integer NOT NULL,
    text text NOT NULL,
    terms tsvector NOT NULL
);
-- Ranking reads the terms of every match, so they stay in the row, uncompressed.
ALTER TABLE knowledge_passages SET (toast_tuple_target = 8160);
CREATE INDEX ON knowledge_passages (document_id);
CREATE INDEX ON knowledge_passages USING gin (terms);

-- The web addresses that stood in sources which a thread has read, as digests.
CREATE TABLE thread_links (
    thread_id text NOT NULL REFERENCES threads ON DELETE CASCADE,
    workspace text NOT NULL GENERATED ALWAYS AS (split_part(thread_id, ':', 1)) STORED,
    digest text NOT NULL,
    PRIMARY KEY (thread_id, digest)
);
