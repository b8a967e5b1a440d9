-- What the daemons share, in both databases alike. `main` stands for wherever the bookkeeping is.

CREATE TABLE main.esa_roster (
    system    text PRIMARY KEY,
    paused    bigint NOT NULL DEFAULT 0,
    asked     bigint NOT NULL DEFAULT 0, -- a bit for each run mode
    cancelled bigint,                    -- a fence
    state     text,
    progress  text
);

-- The webhooks that have come lately, so that none counts twice.
CREATE TABLE main.esa_deliveries (
    system   text NOT NULL,
    delivery text NOT NULL,
    expires  bigint NOT NULL,
    PRIMARY KEY (system, delivery)
);
CREATE INDEX main.esa_deliveries_by_expiry ON esa_deliveries (expires);

CREATE TABLE main.esa_api_tokens (
    name    text PRIMARY KEY,
    hash    text NOT NULL,
    scope   text NOT NULL,
    created bigint NOT NULL
);

-- The console's sessions and sign-in links, by their hashes. Each stands for a token, and ends with it.
CREATE TABLE main.esa_passes (
    hash    text PRIMARY KEY,
    kind    text NOT NULL,
    token   text NOT NULL,
    expires bigint NOT NULL
);
