//! The real binary, on real sockets.

mod fetch;
mod routes;
mod support;
