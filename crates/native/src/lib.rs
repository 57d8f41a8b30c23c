//! The native library of the .NET package `Roomcast.Server`: roomcast's server behind a C ABI.
//!
//! .NET owns the process, and calls the `rc_` functions. The library calls back through
//! [`Callbacks`](callbacks::Callbacks). The ABI is private, because both halves are always released together.
//! `tests/bindings.rs` generates the C# declarations from this source.
//!
//! # Safety
//!
//! The functions take references and boxes, so the C# side must keep Rust's rules for them:
//!
//! - It uses a [`Scope`](scope::Scope) only on the thread of its hook, and only until that hook returns.
//! - No function calls back into C# while it holds a scope. So two borrows of one room never overlap.
//! - It copies a [`Bytes`](types::Bytes) or a list that a function returns before it calls another function.

#![expect(unsafe_code, reason = "exporting a symbol is unsafe, and so is reading the caller's memory")]
#![deny(improper_ctypes_definitions)]

mod app;
mod bots;
mod callbacks;
mod game;
mod jobs;
mod level;
mod metrics;
mod mirrored;
mod options;
mod reply;
mod room;
mod saves;
mod scope;
mod simulator;
mod types;
