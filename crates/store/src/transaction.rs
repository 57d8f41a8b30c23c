//! One transaction over locked saves, with the rules of ownership. Its changes are made in memory, and written at its end.

use std::collections::{BTreeMap, BTreeSet};

use roomcast_core::saves::{FencingToken, SaveKey, StoreError, StoreErrorKind};

use crate::Result;
use crate::database::{Database, EntityKey, Header, Record, SaveRow};

/// Returns the key of a save's row.
pub(crate) fn row_key(key: SaveKey) -> String {
    match key {
        SaveKey::Player(client) => format!("player/{client}"),
        SaveKey::Room(name) => format!("room/{name}"),
    }
}

/// Returns how messages name a save.
pub(crate) fn describe(key: SaveKey) -> String {
    match key {
        SaveKey::Player(client) => format!("the save of client {client}"),
        SaveKey::Room(name) => format!("the save of room {:?}", name.as_str()),
    }
}

/// One change to the rows.
pub(crate) enum Write {
    Save(SaveKey, Record),
    /// Without a record, the entity is deleted.
    Entity(EntityKey, Option<Record>),
    DeleteAllEntities(String),
}

/// What has to be written of a save.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Dirty {
    #[default]
    Nothing,
    Header,
    Row,
}

#[derive(Default)]
struct Save {
    header: Header,
    /// `None` until it is read or written.
    record: Option<Record>,
    dirty: Dirty,
}

pub(crate) struct Transaction<'a> {
    pub(crate) database: &'a mut dyn Database,
    /// The saves that are locked.
    saves: BTreeMap<String, Save>,
    spare_tokens: Vec<i64>,
    cleared_rooms: Vec<String>,
    entities: BTreeMap<EntityKey, Option<Record>>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(database: &'a mut dyn Database) -> Result<Self> {
        database.begin()?;
        Ok(Self {
            database,
            saves: BTreeMap::new(),
            spare_tokens: Vec::new(),
            cleared_rooms: Vec::new(),
            entities: BTreeMap::new(),
        })
    }

    /// Locks saves. Every server locks them in the same order, so two such calls cannot deadlock. The other methods take
    /// only saves that are locked.
    pub(crate) fn lock(&mut self, keys: impl IntoIterator<Item = SaveKey>) -> Result<()> {
        let keys: BTreeSet<_> =
            keys.into_iter().map(row_key).filter(|key| !self.saves.contains_key(key)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let mut headers =
            BTreeMap::from_iter(self.database.lock(&Vec::from_iter(keys.iter().map(String::as_str)))?);
        for key in keys {
            let save = match headers.remove(&key).filter(|header| header.token != 0 || header.has_data) {
                Some(header) => Save { header, ..Save::default() },
                None => Save { record: Some(Record::empty(&key)), dirty: Dirty::Row, ..Save::default() },
            };
            self.saves.insert(key, save);
        }
        Ok(())
    }

    /// Reads the records of saves that are about to be loaded, and reserves their tokens, in two round trips for all.
    pub(crate) fn prefetch(&mut self, keys: &[SaveKey]) -> Result<()> {
        if self.spare_tokens.len() < keys.len() {
            self.spare_tokens = self.database.new_tokens(keys.len())?;
            self.spare_tokens.reverse();
        }
        self.read(keys)
    }

    fn read(&mut self, keys: &[SaveKey]) -> Result<()> {
        let unread =
            Vec::from_iter(keys.iter().copied().map(row_key).filter(|key| self.saves[key].record.is_none()));
        if !unread.is_empty() {
            for (key, record) in self.database.records(&Vec::from_iter(unread.iter().map(String::as_str)))? {
                self.saves.entry(key).and_modify(|save| save.record = Some(record));
            }
        }
        Ok(())
    }

    pub(crate) fn record(&mut self, key: SaveKey) -> Result<&Record> {
        self.read(&[key])?;
        self.database.keep_alive()?;
        // The default record fails its checksum, which is right for a row that an index has and its table lacks.
        Ok(self.save(key).record.get_or_insert_default())
    }

    pub(crate) fn entities(&mut self, room: SaveKey) -> Result<Vec<(i64, Record)>> {
        self.write_entities()?;
        self.database.entities(&row_key(room))
    }

    pub(crate) fn header(&mut self, key: SaveKey) -> Header {
        self.save(key).header
    }

    /// The fence. It fails unless `token` is from the last load of the save, and every commit must pass it.
    pub(crate) fn check_token(&mut self, key: SaveKey, token: FencingToken) -> Result<()> {
        if self.is_newest(key, token) {
            return Ok(());
        }
        let message =
            format_args!("{} has a new owner, so the changes of its old one are refused", describe(key));
        Err(StoreError::new(StoreErrorKind::Fenced, message))
    }

    pub(crate) fn is_newest(&mut self, key: SaveKey, token: FencingToken) -> bool {
        self.header(key).token as u64 == token.0
    }

    /// Gives a save a new token, which fences its earlier owner.
    pub(crate) fn claim(&mut self, key: SaveKey) -> Result<FencingToken> {
        let token = match self.spare_tokens.pop() {
            Some(token) => token,
            None => self.database.new_tokens(1)?[0],
        };
        let save = self.save(key);
        save.header = Header { token, is_claimed: true, ..save.header };
        save.dirty = save.dirty.max(Dirty::Header);
        Ok(FencingToken(token as u64))
    }

    pub(crate) fn release(&mut self, key: SaveKey, token: FencingToken) {
        if self.is_newest(key, token) {
            let save = self.save(key);
            save.header.is_claimed = false;
            save.dirty = save.dirty.max(Dirty::Header);
        }
    }

    pub(crate) fn write(&mut self, write: Write) {
        match write {
            Write::Save(key, record) => {
                let save = self.save(key);
                save.header.has_data = !record.data.is_empty();
                save.record = Some(record);
                save.dirty = Dirty::Row;
            }
            Write::Entity(key, record) => drop(self.entities.insert(key, record)),
            Write::DeleteAllEntities(room) => {
                self.entities.retain(|(its_room, _), _| *its_room != room);
                self.cleared_rooms.push(room);
            }
        }
    }

    /// Writes the changes, and returns when they are durable. A save that has neither data nor an owner is deleted.
    pub(crate) fn commit(mut self) -> Result<()> {
        self.write_entities()?;
        let mut deleted = Vec::new();
        let mut rows = Vec::new();
        let mut headers = Vec::new();
        for (key, &Save { header, ref record, dirty }) in &self.saves {
            match (dirty, record) {
                (Dirty::Nothing, _) => {}
                _ if !header.has_data && !header.is_claimed => deleted.push(key.as_str()),
                (Dirty::Row, Some(record)) => rows.push(SaveRow { key, header, record }),
                _ => headers.push((key.as_str(), header)),
            }
        }
        unless_empty(&deleted, |keys| self.database.delete_saves(keys))?;
        unless_empty(&rows, |rows| self.database.put_saves(rows))?;
        unless_empty(&headers, |rows| self.database.set_headers(rows))?;
        self.database.commit()
    }

    fn write_entities(&mut self) -> Result<()> {
        let cleared = std::mem::take(&mut self.cleared_rooms);
        let entities = std::mem::take(&mut self.entities);
        let cleared = Vec::from_iter(cleared.iter().map(String::as_str));
        let deleted =
            Vec::from_iter(entities.iter().filter(|(_, record)| record.is_none()).map(|(key, _)| key));
        let rows = Vec::from_iter(entities.iter().filter_map(|(key, record)| Some((key, record.as_ref()?))));
        unless_empty(&cleared, |rooms| self.database.delete_all_entities(rooms))?;
        unless_empty(&deleted, |keys| self.database.delete_entities(keys))?;
        unless_empty(&rows, |rows| self.database.put_entities(rows))
    }

    fn save(&mut self, key: SaveKey) -> &mut Save {
        self.saves.get_mut(&row_key(key)).expect("the save is locked")
    }
}

fn unless_empty<T>(rows: &[T], statement: impl FnOnce(&[T]) -> Result<()>) -> Result<()> {
    if rows.is_empty() { Ok(()) } else { statement(rows) }
}
