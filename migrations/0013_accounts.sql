-- What the MCP SDK stores for OAuth: tokens, client registrations and sign-ins under way.
CREATE TABLE oauth_values (
    key text PRIMARY KEY,
    -- Encrypted under TOWER_SECRET_KEY.
    value text NOT NULL,
    expires_at timestamptz
);

-- The unused link of a card that waits for a sign-in.
CREATE TABLE sign_in_links (
    approval_id bigint PRIMARY KEY REFERENCES approvals ON DELETE CASCADE,
    secret text NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL
);

-- The channels in which a person lets results from their account be shown without asking.
CREATE TABLE consents (
    person text NOT NULL,
    server text NOT NULL,
    channel text NOT NULL,
    PRIMARY KEY (person, server, channel)
);
