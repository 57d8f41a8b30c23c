-- The tables of format 1, in the SQL that SQLite and PostgreSQL share. Each backend adds its source of tokens.
CREATE TABLE roomcast_format (format BIGINT NOT NULL);

CREATE TABLE roomcast_layouts (
    game TEXT NOT NULL,
    number BIGINT NOT NULL,
    version BIGINT NOT NULL,
    min_version BIGINT NOT NULL,
    data TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (game, number)
);

CREATE TABLE roomcast_saves (
    game TEXT NOT NULL,
    key TEXT NOT NULL,
    token BIGINT NOT NULL DEFAULT 0,
    is_claimed BOOLEAN NOT NULL DEFAULT FALSE,
    version BIGINT NOT NULL DEFAULT 0,
    min_version BIGINT NOT NULL DEFAULT 0,
    data TEXT NOT NULL DEFAULT '',
    checksum BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (game, key)
);

CREATE TABLE roomcast_entities (
    game TEXT NOT NULL,
    room TEXT NOT NULL,
    number BIGINT NOT NULL,
    version BIGINT NOT NULL,
    min_version BIGINT NOT NULL,
    data TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (game, room, number)
);
