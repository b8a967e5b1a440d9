-- The bookkeeping that all mappings share. `main` stands for `temp` when the database may not be
-- changed. Each mapping also has its own links and queue: see mappings.rs.

CREATE TABLE main.esa_format (version INTEGER NOT NULL);

CREATE TABLE main.esa_systems (
    name  TEXT PRIMARY KEY,
    fence INTEGER NOT NULL,
    state TEXT
) WITHOUT ROWID;

CREATE TABLE main.esa_mappings (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    system      TEXT NOT NULL,
    table_name  TEXT NOT NULL COLLATE NOCASE,
    key_columns TEXT NOT NULL,
    state       TEXT -- null during the first load
);

CREATE TABLE main.esa_notes (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    mapping    INTEGER NOT NULL,
    link       INTEGER NOT NULL,
    conflict   INTEGER NOT NULL,
    failure    INTEGER NOT NULL,
    hold       INTEGER NOT NULL,
    overruled  INTEGER NOT NULL,
    journalled INTEGER NOT NULL,
    due        INTEGER NOT NULL,
    matter     INTEGER NOT NULL, -- see Notes::matter
    body       TEXT NOT NULL,
    UNIQUE (mapping, link)
);
CREATE INDEX main.esa_notes_waiting ON esa_notes (mapping, id, conflict, failure, hold, matter)
    WHERE conflict OR failure OR hold;

CREATE TABLE main.esa_runs (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    system  TEXT NOT NULL,
    started INTEGER NOT NULL,
    written INTEGER NOT NULL DEFAULT 0,
    report  TEXT NOT NULL, -- without the adapter's own reports
    whole   TEXT -- with them, if there are any
);
CREATE INDEX main.esa_runs_by_system ON esa_runs (system, id, started);

CREATE TABLE main.esa_history (
    seq       INTEGER PRIMARY KEY,
    run       INTEGER NOT NULL,
    mapping   INTEGER NOT NULL,
    low       INTEGER NOT NULL, -- these three sum up its links: see stored.rs
    high      INTEGER NOT NULL,
    marks     INTEGER NOT NULL,
    reversals BLOB NOT NULL
);
CREATE INDEX main.esa_history_by_run ON esa_history (run, mapping);
CREATE INDEX main.esa_history_by_link ON esa_history (mapping, seq, low, high, marks);

-- Cross-references of applications and objects that no mapping names.
CREATE TABLE main.esa_xrefs (
    object      TEXT NOT NULL COLLATE NOCASE,
    application TEXT NOT NULL,
    key         TEXT NOT NULL,
    id          TEXT NOT NULL,
    PRIMARY KEY (object, application, key),
    UNIQUE (object, application, id)
) WITHOUT ROWID;
CREATE INDEX main.esa_xrefs_by_key ON esa_xrefs (key);
CREATE INDEX main.esa_xrefs_by_id ON esa_xrefs (id);

-- A latch is closed while it has a row.
CREATE TABLE main.esa_latches (
    application TEXT NOT NULL,
    object      TEXT NOT NULL COLLATE NOCASE,
    key         TEXT NOT NULL,
    PRIMARY KEY (application, object, key)
) WITHOUT ROWID;
CREATE INDEX main.esa_latches_by_key ON esa_latches (key);

-- OAuth tokens, sealed by the sandbox.
CREATE TABLE main.esa_tokens (name TEXT PRIMARY KEY, sealed BLOB NOT NULL) WITHOUT ROWID;
