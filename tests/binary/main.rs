//! Tests the real binary on real sockets.

mod admission;
mod agones;
mod auth;
mod auth_jwt;
mod cluster;
mod commands;
mod deploy;
mod diary;
mod directory;
mod fetch;
mod hosts;
mod lifecycle;
mod overload;
mod own_game;
mod ownership;
mod proxies;
mod recording;
mod routes;
mod saves;
mod schemas;
mod stalls;
mod store;
mod support;
mod swarm;
mod tls;
mod valkey;
