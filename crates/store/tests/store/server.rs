//! Stands for a server: it asks a store what a loop would ask, and waits for the answers.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use roomcast_core::netcode::RoomName;
use roomcast_core::saves::*;
use roomcast_core::worker_thread::{WorkError, WorkerThread};
use roomcast_core::world::{RawItem, Schema};
use roomcast_core::{Audience, ClientId, EntityId, PlayerId, Vec3};
use roomcast_schema::Definition;
use roomcast_store::Admin;
use roomcast_wire::{AnyValue, decode, encode};

use crate::database::Database;

pub const BANK: &str = r#"<schema name="bank">
    <entity name="Player">
        <byte name="health"/><uint name="gold" saved="true"/>
        <list name="notes" max="999" saved="true"><string max="200"/></list>
    </entity>
    <entity name="Pile" saved="true"><uint name="gold"/></entity>
</schema>"#;

pub fn schema(xml: &str) -> Schema {
    Definition::parse("test.xml", xml.as_bytes()).unwrap_or_else(|error| panic!("{error}")).schema()
}

pub fn migration(version: u32, migrate: fn(&str) -> Result<String, WorkError>) -> Migration {
    Migration { version, migrate: Arc::new(migrate) }
}

pub fn admin(database: &Database, xml: &str) -> Admin {
    Admin::new(database.address().parse().unwrap(), &schema(xml), &[]).unwrap()
}

#[track_caller]
pub fn eventually<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(40);
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, StoreError>, kind: StoreErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("it did not fail") };
    assert!(error.kind == kind && error.message.contains(words), "{error:?}");
}

pub struct Server {
    pub queue: Arc<StoreQueue>,
    pub thread: Arc<dyn WorkerThread>,
}

impl Server {
    pub fn start(database: &Database, xml: &str) -> Self {
        Self::open(&database.address(), xml, Vec::new()).unwrap()
    }

    pub fn open(address: &str, xml: &str, migrations: Vec<Migration>) -> Result<Self, StoreError> {
        let queue = StoreQueue::new(StoreAddress(address.into()), schema(xml), migrations);
        roomcast_store::start(&queue).map(|thread| Self { queue, thread })
    }

    pub fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> StoreRequest) -> Reply<T> {
        let reply = Reply::new();
        assert!(self.queue.push(request(reply.clone())).is_none());
        reply
    }

    pub fn try_load(&self, client: u64) -> Result<LoadedPlayer, StoreError> {
        wait(self.ask(|reply| StoreRequest::LoadPlayer(ClientId(client), reply)))
    }

    pub fn load(&self, client: u64) -> LoadedPlayer {
        self.try_load(client).unwrap()
    }

    pub fn load_room(&self, name: &str) -> Result<LoadedRoom, StoreError> {
        wait(self.ask(|reply| StoreRequest::LoadRoom(RoomName::new(name).unwrap(), reply)))
    }

    pub fn commit(&self, room: Option<&Claim>, entries: &[SaveEntry<'_>]) -> Result<(), StoreError> {
        wait(self.ask(|reply| StoreRequest::Commit(commit(room, entries), reply))).1
    }

    pub fn save(&self, claim: &Claim, fields: &[u8]) -> Result<(), StoreError> {
        self.commit(None, &[player(claim, fields)])
    }

    /// Gives a client a save that nobody holds.
    pub fn put(&self, client: u64, fields: &[u8]) {
        self.save(&self.load(client).claim, fields).unwrap();
        self.flush();
    }

    /// Loads a client's save, and returns its gold.
    pub fn gold(&self, client: u64) -> Option<i64> {
        self.load(client).fields.map(|fields| number(&fields, "gold"))
    }

    /// Waits until the claims that have been dropped are released.
    pub fn flush(&self) {
        self.commit(None, &[]).unwrap();
    }
}

pub fn wait<T>(reply: Reply<T>) -> T {
    eventually(|| reply.take())
}

pub fn commit(room: Option<&Claim>, entries: &[SaveEntry<'_>]) -> Commit {
    let room = room.map(|claim| match claim.key() {
        SaveKey::Room(name) => (name, claim.token()),
        SaveKey::Player(_) => panic!("it is a player's claim"),
    });
    let mut commit = Commit { room, entries: Vec::new() };
    entries.iter().for_each(|entry| entry.write(&mut commit.entries));
    commit
}

pub fn entries(room: &LoadedRoom) -> Vec<SaveEntry<'_>> {
    SaveEntry::read_all(&room.entries).map(Result::unwrap).collect()
}

pub fn field(name: &str, value: AnyValue) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(&value, &mut bytes).unwrap();
    raw_field(name, &bytes)
}

pub fn items<'a>(name: &str, items: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
    let mut bytes = Vec::new();
    items.into_iter().for_each(|(key, value)| RawItem { key, value }.write(&mut bytes));
    raw_field(name, &bytes)
}

fn raw_field(name: &str, value: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    write_field(name, value, &mut out);
    out
}

pub fn gold(amount: i64) -> Vec<u8> {
    field("gold", AnyValue::Int(amount))
}

#[track_caller]
pub fn number(fields: &[u8], name: &str) -> i64 {
    let (_, bytes) = SavedFields(fields).iter().flatten().find(|(found, _)| *found == name).unwrap();
    let Ok(AnyValue::Int(number)) = decode(bytes) else { panic!("{name} is no integer") };
    number
}

pub fn player<'a>(claim: &Claim, fields: &'a [u8]) -> SaveEntry<'a> {
    let SaveKey::Player(client_id) = claim.key() else { panic!("it is a room's claim") };
    SaveEntry::Player { client_id, token: claim.token(), fields: SavedFields(fields) }
}

pub fn room(state: Option<&[u8]>) -> SaveEntry<'_> {
    let time = Duration::new(90, 7);
    SaveEntry::Room(RoomRecord {
        is_locked: false,
        options: None,
        time,
        last_player: 600,
        next_generation: 9,
        is_public: true,
        state,
    })
}

pub fn entity<'a>(index: u16, kind: &'a str, fields: &'a [u8]) -> EntityRecord<'a> {
    EntityRecord {
        id: EntityId { index, generation: 8 },
        kind,
        owner: None,
        team: None,
        audience: Audience::Everyone,
        is_hidden: false,
        spawned_by: None,
        fields: SavedFields(fields),
    }
}

/// Returns a member whose ids all have one number. Without a claim it is a spectator.
pub fn member<'a>(number: u16, claim: Option<&Claim>, avatar: &'a [u8]) -> SaveEntry<'a> {
    let client = ClientRecord {
        id: ClientId(number.into()),
        token: claim.map(Claim::token),
        schema_version: 1,
        login_hash: NonZeroU64::MAX,
    };
    SaveEntry::Member(MemberRecord {
        player: PlayerId::new(number.into()).unwrap(),
        client: Some(client),
        avatar: claim.map(|_| entity(number, "Player", avatar)),
        viewpoint: Vec3::new(0.1, -2.0, 3.3),
        hidden: &[0, 5],
    })
}

/// Returns the index and the gold of each entity.
pub fn piles(room: &LoadedRoom) -> Vec<(u16, i64)> {
    let pile = |entry| match entry {
        SaveEntry::Entity(entity) => Some((entity.id.index, number(entity.fields.0, "gold"))),
        _ => None,
    };
    entries(room).into_iter().filter_map(pile).collect()
}
