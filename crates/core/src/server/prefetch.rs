//! Software prefetching: loads a client's state into the CPU cache while the clients before it in a queue are
//! handled.
//!
//! The state is behind three levels of pointers, so it is prefetched in a pipeline of three steps, one client apart.
//! Each step follows the pointers that the previous step has loaded. The cipher's work for the current client hides
//! the memory latency.

use super::{ServerCore, SessionSlot, Sessions, Stage};

const STEPS: usize = 3;

impl Sessions {
    /// Call this before handling each `position` of a queue. `slot_at` returns the slot index at a position. A wrong
    /// index is harmless.
    #[inline]
    pub(super) fn prefetch(&self, position: usize, slot_at: impl Fn(usize) -> Option<usize>) {
        // At the head of the queue no earlier call has run, so each step also covers the positions before its own.
        let positions =
            |lead: usize| if position == 0 { 0..lead + 1 } else { position + lead..position + lead + 1 };
        let slots = |lead| {
            positions(lead).filter_map(|position| Some::<&SessionSlot>(&self.get(slot_at(position)?)?.slot))
        };
        for index in positions(STEPS).filter_map(&slot_at) {
            self.prefetch_session(index);
        }
        for SessionSlot { view, link, .. } in slots(STEPS - 1) {
            view.prefetch();
            link.prefetch();
        }
        for SessionSlot { view, link, .. } in slots(STEPS - 2) {
            view.prefetch_heap();
            link.prefetch_sent_packets();
        }
    }
}

impl ServerCore {
    /// Prefetches what a move uses in its room. `slots` starts with the slot index of the current datagram.
    #[inline]
    pub(super) fn prefetch_players(&self, slots: &[usize]) {
        let player_at = |lead: usize| match self.sessions.get(*slots.get(lead)?)?.stage {
            Stage::Playing { room, player } => Some((&self.rooms.get(room)?.runner.room, player)),
            _ => None,
        };
        if let Some((room, player)) = player_at(STEPS - 1) {
            room.prefetch_player(player);
        }
        if let Some((room, player)) = player_at(STEPS - 2) {
            room.prefetch_avatar(player);
        }
    }
}
