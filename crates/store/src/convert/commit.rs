//! Turns a commit's entries into writes. It needs no database, so it happens before any lock is taken.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{
    Commit, EntityRecord, FencingToken, MemberRecord, RoomRecord, SaveEntry, SaveKey, SavedFields,
};
use roomcast_json::{self as json, Object};
use roomcast_wire::Malformed;

use super::{Unseen, UnseenChange, UnseenData, entity_place};
use crate::build::Build;
use crate::database::Record;
use crate::documents::{ClientDocument, Content, EntityDocument, MemberDocument, RoomDocument};
use crate::layout::Member;
use crate::transaction::{Write, row_key};
use crate::{Result, incompatible};

#[derive(Default)]
pub(crate) struct PreparedCommit {
    /// Every save that the commit writes, with the token of its writer.
    pub(crate) tokens: Vec<(SaveKey, FencingToken)>,
    pub(crate) writes: Vec<Write>,
    pub(crate) unseen: Vec<(SaveKey, FencingToken, UnseenChange)>,
}

impl PreparedCommit {
    pub(crate) fn new(commit: &Commit, build: &Build, unseen: &UnseenData) -> Result<Self> {
        let mut prepared = Self::default();
        let mut room = commit.room.map(|(name, token)| {
            let key = SaveKey::Room(name);
            prepared.tokens.push((key, token));
            RoomWriter {
                build,
                key,
                row: row_key(key),
                token,
                unseen: unseen.get(key, token),
                document: None,
            }
        });
        let outcome = SaveEntry::read_all(&commit.entries).try_for_each(|entry| match entry? {
            SaveEntry::Player { client_id, token, fields } => {
                prepared.player(build, unseen, client_id, token, fields)
            }
            entry => room.as_mut().ok_or(Malformed)?.add(entry, &mut prepared),
        });
        outcome.map_err(|Malformed| {
            incompatible("a commit holds a value that is not of its type in the schema")
        })?;
        if let Some(RoomWriter { key, row, document: Some(document), .. }) = room {
            prepared.writes.push(Write::Save(key, Record::new(&row, &build.layout, &document)));
        }
        Ok(prepared)
    }

    fn player(
        &mut self,
        build: &Build,
        unseen: &UnseenData,
        client: ClientId,
        token: FencingToken,
        fields: SavedFields<'_>,
    ) -> Result<(), Malformed> {
        let key = SaveKey::Player(client);
        let kind = &build.layout.player;
        let mut content = Content { kind: kind.name.clone(), fields: all_fields(&kind.fields, fields)? };
        if let Some(unknown) = unseen.get(key, token).and_then(|unseen| unseen.fields.as_ref()) {
            self.unseen.push((key, token, UnseenChange::Fields(unknown.merge_fields(&mut content.fields))));
        }
        self.tokens.push((key, token));
        self.writes.push(Write::Save(key, Record::new(&row_key(key), &build.layout, &content)));
        Ok(())
    }
}

struct RoomWriter<'a> {
    build: &'a Build,
    key: SaveKey,
    row: String,
    token: FencingToken,
    unseen: Option<&'a Unseen>,
    /// The room's own record, which is complete only after its members.
    document: Option<RoomDocument>,
}

impl RoomWriter<'_> {
    fn add(&mut self, entry: SaveEntry<'_>, out: &mut PreparedCommit) -> Result<(), Malformed> {
        match entry {
            SaveEntry::Room(room) => {
                self.document = Some(RoomDocument::new(room, self.options(room)?, self.state(room, out)?))
            }
            SaveEntry::Entity(entity) => self.entity(entity, out)?,
            SaveEntry::Despawned(index) => out.writes.push(Write::Entity((self.row.clone(), index), None)),
            SaveEntry::DeleteRoom
                if let Some(room) = self.unseen.and_then(|unseen| unseen.foreign_room.as_ref()) =>
            {
                self.document = Some(room.clone());
            }
            // The game has ended the room, so what only a newer build knows of it goes too.
            SaveEntry::DeleteRoom => {
                self.document = None;
                self.unseen = None;
                out.unseen.push((self.key, self.token, UnseenChange::Ended));
                out.writes.push(Write::Save(self.key, Record::empty(&self.row)));
                out.writes.push(Write::DeleteAllEntities(self.row.clone()));
            }
            SaveEntry::Member(member) => {
                let member = self.member(member)?;
                self.document.as_mut().ok_or(Malformed)?.members.push(member);
            }
            SaveEntry::Player { .. } | SaveEntry::Reserved(_) => return Err(Malformed),
        }
        Ok(())
    }

    fn options(&self, room: RoomRecord<'_>) -> Result<Option<Content>, Malformed> {
        let loaded = self.unseen.and_then(|unseen| unseen.options.clone());
        let Some((kind, bytes)) = room.options.filter(|_| loaded.is_none()) else { return Ok(loaded) };
        let members = self.build.layout.room_types.get(kind).ok_or(Malformed)?;
        Ok(Some(Content { kind: kind.into(), fields: json::decode_struct(members, bytes)? }))
    }

    fn state(&self, room: RoomRecord<'_>, out: &mut PreparedCommit) -> Result<Option<Content>, Malformed> {
        let Some(bytes) = room.state else { return Ok(self.unseen.and_then(|unseen| unseen.state.clone())) };
        let kind = self.build.layout.state.as_ref().ok_or(Malformed)?;
        let mut fields = json::decode_struct(&kind.fields, bytes)?;
        if let Some(unknown) = self.unseen.and_then(|unseen| unseen.fields.as_ref()) {
            out.unseen.push((self.key, self.token, UnseenChange::Fields(unknown.merge_fields(&mut fields))));
        }
        Ok(Some(Content { kind: kind.name.clone(), fields }))
    }

    fn entity(&self, entity: EntityRecord<'_>, out: &mut PreparedCommit) -> Result<(), Malformed> {
        let layout = &self.build.layout;
        let mut fields = all_fields(layout.entities.get(entity.kind).ok_or(Malformed)?, entity.fields)?;
        if let Some(unknown) = self.unseen.and_then(|unseen| unseen.entities.get(&entity.id)) {
            out.unseen.push((
                self.key,
                self.token,
                UnseenChange::Entity(entity.id, unknown.merge_fields(&mut fields)),
            ));
        }
        let place = entity_place(&self.row, entity.id.index.into());
        let record = Record::new(&place, layout, &EntityDocument::new(entity, fields));
        out.writes.push(Write::Entity((self.row.clone(), entity.id.index), Some(record)));
        Ok(())
    }

    fn member(&self, member: MemberRecord<'_>) -> Result<MemberDocument, Malformed> {
        let avatar = |avatar: EntityRecord<'_>| {
            json::decode_fields(&self.build.avatar, avatar.fields)
                .map(|fields| EntityDocument::new(avatar, fields))
        };
        Ok(MemberDocument {
            player: member.player.get(),
            client: member.client.map(ClientDocument::new),
            avatar: member.avatar.map(avatar).transpose()?,
            // JSON has no form for a number that is not finite.
            viewpoint: if member.viewpoint.is_finite() { member.viewpoint.into() } else { [0.0; 3] },
            hidden: BASE64_STANDARD.encode(member.hidden),
        })
    }
}

/// Decodes fields, and writes out the default of each that is missing. So a later change of a default changes no save.
fn all_fields(members: &[Member], fields: SavedFields<'_>) -> Result<Object, Malformed> {
    let mut fields = json::decode_fields(members, fields)?;
    for member in members {
        if !fields.contains_key(&member.name) {
            fields.insert(member.name.clone(), member.default.clone());
        }
    }
    Ok(fields)
}
