-- Format 1. Ids only grow, so "everything since" is a range of ids.

-- The encoder, the published snapshot generation and what was learned from lessons, as JSON.
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Where facts came from: a source label, and the file if there was one.
CREATE TABLE origins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    details TEXT NOT NULL DEFAULT '{}',
    UNIQUE (source, path)
);
CREATE INDEX files ON origins (path);

-- Every name, id, value, relation and passage, once. A term never changes.
CREATE TABLE terms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (kind, text)
);
INSERT INTO terms VALUES
    (1, 'builtin', 'name'), (2, 'builtin', 'alias'), (3, 'builtin', 'type'),
    (4, 'builtin', 'description'), (5, 'builtin', 'passage');

-- Little-endian float16.
CREATE TABLE vectors (term INTEGER PRIMARY KEY, vector BLOB NOT NULL);

-- One row for each origin that states a fact. Names, aliases, types and passages are facts too,
-- under the built-in relations. `expires` is Unix time, or 0 for never.
CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    relation INTEGER NOT NULL,
    object INTEGER NOT NULL,
    properties TEXT NOT NULL,
    expires REAL NOT NULL,
    UNIQUE (origin, subject, relation, object, properties, expires)
);
CREATE INDEX expiring ON facts (expires) WHERE expires > 0;

-- Questions with their answers, as a JSON list, that the reader was taught.
CREATE TABLE lessons (question TEXT PRIMARY KEY, answers TEXT NOT NULL);

-- The change log: each commit adds a row with the highest ids so far.
CREATE TABLE changes (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    terms INTEGER NOT NULL,
    facts INTEGER NOT NULL,
    removals INTEGER NOT NULL
);
INSERT INTO changes VALUES (1, 5, 0, 0);

CREATE TABLE removals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fact INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    object INTEGER NOT NULL
);
CREATE TRIGGER log_removal AFTER DELETE ON facts BEGIN
    INSERT INTO removals (fact, subject, object) VALUES (old.id, old.subject, old.object);
END;
