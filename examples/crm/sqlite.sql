CREATE TABLE countries (id INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE);
INSERT INTO countries (code) VALUES ('PT'), ('ES');

CREATE TABLE accounts (
    id              INTEGER PRIMARY KEY,
    tenant          INTEGER NOT NULL,
    name            TEXT NOT NULL,
    slug            TEXT,
    stage           TEXT NOT NULL CHECK (stage IN ('prospect', 'customer')),
    rating          INTEGER,
    guid            TEXT,
    city            TEXT,
    country_id      INTEGER REFERENCES countries,
    main_contact_id INTEGER REFERENCES contacts ON DELETE SET NULL
);
CREATE TABLE account_tags (
    account_id INTEGER NOT NULL REFERENCES accounts,
    tag        TEXT NOT NULL,
    PRIMARY KEY (account_id, tag)
);
CREATE TABLE contacts (
    id         INTEGER PRIMARY KEY,
    account_id INTEGER NOT NULL REFERENCES accounts,
    email      TEXT,
    full_name  TEXT,
    phone      TEXT,
    may_call   BOOLEAN,
    active     BOOLEAN NOT NULL DEFAULT TRUE
);
CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    number      TEXT NOT NULL UNIQUE,
    contact_id  INTEGER NOT NULL REFERENCES contacts,
    placed_at   TIMESTAMP,
    total_cents INTEGER,
    crm_id      TEXT
);
CREATE TABLE order_lines (
    id       INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    line_no  INTEGER NOT NULL,
    sku      TEXT NOT NULL,
    price    DECIMAL TEXT CHECK (price NOT LIKE '-%'),
    picked   BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (order_id, line_no)
);
