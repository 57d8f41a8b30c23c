//! Turns records into what the core loads. Every value that it returns is valid for the running build's schema.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{FencingToken, MemberRecord, SaveEntry, SaveKey, SavedFields};
use roomcast_json::{self as json, Fitter, Misfit, Object};
use roomcast_wire::PlayerId;
use roomcast_wire::limits::MAX_SAVE_BYTES;
use serde::de::DeserializeOwned;

use super::{Unseen, entity_place};
use crate::build::Build;
use crate::database::Record;
use crate::documents::{Content, EntityDocument, MemberDocument, RoomDocument};
use crate::transaction::row_key;
use crate::{Result, context, damaged, incompatible};

/// Returns a player's fields after the migrations, if it has a save.
pub(crate) fn player_fields(build: &Build, client: ClientId, record: &Record) -> Result<Option<Object>> {
    let content = open(build, &row_key(SaveKey::Player(client)), record)?;
    content.map(|content| Ok(build.migrate(content, record.version)?.fields)).transpose()
}

/// Returns a player's encoded fields, if it has a save.
pub(crate) fn read_player(
    build: &Build,
    client: ClientId,
    record: &Record,
) -> Result<(Option<Vec<u8>>, Unseen)> {
    let Some(fields) = player_fields(build, client, record)? else { return Ok(<_>::default()) };
    let encoded =
        json::encode_fields(&build.layout.player.fields, &fields, Fitter::Lenient).map_err(misfit)?;
    Ok((Some(encoded.bytes), Unseen { fields: encoded.unknown, ..Unseen::default() }))
}

/// Builds the entries of a loaded room.
pub(crate) struct RoomReader<'a> {
    build: &'a Build,
    row: String,
    has_reserved: bool,
    pub(crate) entries: Vec<u8>,
    pub(crate) unseen: Unseen,
}

impl<'a> RoomReader<'a> {
    pub(crate) fn new(build: &'a Build, key: SaveKey) -> Self {
        Self { build, row: row_key(key), has_reserved: false, entries: Vec::new(), unseen: Unseen::default() }
    }

    /// Adds the room's own record, which comes first. Returns its document, if the room has a save.
    pub(crate) fn room(&mut self, record: &Record) -> Result<Option<RoomDocument>> {
        let Some(mut room) = open::<RoomDocument>(self.build, &self.row, record)? else { return Ok(None) };
        let state = match room.state.take() {
            Some(state) => self.state(self.build.migrate(state, record.version)?)?,
            None => None,
        };
        self.unseen.options =
            room.options.clone().map(|it| self.build.migrate(it, record.version)).transpose()?;
        let options = self.options()?;
        let options = options.as_ref().map(|(room_type, bytes)| (&**room_type, &**bytes));
        SaveEntry::Room(room.record(options, state.as_deref())).write(&mut self.entries);
        Ok(Some(room))
    }

    /// Returns the room's type and its encoded options. A build that lacks the type cannot run the room.
    fn options(&self) -> Result<Option<(String, Vec<u8>)>> {
        let Some(Content { kind, fields }) = &self.unseen.options else { return Ok(None) };
        let members = self.build.layout.room_types.get(kind);
        let members =
            members.ok_or_else(|| incompatible(format_args!("this schema has no room type {kind:?}")))?;
        let (seen, _) = Fitter::Lenient.structure(members, fields).map_err(misfit)?;
        Ok(Some((kind.clone(), json::encode_struct(members, &seen).map_err(incompatible)?)))
    }

    fn state(&mut self, state: Content) -> Result<Option<Vec<u8>>> {
        let Some(kind) = &self.build.layout.state else {
            self.unseen.state = Some(state);
            return Ok(None);
        };
        if state.kind != kind.name {
            return Err(incompatible(format_args!(
                "its state is a {:?}, and must be a `{}`",
                state.kind, kind.name
            )));
        }
        let (seen, unknown) = Fitter::Lenient.structure(&kind.fields, &state.fields).map_err(misfit)?;
        self.unseen.fields = unknown;
        let bytes = json::encode_struct(&kind.fields, &seen).map_err(incompatible)?;
        if bytes.len() > MAX_SAVE_BYTES {
            return Err(incompatible(format_args!("its state has more than {MAX_SAVE_BYTES} bytes")));
        }
        Ok(Some(bytes))
    }

    /// A room loads even if a new field has made it larger than the limit. The core then refuses to let it grow.
    pub(crate) fn entity(&mut self, index: i64, record: &Record) -> Result<()> {
        self.add_entity(index, record).map_err(context(format_args!("entity {index}")))
    }

    fn add_entity(&mut self, index: i64, record: &Record) -> Result<()> {
        let entity = open::<EntityDocument>(self.build, &entity_place(&self.row, index), record)?;
        let entity = entity
            .filter(|_| !self.entries.is_empty())
            .ok_or_else(|| damaged("its room's row is missing"))?;
        let Content { kind, fields } = self.build.migrate(entity.content.clone(), record.version)?;
        let Some(members) = self.build.layout.entities.get(&kind) else {
            self.has_reserved = true;
            SaveEntry::Reserved(entity.id()).write(&mut self.entries);
            return Ok(());
        };
        let encoded = json::encode_fields(members, &fields, Fitter::Lenient).map_err(misfit)?;
        self.unseen.entities.extend(encoded.unknown.map(|unknown| (entity.id(), unknown)));
        SaveEntry::Entity(entity.record(&kind, &encoded.bytes)).write(&mut self.entries);
        Ok(())
    }

    /// Adds a member. `token` is the new token of its save.
    pub(crate) fn member(&mut self, member: &MemberDocument, token: Option<FencingToken>) {
        let Some(player) = PlayerId::new(member.player) else { return };
        let fields = member.avatar.as_ref().map(|avatar| self.avatar_fields(&avatar.content.fields));
        let fields = fields.unwrap_or_default();
        SaveEntry::Member(MemberRecord {
            player,
            client: member.client.map(|client| client.record(token)),
            avatar: member
                .avatar
                .as_ref()
                .map(|avatar| avatar.record(&self.build.layout.player.name, &fields)),
            viewpoint: member.viewpoint.into(),
            hidden: &BASE64_STANDARD.decode(&member.hidden).unwrap_or_default(),
        })
        .write(&mut self.entries);
    }

    pub(crate) fn player(&mut self, client_id: ClientId, token: FencingToken, fields: &[u8]) {
        SaveEntry::Player { client_id, token, fields: SavedFields(fields) }.write(&mut self.entries);
    }

    /// A build that saves nothing of a room but its members deletes the room after a handover, only to tidy up. So if another
    /// build has saved something in it, this notes the record to leave behind.
    pub(crate) fn finish(&mut self, mut room: RoomDocument) {
        let layout = &self.build.layout;
        if layout.entities.is_empty()
            && layout.state.is_none()
            && (self.has_reserved || self.unseen.state.is_some())
        {
            room.members.clear();
            room.state.clone_from(&self.unseen.state);
            self.unseen.foreign_room = Some(room);
        }
    }

    /// These fields are not saved data, so one that does not fit this build is left out. If this build has begun to save
    /// one of them, it keeps its value, unless the player's save has another.
    fn avatar_fields(&self, stored: &Object) -> Vec<u8> {
        let mut bytes = Vec::new();
        for member in &self.build.avatar {
            let Some(value) = stored.get(&member.name) else { continue };
            let alone = Object::from_iter([(member.name.clone(), value.clone())]);
            if let Ok(encoded) = json::encode_fields(std::slice::from_ref(member), &alone, Fitter::Lenient) {
                bytes.extend(encoded.bytes);
            }
        }
        bytes
    }
}

/// Returns a record's document, if this build may read it.
fn open<T: DeserializeOwned>(build: &Build, place: &str, record: &Record) -> Result<Option<T>> {
    let document = record.read(place)?;
    if record.min_version > build.layout.version.into() {
        return Err(incompatible(format_args!(
            "a newer build has migrated it to version {}, and this schema has version {}; run the newer build",
            record.min_version, build.layout.version
        )));
    }
    Ok(document)
}

fn misfit(misfit: Misfit) -> roomcast_core::saves::StoreError {
    incompatible(format_args!("{misfit}; widen the field, or convert it in a migration"))
}
