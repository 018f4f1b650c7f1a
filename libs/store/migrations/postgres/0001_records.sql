-- One row for each service.
CREATE TABLE rackwright_stores (
    service      text PRIMARY KEY,
    id           text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    revision     bigint NOT NULL DEFAULT 0,
    last_removal bigint NOT NULL DEFAULT 0
);

CREATE TABLE rackwright_records (
    service   text NOT NULL,
    kind      text NOT NULL,
    namespace text NOT NULL,
    name      text NOT NULL,
    revision  bigint NOT NULL,
    -- A removed record stays for a while with none, so that other replicas learn of the removal.
    sealed    bytea,
    written   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (service, kind, namespace, name)
);

CREATE INDEX ON rackwright_records (service, revision);

CREATE TABLE rackwright_leases (
    service text NOT NULL,
    name    text NOT NULL,
    holder  text NOT NULL,
    -- What the holder tells the other replicas of itself.
    card    bytea NOT NULL,
    expires timestamptz NOT NULL,
    PRIMARY KEY (service, name)
);
