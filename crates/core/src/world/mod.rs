//! A room's entities: their kinds, their fields and the sectors that they are in.

mod crossings;
mod entities;
mod far_detail;
mod grid;
mod layout;
pub mod probe;
mod rules;
mod subject;

pub use entities::{Entity, Team, WorldError};
pub(crate) use entities::{OWNER_LISTS, World, owner_list};
pub use far_detail::{FarDetail, FarDetailError};
pub(crate) use grid::Grid;
pub use grid::{Cell, Sector, SectorChange, Sectors, SectorsError};
pub(crate) use layout::{
    EFFECT_POOL_COMPONENT, EFFECT_START_COMPONENT, KindLayout, Layout, OWNER_PART, PARTS, TEAM_PART,
    component_mask,
};
pub use roomcast_wire::table::{Field, FieldDef, Kind, KindDef, Schema};
pub use rules::Rules;
pub use subject::Subject;
