//! Puts what the store has loaded into a room: the room's own save before it opens, and a player's before it joins.

use std::collections::{BTreeMap, BTreeSet};

use roomcast_wire::{EntityId, Malformed, PlayerId};

use crate::room::{Room, RoomOptions};
use crate::saves::{EntityRecord, RoomRecord, SaveEntry, SavedFields};
use crate::world::{Field, Kind};

impl Room {
    /// Gives the avatar of a joining player the fields that were loaded for it.
    pub(in crate::room) fn restore_player(
        &mut self,
        player: PlayerId,
        fields: &[u8],
    ) -> Result<(), Malformed> {
        let Some(avatar) = self.avatar(player) else { return Ok(()) };
        let restored = self.restore_fields(avatar, SavedFields(fields));
        // Loading is no change. This also prevents a half-restored player from being saved.
        self.world.unsaved.take_change(avatar.index());
        restored.map(drop)
    }

    /// Restores a new room from its [entries](SaveEntry).
    pub(in crate::room) fn restore(&mut self, entries: &[u8]) -> Result<(), Malformed> {
        let entries: Vec<_> = SaveEntry::read_all(entries).collect::<Result<_, _>>()?;
        let Some(&SaveEntry::Room(record)) = entries.first() else {
            return if entries.is_empty() { Ok(()) } else { Err(Malformed) };
        };
        self.restore_record(record)?;

        let mut entities = Vec::new();
        let mut members = Vec::new();
        let mut players = BTreeMap::new();
        let mut reserved = BTreeSet::new();
        for &entry in &entries[1..] {
            match entry {
                SaveEntry::Entity(entity) => entities.push((entity, self.restore_entity(entity, false)?)),
                SaveEntry::Member(member) => {
                    if let Some(avatar) = member.avatar {
                        let avatar = EntityRecord { owner: Some(member.player), ..avatar };
                        entities.push((avatar, self.restore_entity(avatar, true)?));
                    }
                    self.restore_member(member)?;
                    members.push(member);
                }
                SaveEntry::Player { client_id, fields, .. } => drop(players.insert(client_id, fields)),
                SaveEntry::Reserved(id) => {
                    self.world.reserve_slot(id);
                    reserved.insert(id.index);
                }
                SaveEntry::Room(_) | SaveEntry::Despawned(_) | SaveEntry::DeleteRoom => {
                    return Err(Malformed);
                }
            }
        }
        self.world.finish_restoring(record.next_generation, |index| reserved.contains(&index));
        self.players.skip_ids_to(record.last_player);
        for member in members {
            if let Some(fields) = member.client.and_then(|client| players.get(&client.id)) {
                self.restore_player(member.player, fields.0)?;
            }
            self.restore_hidden(member);
        }
        for &(entity, parent) in &entities {
            self.restore_parent(entity.id, parent);
        }
        while self.world.unsaved.pop().is_some() {}

        // These are changes, because the schema's rule may despawn the entity.
        for (entity, _) in entities {
            if entity.owner.is_some_and(|owner| self.avatar(owner).is_none()) {
                self.handle_owner_left(entity.id);
            }
        }
        Ok(())
    }

    fn restore_record(&mut self, record: RoomRecord<'_>) -> Result<(), Malformed> {
        self.saves.is_restored = true;
        self.opened_at = record.time;
        self.set_locked(record.is_locked);
        // The options of the join that opens a room count only if the room is new.
        self.listing.options = None;
        if let Some((room_type, bytes)) = record.options {
            let options =
                RoomOptions::recorded(&self.schema, self.recorded_schema.as_deref(), room_type, bytes);
            self.listing.options = Some(options.ok_or(Malformed)?);
        }
        self.saves.restored_state =
            match (record.state, self.recorded_schema.as_ref().zip(self.schema.room_state)) {
                (Some(state), Some((translation, name))) => {
                    Some(translation.struct_to_server(name, state).ok_or(Malformed)?)
                }
                (state, _) => state.map(Vec::from),
            };
        Ok(())
    }

    /// Spawns an entity as it was saved, and returns its parent.
    fn restore_entity(
        &mut self,
        record: EntityRecord<'_>,
        is_avatar: bool,
    ) -> Result<Option<EntityId>, Malformed> {
        let EntityRecord { id, kind, owner, team, audience, is_hidden, spawned_by, fields } = record;
        let kind = self
            .schema
            .find_kind(kind)
            .filter(|&kind| (kind == Kind::PLAYER) == is_avatar)
            .ok_or(Malformed)?;
        self.world.restore(id, kind).and_then(|()| self.world.set_owner(id, owner)).or(Err(Malformed))?;
        let entity = self.world.edit(id).or(Err(Malformed))?;
        entity.team = team;
        entity.audience = audience;
        entity.hidden = is_hidden;
        if let Some(client) = spawned_by {
            self.client_spawns.add(id, kind, client);
        }
        self.restore_fields(id, fields)
    }

    /// Attaches an entity to its parent, unless that was not saved.
    fn restore_parent(&mut self, id: EntityId, parent: Option<EntityId>) {
        if let Some(kind) = self.kind(id)
            && let Some(index) = self.world.layout.kind(kind).parent_field
            && parent.is_some_and(|parent| self.check_parent(id, parent).is_ok())
        {
            let set = self.write_field(id, index, |world| world.set(id, Field::new(kind, index), parent));
            set.expect("it is an entity field");
        }
    }
}
