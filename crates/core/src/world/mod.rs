//! A room's entities: their kinds, their fields and the sectors that they are in.

mod collections;
mod crossings;
mod entities;
mod far_detail;
mod grid;
mod item_views;
mod items;
mod layout;
pub mod probe;
mod rules;
mod state_map;
mod subject;
mod unsaved;

pub use entities::{Entity, Team, WorldError};
pub(crate) use entities::{OWNER_LISTS, World, owner_list};
pub use far_detail::{FarDetail, FarDetailError};
pub(crate) use grid::Grid;
pub use grid::{Cell, Sector, SectorChange, Sectors, SectorsError};
pub(crate) use item_views::{ItemTranscoder, localise};
pub use item_views::{ListView, MapView};
pub use items::{Edit, RawItem, RawItems};
pub(crate) use layout::{
    EFFECT_POOL_COMPONENT, EFFECT_START_COMPONENT, KindLayout, Layout, OWNER_PART, PARTS, TEAM_PART,
    component_mask,
};
pub use roomcast_wire::table::{Field, FieldDef, Kind, KindDef, Schema};
pub use rules::Rules;
pub(crate) use state_map::{PartMap, StateMap};
pub use subject::Subject;
