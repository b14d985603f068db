-- Sent outside any thread of a direct message, but held by the thread in which its author had work under way.
ALTER TABLE inbox ADD is_joined boolean NOT NULL DEFAULT false;
