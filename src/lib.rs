//! A UDP room server for multiplayer games.

#![allow(dead_code, unused_imports)]

pub mod limits;

mod wire;
