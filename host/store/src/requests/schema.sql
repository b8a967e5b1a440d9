-- Requests, the same in both databases but for the words in braces. Times are microseconds since 1970
-- on the database's clock.

-- An application inserts `process` and `payload`, and leaves the rest. The states are `receiving`,
-- `inserted`, `open`, and then `ok`, `attention` or `failed`.
CREATE TABLE esa_requests (
    id       {ID},
    process  text NOT NULL,
    payload  text,
    state    text NOT NULL DEFAULT 'inserted',
    created  bigint NOT NULL DEFAULT ({NOW}),
    finished bigint,
    due      bigint NOT NULL DEFAULT 0,
    attempts bigint NOT NULL DEFAULT 0,
    error    text,
    shape    text,
    inserts  bigint NOT NULL DEFAULT 0,
    updates  bigint NOT NULL DEFAULT 0,
    deletes  bigint NOT NULL DEFAULT 0
);
CREATE INDEX esa_requests_by_process ON esa_requests (process, id);
CREATE INDEX esa_requests_open ON esa_requests (process, id) WHERE state IN ('inserted', 'open');

-- A line has the items from `head` to before `tail`, and `upto` is the first that is not committed.
CREATE TABLE esa_request_lines (
    request    bigint NOT NULL,
    head       bigint NOT NULL,
    tail       bigint NOT NULL,
    upto       bigint NOT NULL,
    fresh_from bigint NOT NULL,
    closed     bigint NOT NULL DEFAULT 0,
    holder     bigint,
    expires    bigint NOT NULL DEFAULT 0,
    worker     text,
    PRIMARY KEY (request, head)
);
CREATE INDEX esa_request_lines_open ON esa_request_lines (request, head) WHERE closed = 0;
CREATE INDEX esa_request_lines_held ON esa_request_lines (holder, head) WHERE holder IS NOT NULL;

-- Apart from the lines, so that renewing a lease does not write them again.
CREATE TABLE esa_request_payloads (
    request bigint NOT NULL,
    head    bigint NOT NULL,
    bytes   {BYTES} NOT NULL,
    PRIMARY KEY (request, head)
);

CREATE TABLE esa_request_failures (
    request bigint NOT NULL,
    item    bigint NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (request, item)
);

-- A response is the parts that its commits added, by their first items.
CREATE TABLE esa_request_responses (
    request bigint NOT NULL,
    item    bigint NOT NULL,
    bytes   {BYTES} NOT NULL,
    PRIMARY KEY (request, item)
);

CREATE TABLE esa_request_outputs (
    request  bigint NOT NULL,
    name     text NOT NULL,
    process  text NOT NULL,
    state    text NOT NULL DEFAULT 'pending',
    nonce    text NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    due      bigint NOT NULL DEFAULT 0,
    reply    text,
    PRIMARY KEY (request, name)
);
CREATE INDEX esa_request_outputs_due ON esa_request_outputs (process, due) WHERE state = 'pending';
