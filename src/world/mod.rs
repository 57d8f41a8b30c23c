//! A room's entities: their kinds, their fields and the sectors that they stand in.

mod schema;
mod steady;
mod value;

pub use schema::{Audience, Field, FieldDef, Kind, KindDef, Schema};
pub(crate) use steady::Moment;
#[cfg(feature = "schema")]
pub(crate) use steady::VELOCITY_FINENESS;
pub use steady::{Motion, Spin};
pub use value::{Enumeration, FieldType, FieldValue, Label};
