//! A UDP room server for multiplayer games.
//!
//! A game is a [`Schema`], which says what server and clients share, and a [`Game`], whose hooks run a [`Room`].
//! A [`Server`] runs it on a socket, and a [`Simulator`] on a virtual clock. A [`Client`] plays it.
//!
//! ```
//! use roomcast::table::{FieldDef, FieldType, KindDef, Scale};
//! use roomcast::{App, Field, Game, PlayerId, Refusal, Room, Schema, Simulator, Vec3};
//!
//! // `roomcast generate` writes these from a schema file, for Rust and for C#.
//! const SCHEMA: Schema = Schema::new("steps", 1, &[KindDef::new("Player", &[
//!     FieldDef::new("position", FieldType::vector([Scale::new(-50.0, 50.0, 0.01); 3])),
//!     FieldDef::new("steps", FieldType::int(0, 1_000_000)),
//! ])]);
//! const STEPS: Field<u32> = SCHEMA.field("Player", "steps");
//!
//! struct Pedometer;
//!
//! impl Game for Pedometer {
//!     fn allow_move(&mut self, room: &mut Room, player: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
//!         room.set(player, STEPS, room.get(player, STEPS).unwrap_or(0) + 1)?;
//!         Ok(to)
//!     }
//! }
//!
//! let mut sim = Simulator::new(App::new(SCHEMA, |_room| Pedometer), 1);
//! let (walker, watcher) = (sim.join("park"), sim.join("park"));
//! sim.client_mut(walker).move_to(Vec3::X)?;
//! assert!(sim.run_until(|sim| sim.client(watcher).get(sim.player(walker), STEPS) == Some(1)));
//! # Ok::<(), roomcast::MessageError>(())
//! ```
//!
//! # Features
//!
//! | feature | adds |
//! | --- | --- |
//! | `cli`, the default | the `roomcast` binary with its demo games, and all the features below |
//! | `serve` | the module `cli`: your game's command line, with HTTP, metrics and recordings; the module `metrics`; and `schema` |
//! | `store` | saved players and rooms, in SQLite or PostgreSQL; with `serve`, the command `saves` |
//! | `level` | the module `level`: walls, rays and paths |
//! | `schema` | the module `schema`: the code generators |
//!
//! A game builds fastest with `default-features = false, features = ["serve"]`. Its `build.rs` needs only the crate
//! `roomcast-schema`, which is the module `schema` on its own.
//!
//! # What is promised
//!
//! A program that uses what these pages show, and code that the generators wrote, keeps working. A release breaks
//! it only where users gain something, and `CHANGELOG.md` then gives the upgrade step. Stored data always opens:
//! saves, recordings, configs, schemas and keys. The only other crate in the API is [`glam`].
//!
//! Nothing is promised of what these pages hide, which serves the crate's own binary, tests and benchmarks: the
//! module `internals`, and single items marked `#[doc(hidden)]`. Nor is the wording of errors, logs
//! and `Debug`.

// The tests include generated code, which names this crate.
#[cfg(test)]
extern crate self as roomcast;

#[cfg(feature = "serve")]
pub mod cli;
pub mod host;
#[doc(hidden)]
pub mod internals;
pub mod limits;
#[cfg(feature = "serve")]
pub mod metrics;

#[cfg(feature = "serve")]
mod lobby_client;
mod net;
#[cfg(feature = "serve")]
mod ops;

pub use net::{BindError, Server, ServerError, ServerHandle, UdpClient};
#[doc(inline)]
pub use roomcast_core::api::*;
#[doc(no_inline)]
pub use roomcast_core::glam;
#[cfg(feature = "level")]
#[doc(inline)]
pub use roomcast_level as level;
#[cfg(feature = "schema")]
#[doc(inline)]
pub use roomcast_schema as schema;
