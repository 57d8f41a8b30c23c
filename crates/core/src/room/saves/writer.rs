//! Writes a room's changes into commits.
//!
//! A commit is taken between two events, and holds everything that has changed since the last one. So each commit is a state
//! that the room really had, and whatever one hook changes is saved together.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use roomcast_wire::{EntityId, PlayerId};

use super::SavedState;
use super::fields::{FieldEncoder, Fields};
use crate::netcode::ClientId;
use crate::room::{Game, Room};
use crate::saves::{
    Claim, ClientRecord, Committer, EntityRecord, MemberRecord, RoomRecord, SaveEntry, SaveKey, SavedFields,
    StoreQueue,
};
use crate::stopwatch::Hook;
use crate::world::{Entity, Kind};

/// Returns the hash of the user data that a client logged in with, which only the server knows.
type LoginHash<'a> = &'a dyn Fn(ClientId) -> NonZeroU64;

/// Why a commit is a room's last.
#[derive(Clone, Copy)]
pub(crate) enum Ending<'a> {
    Closed,
    HandedOver(LoginHash<'a>),
}

/// A live room's link to the store.
pub(crate) struct Writer {
    pub(crate) committer: Committer,
    /// The claims of the players in the room, and of the one who is joining.
    players: BTreeMap<ClientId, Claim>,
    /// Whether the store has an entity in each slot.
    is_stored: Vec<bool>,
    /// Whether the room has ever had a saved entity or a state. Until then it leaves nothing in the store.
    has_content: bool,
    /// Whether the store lists the members of a handover, which have arrived here.
    lists_members: bool,
    /// The game's state in the last commit.
    state: Option<Vec<u8>>,
    new_state: Vec<u8>,
    fields: FieldEncoder,
}

impl Writer {
    pub(crate) fn new(queue: Arc<StoreQueue>, room: Option<Claim>) -> Box<Self> {
        Box::new(Self {
            committer: Committer::new(queue, room),
            players: BTreeMap::new(),
            is_stored: Vec::new(),
            has_content: false,
            lists_members: false,
            state: None,
            new_state: Vec::new(),
            fields: FieldEncoder::default(),
        })
    }

    pub(crate) fn add_player(&mut self, claim: Claim) {
        if let SaveKey::Player(client_id) = claim.key() {
            self.players.insert(client_id, claim);
        }
    }

    /// Gives up a player's claim, once the next commit is durable.
    pub(in crate::room) fn release_player(&mut self, client_id: ClientId) {
        if let Some(claim) = self.players.remove(&client_id) {
            self.committer.release_after_commit(claim);
        }
    }

    pub(in crate::room) fn release_players(&mut self) {
        while let Some((_, claim)) = self.players.pop_first() {
            self.committer.release_after_commit(claim);
        }
    }

    /// Notes what the store has of a room that has just been restored from `entries`.
    fn begin(&mut self, room: &Room, entries: &[u8]) {
        self.state.clone_from(&room.saves.restored_state);
        self.is_stored.resize(room.world.slots().len(), false);
        for entry in SaveEntry::read_all(entries).flatten() {
            match entry {
                SaveEntry::Room(_) => self.has_content = true,
                SaveEntry::Entity(entity) => self.is_stored[entity.id.index()] = true,
                SaveEntry::Member(_) => self.lists_members = true,
                _ => {}
            }
        }
        // A schema that saves nothing but its rooms' members leaves nothing behind after a handover.
        self.has_content &=
            room.schema.room_state.is_some() || room.schema.kinds.iter().any(|kind| kind.is_saved);
    }

    fn write_player(&mut self, room: &Room, client_id: ClientId, avatar: EntityId) {
        if let Some(claim) = self.players.get(&client_id) {
            let fields = self.fields.encode(&room.world, avatar, Fields::Saved);
            SaveEntry::Player { client_id, token: claim.token(), fields }.write(self.committer.entries());
        }
    }

    /// Writes the players and the entities that have changed.
    fn write_entities(&mut self, room: &mut Room) {
        self.is_stored.resize(room.world.slots().len(), false);
        while let Some((index, has_changed)) = room.world.unsaved.pop() {
            let entity = &room.world.slots()[index];
            // A spawner spawns its monsters again, so saving them would duplicate them.
            let is_saved = entity.alive
                && room.world.layout.kind(entity.kind).is_saved
                && !room.spawners.has_monster(entity.id);
            if is_saved {
                let fields = self.fields.encode(&room.world, entity.id, Fields::Saved);
                SaveEntry::Entity(room.entity_record(entity, fields)).write(self.committer.entries());
                self.has_content = true;
            } else if self.is_stored[index] {
                SaveEntry::Despawned(entity.id.index).write(self.committer.entries());
            }
            self.is_stored[index] = is_saved;
            if has_changed
                && entity.alive
                && entity.kind == Kind::PLAYER
                && let Some(client_id) = entity.owner.and_then(|player| room.client_id(player))
            {
                self.write_player(room, client_id, entity.id);
            }
        }
    }

    /// Asks the game for its state, and returns whether that has changed.
    fn update_state(&mut self, room: &Room, game: &dyn Game) -> bool {
        let Some(name) = room.schema.room_state else { return false };
        let mut state = SavedState { name, bytes: &mut self.new_state, is_written: false };
        room.pools.stopwatch().time(Hook::Save, || game.save(&mut state));
        let has_changed = state.is_written && self.state.as_ref() != Some(&self.new_state);
        if has_changed {
            std::mem::swap(self.state.get_or_insert_default(), &mut self.new_state);
            self.has_content = true;
        }
        has_changed
    }

    fn write_record(&mut self, room: &Room, is_locked: bool) {
        let record = RoomRecord {
            time: room.time(),
            last_player: room.players.last_id(),
            next_generation: room.world.next_generation,
            is_public: room.is_public(),
            is_locked,
            options: room.options().map(|options| (options.room_type(), options.bytes())),
            state: self.state.as_deref(),
        };
        SaveEntry::Room(record).write(self.committer.entries());
    }

    fn write_members(&mut self, room: &Room, login_hash: LoginHash<'_>) {
        for player in room.players.in_order() {
            let client = player.client_id.map(|id| ClientRecord {
                id,
                token: self.players.get(&id).map(Claim::token),
                schema_version: player.schema_version,
                login_hash: login_hash(id),
            });
            let avatar = room.world.entity(player.avatar).ok();
            let which = if player.is_bot() { Fields::All } else { Fields::NotSaved };
            let member = MemberRecord {
                player: player.id,
                client,
                avatar: avatar
                    .map(|it| room.entity_record(it, self.fields.encode(&room.world, it.id, which))),
                viewpoint: room.viewpoint(player.id).unwrap_or_default(),
                hidden: &room.hidden_bits(player),
            };
            SaveEntry::Member(member).write(self.committer.entries());
        }
    }

    fn write(&mut self, room: &mut Room, game: &dyn Game, ending: Option<Ending<'_>>) {
        if ending.is_some() {
            room.world.mark_extrapolated_unsaved();
        }
        let has_new_state = self.update_state(room, game);
        self.write_entities(room);
        let listed_members = std::mem::take(&mut self.lists_members);
        let has_changes = has_new_state || listed_members || !self.committer.entries().is_empty();
        match ending {
            Some(Ending::HandedOver(login_hash)) => {
                self.write_record(room, room.is_locked());
                self.write_members(room, login_hash);
            }
            Some(Ending::Closed) if room.saves.is_deleted && self.has_content => {
                SaveEntry::DeleteRoom.write(self.committer.entries());
            }
            _ if self.has_content && (has_changes || ending.is_some()) => self.write_record(room, false),
            _ if listed_members => SaveEntry::DeleteRoom.write(self.committer.entries()),
            _ => {}
        }
    }
}

impl Room {
    /// Starts to save a room that has just opened from `entries`.
    pub(in crate::room) fn begin_saving(&mut self, mut writer: Box<Writer>, entries: &[u8]) {
        writer.begin(self, entries);
        self.saves.writer = Some(writer);
    }

    /// Writes everything that has changed into the next commit, and sends it. The game's `save` hook may panic, and
    /// nothing is sent then.
    pub(in crate::room) fn commit(
        &mut self,
        game: &dyn Game,
        now: Duration,
        ending: Option<Ending<'_>>,
        writer: &mut Writer,
    ) {
        writer.write(self, game, ending);
        if ending.is_some() {
            writer.release_players();
        }
        writer.committer.close_batch(now, self.saves.waiters_added(), ending.is_some());
    }

    /// Writes the last changes of a player who is about to be removed, and gives up its claim.
    pub(in crate::room) fn save_departure(&mut self, player: PlayerId) {
        let Some(client_id) = self.client_id(player) else { return };
        let Some(mut writer) = self.saves.writer.take() else { return };
        if let Some(avatar) = self.avatar(player)
            && self.world.unsaved.take_change(avatar.index())
            && !writer.committer.is_sealed()
        {
            writer.write_player(self, client_id, avatar);
        }
        writer.release_player(client_id);
        self.saves.writer = Some(writer);
    }

    fn entity_record<'a>(&self, entity: &Entity, fields: SavedFields<'a>) -> EntityRecord<'a> {
        EntityRecord {
            id: entity.id,
            kind: self.world.layout.kind(entity.kind).name,
            owner: entity.owner.or_else(|| self.client_spawns.former_owner(entity.id)),
            team: entity.team,
            audience: entity.audience,
            is_hidden: entity.hidden,
            spawned_by: self.client_spawns.spawned_by(entity.id),
            fields,
        }
    }
}
