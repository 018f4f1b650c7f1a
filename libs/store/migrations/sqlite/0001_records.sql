CREATE TABLE store (
    id           TEXT    NOT NULL,
    revision     INTEGER NOT NULL,
    -- Removals leave no row behind, so a watch cannot resume from before the last one.
    last_removal INTEGER NOT NULL
) STRICT;

INSERT INTO store VALUES (lower(hex(randomblob(16))), 0, 0);

CREATE TABLE records (
    kind      TEXT    NOT NULL,
    namespace TEXT    NOT NULL,
    name      TEXT    NOT NULL,
    revision  INTEGER NOT NULL,
    sealed    BLOB    NOT NULL,
    PRIMARY KEY (kind, namespace, name)
) STRICT;
