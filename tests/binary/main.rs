//! The real binary, on real sockets.

mod routes;
mod support;
