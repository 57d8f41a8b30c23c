//! A list of players that is sorted by id.

use roomcast_wire::PlayerId;

use super::Player;

#[derive(Debug, Default)]
pub(in crate::room) struct PlayerList {
    /// Sorted, because ids only increase. `players` is in the same order.
    ids: Vec<PlayerId>,
    players: Vec<Player>,
}

impl PlayerList {
    pub(in crate::room) fn ids(&self) -> &[PlayerId] {
        &self.ids
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, Player> {
        self.players.iter()
    }

    pub(super) fn iter_mut(&mut self) -> std::slice::IterMut<'_, Player> {
        self.players.iter_mut()
    }

    /// Iterates over both lists, in the order of the ids.
    pub(super) fn merge<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Player> {
        let mut ours = self.iter();
        let mut theirs = other.iter();
        std::iter::from_fn(move || match (theirs.as_slice().first(), ours.as_slice().first()) {
            (Some(their), our) if our.is_none_or(|our| their.id < our.id) => theirs.next(),
            _ => ours.next(),
        })
    }

    pub(in crate::room) fn at(&mut self, index: usize) -> &mut Player {
        &mut self.players[index]
    }

    /// Finds a player's index. While the ids are consecutive, no binary search is needed.
    #[inline]
    fn index_of(&self, id: PlayerId) -> Option<usize> {
        let gapless = id.get().checked_sub(self.ids.first()?.get())? as usize;
        if self.ids.get(gapless) == Some(&id) { Some(gapless) } else { self.ids.binary_search(&id).ok() }
    }

    #[inline]
    pub(super) fn get(&self, id: PlayerId) -> Option<&Player> {
        self.index_of(id).map(|index| &self.players[index])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: PlayerId) -> Option<&mut Player> {
        self.index_of(id).map(|index| &mut self.players[index])
    }

    pub(super) fn push(&mut self, player: Player) {
        self.ids.push(player.id);
        self.players.push(player);
    }

    pub(super) fn remove(&mut self, id: PlayerId) -> Option<Player> {
        let index = self.index_of(id)?;
        self.ids.remove(index);
        Some(self.players.remove(index))
    }
}
