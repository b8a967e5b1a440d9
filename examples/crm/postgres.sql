CREATE TABLE countries (id INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code TEXT NOT NULL UNIQUE);
INSERT INTO countries (code) VALUES ('PT'), ('ES');

CREATE TYPE stage AS ENUM ('prospect', 'customer');
CREATE TABLE accounts (
    id              INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant          INTEGER NOT NULL,
    name            TEXT NOT NULL,
    slug            TEXT,
    stage           stage NOT NULL,
    rating          INTEGER,
    guid            TEXT,
    city            TEXT,
    country_id      INTEGER REFERENCES countries,
    main_contact_id INTEGER
);
CREATE TABLE account_tags (
    account_id INTEGER NOT NULL REFERENCES accounts,
    tag        TEXT NOT NULL,
    PRIMARY KEY (account_id, tag)
);
CREATE TABLE contacts (
    id         INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id INTEGER NOT NULL REFERENCES accounts,
    email      TEXT,
    full_name  TEXT,
    phone      TEXT,
    may_call   BOOLEAN,
    active     BOOLEAN NOT NULL DEFAULT TRUE
);
ALTER TABLE accounts ADD FOREIGN KEY (main_contact_id) REFERENCES contacts ON DELETE SET NULL;

CREATE TABLE orders (
    id          INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    number      TEXT NOT NULL UNIQUE,
    contact_id  INTEGER NOT NULL REFERENCES contacts,
    placed_at   TIMESTAMPTZ,
    total_cents INTEGER,
    crm_id      TEXT
);
CREATE TABLE order_lines (
    id       INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    line_no  INTEGER NOT NULL,
    sku      TEXT NOT NULL,
    price    NUMERIC(12, 2) CHECK (price >= 0),
    picked   BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (order_id, line_no)
);
