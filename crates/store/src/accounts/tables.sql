-- The tables for sign-in. They belong to format 1, and the first server with `--auth` adds them.
CREATE TABLE roomcast_accounts (
    game TEXT NOT NULL,
    credential TEXT NOT NULL,
    client_id BIGINT NOT NULL,
    PRIMARY KEY (game, credential)
);
CREATE INDEX roomcast_accounts_by_id ON roomcast_accounts (game, client_id);

CREATE TABLE roomcast_bans (
    game TEXT NOT NULL,
    client_id BIGINT NOT NULL,
    why TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    is_deletion BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (game, client_id)
);
CREATE INDEX roomcast_bans_by_revision ON roomcast_bans (game, revision);

CREATE TABLE roomcast_session_keys (
    game TEXT NOT NULL,
    public_key TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (game, public_key)
);

CREATE TABLE roomcast_revisions (game TEXT NOT NULL PRIMARY KEY, revision BIGINT NOT NULL);
