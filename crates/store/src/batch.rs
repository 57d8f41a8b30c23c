//! Carries out a batch of requests in one transaction (group commit). Each request has its own outcome.

use roomcast_core::netcode::ClientId;
use roomcast_core::saves::{FencingToken, SaveKey, StoreError, StoreRequest};

use crate::build::Build;
use crate::convert::{PreparedCommit, RoomReader, UnseenChange, UnseenData, read_player};
use crate::database::Database;
use crate::documents::{MemberDocument, RoomDocument};
use crate::transaction::{Transaction, describe, row_key};
use crate::{Result, catalogue, context};

/// What a request has achieved. It is true once the transaction is durable.
pub(crate) enum Done {
    Player {
        token: FencingToken,
        fields: Option<Vec<u8>>,
    },
    Room {
        token: FencingToken,
        entries: Vec<u8>,
        players: Vec<(ClientId, FencingToken)>,
    },
    /// A commit, a release, or a load that was abandoned.
    Nothing,
}

/// The outcomes of a batch's requests.
pub(crate) struct Outcomes {
    pub(crate) each: Vec<Result<Done>>,
    /// Why members were left out of the rooms that were loaded.
    pub(crate) left_out: Vec<StoreError>,
}

/// What lasts from one batch to the next.
pub(crate) struct Executor {
    build: Build,
    unseen: UnseenData,
    /// The number of recorded layouts whose fallbacks are known.
    layouts_read: usize,
}

impl Executor {
    pub(crate) fn new(build: Build) -> Self {
        Self { build, unseen: UnseenData::default(), layouts_read: 0 }
    }

    /// Fails if the database does. The transaction is then still open, or may have been committed.
    pub(crate) fn run(&mut self, database: &mut dyn Database, requests: &[StoreRequest]) -> Result<Outcomes> {
        let prepare = |request: &StoreRequest| match request {
            StoreRequest::Commit(commit, _) => PreparedCommit::new(commit, &self.build, &self.unseen),
            _ => Ok(PreparedCommit::default()),
        };
        let commits: Vec<_> = requests.iter().map(prepare).collect();

        let mut transaction = Transaction::begin(database)?;
        let loaded = keys_to_load(transaction.database, requests)?;
        let written = commits.iter().flatten().flat_map(|commit| &commit.tokens).map(|&(key, _)| key);
        let released = requests.iter().filter_map(|request| match request {
            StoreRequest::Release { key, .. } => Some(*key),
            _ => None,
        });
        transaction.lock(written.chain(released).chain(loaded.iter().copied()))?;
        if !loaded.is_empty() {
            transaction.prefetch(&loaded)?;
            self.learn_fallbacks(transaction.database)?;
        }

        let mut batch = Batch { build: &self.build, transaction, unseen: Vec::new(), left_out: Vec::new() };
        let each = requests.iter().zip(commits).map(|(request, commit)| batch.apply(request, commit));
        let each = each.collect::<Result<_>>()?;
        let Batch { transaction, unseen, left_out, .. } = batch;
        transaction.commit()?;
        for (key, token, change) in unseen {
            self.unseen.apply(key, token, change);
        }
        Ok(Outcomes { each, left_out })
    }

    /// Forgets a save that is no longer in use, whether or not its release has reached the database.
    pub(crate) fn forget(&mut self, key: SaveKey, token: FencingToken) {
        self.unseen.apply(key, token, UnseenChange::Ended);
    }

    /// A newer build may have started since the last load.
    fn learn_fallbacks(&mut self, database: &mut dyn Database) -> Result<()> {
        for layout in catalogue::read(database, self.layouts_read)? {
            self.build.layout.learn_fallbacks(&layout);
            self.layouts_read += 1;
        }
        Ok(())
    }
}

/// Returns the saves that the requests load. It looks into each room without a lock, so that the members of a handover
/// are locked together with everything else, in the one order.
fn keys_to_load(database: &mut dyn Database, requests: &[StoreRequest]) -> Result<Vec<SaveKey>> {
    let mut keys = Vec::new();
    let mut rooms = Vec::new();
    for request in requests {
        match request {
            StoreRequest::LoadPlayer(client, _) => keys.push(SaveKey::Player(*client)),
            StoreRequest::LoadRoom(name, _) => {
                keys.push(SaveKey::Room(*name));
                rooms.push(row_key(SaveKey::Room(*name)));
            }
            _ => {}
        }
    }
    if !rooms.is_empty() {
        for (key, record) in database.records(&Vec::from_iter(rooms.iter().map(String::as_str)))? {
            if let Ok(Some(room)) = record.read::<RoomDocument>(&key) {
                keys.extend(room.players().map(SaveKey::Player));
            }
        }
    }
    Ok(keys)
}

/// The outer error is the database's, and ends the transaction. The inner one concerns one request, which has changed nothing.
type Attempt<T> = Result<Result<T>>;

struct Batch<'a> {
    build: &'a Build,
    transaction: Transaction<'a>,
    unseen: Vec<(SaveKey, FencingToken, UnseenChange)>,
    left_out: Vec<StoreError>,
}

impl Batch<'_> {
    fn apply(&mut self, request: &StoreRequest, commit: Result<PreparedCommit>) -> Attempt<Done> {
        Ok(match request {
            StoreRequest::LoadPlayer(client, reply) if !reply.is_abandoned() => {
                self.load_player(*client)?.map(|(token, fields)| Done::Player { token, fields })
            }
            StoreRequest::LoadRoom(name, reply) if !reply.is_abandoned() => {
                let key = SaveKey::Room(*name);
                self.load_room(key)?.map_err(|error| cannot_load(key, error))
            }
            StoreRequest::LoadPlayer(..) | StoreRequest::LoadRoom(..) => Ok(Done::Nothing),
            StoreRequest::Commit(..) => commit.and_then(|commit| self.commit(commit)),
            &StoreRequest::Release { key, token } => {
                self.transaction.release(key, token);
                Ok(Done::Nothing)
            }
        })
    }

    fn commit(&mut self, commit: PreparedCommit) -> Result<Done> {
        for (key, token) in commit.tokens {
            self.transaction.check_token(key, token)?;
        }
        for write in commit.writes {
            self.transaction.write(write);
        }
        self.unseen.extend(commit.unseen);
        Ok(Done::Nothing)
    }

    fn load_player(&mut self, client: ClientId) -> Attempt<(FencingToken, Option<Vec<u8>>)> {
        let key = SaveKey::Player(client);
        let (fields, unseen) = match read_player(self.build, client, self.transaction.record(key)?) {
            Ok(player) => player,
            Err(error) => return Ok(Err(cannot_load(key, error))),
        };
        let token = self.transaction.claim(key)?;
        self.unseen.push((key, token, UnseenChange::Loaded(unseen.into())));
        Ok(Ok((token, fields)))
    }

    fn load_room(&mut self, key: SaveKey) -> Attempt<Done> {
        let mut reader = RoomReader::new(self.build, key);
        let room = match reader.room(self.transaction.record(key)?) {
            Ok(room) => room,
            Err(error) => return Ok(Err(error)),
        };
        for (index, record) in self.transaction.entities(key)? {
            self.transaction.database.keep_alive()?;
            if let Err(error) = reader.entity(index, &record) {
                return Ok(Err(error));
            }
        }
        let token = self.transaction.claim(key)?;
        let mut players = Vec::new();
        if let Some(room) = room {
            // These are locked already, unless the room was handed over just now.
            let keys = Vec::from_iter(room.players().map(SaveKey::Player));
            self.transaction.lock(keys.iter().copied())?;
            self.transaction.prefetch(&keys)?;
            for member in &room.members {
                players.extend(self.load_member(member, &mut reader)?);
            }
            reader.finish(room);
        }
        self.unseen.push((key, token, UnseenChange::Loaded(reader.unseen.into())));
        Ok(Ok(Done::Room { token, entries: reader.entries, players }))
    }

    /// Adds a member to the room, unless its save is in use elsewhere or cannot be read. Returns the claim on that save.
    fn load_member(
        &mut self,
        member: &MemberDocument,
        room: &mut RoomReader<'_>,
    ) -> Result<Option<(ClientId, FencingToken)>> {
        let Some((client, old_token)) = member.claim() else {
            room.member(member, None);
            return Ok(None);
        };
        let key = SaveKey::Player(client);
        if self.transaction.header(key).is_claimed && !self.transaction.is_newest(key, old_token) {
            return Ok(None);
        }
        match self.load_player(client)? {
            Ok((token, fields)) => {
                room.member(member, Some(token));
                if let Some(fields) = fields {
                    room.player(client, token, &fields);
                }
                Ok(Some((client, token)))
            }
            Err(error) => {
                self.left_out.push(error);
                Ok(None)
            }
        }
    }
}

fn cannot_load(key: SaveKey, error: StoreError) -> StoreError {
    context(format_args!("cannot load {}", describe(key)))(error)
}
