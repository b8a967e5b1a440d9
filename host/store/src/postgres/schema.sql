-- The bookkeeping that all mappings share. Each mapping also has its own links, queue and moves: see
-- mappings.rs. Every table has a primary key, which a publication of all tables requires.

CREATE TABLE esa_format (version bigint PRIMARY KEY);

-- With the fence in a key, raising it waits for each transaction that has checked it.
CREATE TABLE esa_leases (
    name    text PRIMARY KEY,
    fence   bigint NOT NULL DEFAULT 0,
    holder  uuid,
    expires timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (name, fence)
);

CREATE TABLE esa_systems (name text PRIMARY KEY, state text NOT NULL);

CREATE TABLE esa_mappings (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    system      text NOT NULL,
    table_name  text NOT NULL,
    key_columns text NOT NULL,
    packed      bigint NOT NULL DEFAULT 0, -- see packed.rs
    state       text -- null during the first load
);

CREATE TABLE esa_notes (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    mapping    bigint NOT NULL,
    link       bigint NOT NULL,
    conflict   boolean NOT NULL,
    failure    boolean NOT NULL,
    hold       boolean NOT NULL,
    overruled  boolean NOT NULL,
    journalled boolean NOT NULL,
    due        boolean NOT NULL,
    matter     bigint NOT NULL, -- see Notes::matter
    body       text NOT NULL,
    PRIMARY KEY (mapping, link),
    UNIQUE (id)
);
CREATE INDEX esa_notes_waiting ON esa_notes (mapping, id) INCLUDE (conflict, failure, hold, matter)
    WHERE conflict OR failure OR hold;

CREATE TABLE esa_runs (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    system  text NOT NULL,
    started bigint NOT NULL,
    written bigint NOT NULL DEFAULT 0,
    report  text NOT NULL, -- without the adapter's own reports
    whole   text -- with them, if there are any
);
CREATE INDEX esa_runs_by_system ON esa_runs (system, id, started);

CREATE TABLE esa_history (
    seq       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run       bigint NOT NULL,
    mapping   bigint NOT NULL,
    low       bigint NOT NULL, -- these three sum up its links: see stored.rs
    high      bigint NOT NULL,
    marks     bigint NOT NULL,
    reversals bytea NOT NULL
);
ALTER TABLE esa_history ALTER reversals SET STORAGE EXTERNAL;
CREATE INDEX esa_history_by_run ON esa_history (run, mapping, seq);
CREATE INDEX esa_history_by_link ON esa_history (mapping, seq, low, high, marks);

-- Cross-references of applications and objects that no mapping names. Here and in the latches, objects
-- are in lower case, and `scope` is a hash of both names that keeps the index entries short enough.
CREATE TABLE esa_xrefs (
    scope       uuid NOT NULL,
    application text NOT NULL,
    object      text NOT NULL,
    key         text NOT NULL,
    id          text NOT NULL,
    PRIMARY KEY (scope, key),
    UNIQUE (scope, id)
);
CREATE INDEX esa_xrefs_by_key ON esa_xrefs (key);
CREATE INDEX esa_xrefs_by_id ON esa_xrefs (id);

-- A latch is closed while it has a row.
CREATE TABLE esa_latches (
    scope       uuid NOT NULL,
    application text NOT NULL,
    object      text NOT NULL,
    key         text NOT NULL,
    PRIMARY KEY (scope, key)
);
CREATE INDEX esa_latches_by_key ON esa_latches (key);

-- OAuth tokens, sealed by the sandbox.
CREATE TABLE esa_tokens (name text PRIMARY KEY, sealed bytea NOT NULL);
