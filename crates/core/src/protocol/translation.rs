//! Translates the room protocol between a client's schema and a server's, when one is a growth of the other. A client uses
//! it for its connection. A replay uses it too, because a recording is like a client of an older schema.

use std::collections::HashMap;
use std::sync::Arc;

use roomcast_wire::description::{Description, Shape, TranscodeError, Transcoder, matching_structs};
use roomcast_wire::limits::FIRST_RESERVED_ID;
use roomcast_wire::table::{CollectionField, Field, FieldUpdate, Kind};
use roomcast_wire::{AnyValue, Cursor, List, decode, encode};

use super::{Call, InputEntry, Item, Refusal, Rest, SpawnEntity, ToServer};
use crate::world::{ItemTranscoder, StateMap};

/// Pairs the indices of the items that have the same name in the two schemas.
#[derive(Debug, Default)]
struct IndexMap {
    to_server: Vec<Option<usize>>,
    to_client: Vec<Option<usize>>,
}

impl IndexMap {
    fn new<T>(client: &[T], server: &[T], name: fn(&T) -> &str) -> Self {
        let find = |from: &[T], to: &[T]| {
            let indices: HashMap<&str, usize> = to.iter().map(name).zip(0..).collect();
            from.iter().map(|item| indices.get(name(item)).copied()).collect()
        };
        Self { to_server: find(client, server), to_client: find(server, client) }
    }

    fn server(&self, index: usize) -> Option<usize> {
        *self.to_server.get(index)?
    }

    fn client(&self, index: usize) -> Option<usize> {
        *self.to_client.get(index)?
    }

    /// Returns the index that stands for a client's item when the server must refuse it. It is beyond the server's items.
    fn unknown(&self, index: usize) -> usize {
        self.to_client.len() + index
    }

    /// Like [`client`](Self::client), but it also undoes [`unknown`](Self::unknown).
    fn refused(&self, index: usize) -> Option<usize> {
        index.checked_sub(self.to_client.len()).or_else(|| self.client(index))
    }
}

/// The part of a message or a call that a body belongs to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Body {
    Message,
    Arguments,
    Result,
}

impl Body {
    /// Returns the shape of this body, for the message or the call with this index.
    fn shape(self, description: &Description, index: usize) -> Shape {
        Shape::Record(match self {
            Self::Message => description.messages[index].record,
            Self::Arguments => description.calls[index].arguments,
            Self::Result => description.calls[index].result,
        })
    }
}

/// The index of the message or the call with this id. Ids start at 1.
fn index_of(id: u16) -> usize {
    usize::from(id.wrapping_sub(1))
}

fn id_of(index: usize) -> u16 {
    (index + 1).min(usize::from(FIRST_RESERVED_ID) - 1) as u16
}

/// The translation between a client's schema and a server's.
#[derive(Debug)]
pub struct Translation {
    client: Description,
    server: Description,
    messages: IndexMap,
    calls: IndexMap,
    kinds: IndexMap,
    /// Indexed by the client's kind.
    fields: Vec<IndexMap>,
    /// The client's structs, each with its record and then the server's.
    client_structs: HashMap<String, (usize, usize)>,
    /// The server's structs, each with its record and then the client's.
    server_structs: HashMap<String, (usize, usize)>,
    pub(crate) state: Arc<StateMap>,
}

impl Translation {
    /// One of the two schemas must be a growth of the other.
    pub fn new(client: Description, server: Description) -> Self {
        let kinds = IndexMap::new(&client.kinds, &server.kinds, |kind| &kind.name);
        let fields = client.kinds.iter().zip(&kinds.to_server).map(|(own, theirs)| {
            IndexMap::new(&own.fields, theirs.map_or(&[], |index| &server.kinds[index].fields), |field| {
                &field.name
            })
        });
        Self {
            messages: IndexMap::new(&client.messages, &server.messages, |message| &message.name),
            calls: IndexMap::new(&client.calls, &server.calls, |call| &call.name),
            fields: fields.collect(),
            kinds,
            client_structs: matching_structs(&client, &server),
            server_structs: matching_structs(&server, &client),
            state: Arc::new(StateMap::new(&server, &client)),
            client,
            server,
        }
    }

    fn ids(&self, body: Body) -> &IndexMap {
        if matches!(body, Body::Message) { &self.messages } else { &self.calls }
    }

    fn inbound(&self) -> Transcoder<'_> {
        Transcoder { from: &self.server, to: &self.client }
    }

    fn outbound(&self) -> Transcoder<'_> {
        Transcoder { from: &self.client, to: &self.server }
    }

    /// Returns the client's id for the server's id of a message or a call.
    fn client_id(&self, body: Body, id: u16) -> Option<u16> {
        self.ids(body).client(index_of(id)).map(id_of)
    }

    /// Returns the server's id for the client's id of a call.
    pub(crate) fn server_call_id(&self, id: u16) -> Option<u16> {
        self.calls.server(index_of(id)).map(id_of)
    }

    /// Translates a message or a call from the server, and returns it with the client's id.
    pub(crate) fn to_client(&self, body: Body, id: u16, bytes: &[u8]) -> Result<(u16, Vec<u8>), Refusal> {
        let id = self.client_id(body, id).ok_or(Refusal::Unknown)?;
        Ok((id, self.body_to_client(body, id, bytes)?))
    }

    /// Returns the client's id of a message that the server has refused.
    pub(crate) fn refused_id(&self, id: u16) -> Option<u16> {
        self.messages.refused(index_of(id)).map(id_of)
    }

    /// Translates a body from the server. `id` is the client's id of its message or call.
    pub(crate) fn body_to_client(&self, body: Body, id: u16, bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
        if id >= FIRST_RESERVED_ID {
            return Ok(bytes.into());
        }
        let own = index_of(id);
        let theirs = self.ids(body).server(own).ok_or(Refusal::Unknown)?;
        let shapes = (&body.shape(&self.server, theirs), &body.shape(&self.client, own));
        self.inbound().transcode_to_vec(shapes, bytes).map_err(|error| match error {
            TranscodeError::Unknown => Refusal::Unknown,
            TranscodeError::Malformed => Refusal::Malformed,
        })
    }

    /// Translates a struct that the server has encoded. Returns `None` if it has no form in the client's schema.
    pub(crate) fn struct_to_client(&self, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let &(own, theirs) = self.client_structs.get(name)?;
        self.inbound().transcode_to_vec((&Shape::Record(theirs), &Shape::Record(own)), bytes).ok()
    }

    /// Translates a struct that was recorded. `name` is its name in the server's schema.
    pub(crate) fn struct_to_server(&self, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let &(theirs, own) = self.server_structs.get(name)?;
        self.outbound().transcode_to_vec((&Shape::Record(own), &Shape::Record(theirs)), bytes).ok()
    }

    /// Translates a message or a call that was recorded, and returns it with the server's id.
    pub(crate) fn recorded_to_server(&self, body: Body, id: u16, bytes: &[u8]) -> (u16, Vec<u8>) {
        let mut translated = Vec::new();
        (self.body_to_server(body, id, bytes, &mut translated), translated)
    }

    /// Returns the client's kind and field for the server's.
    pub(crate) fn client_field(&self, kind: u8, field: u8) -> Option<CollectionField> {
        let kind = self.kinds.client(kind.into())?;
        Some(CollectionField { kind: Kind(kind as u8), index: self.fields[kind].client(field.into())? as u8 })
    }

    /// Like [`client_field`](Self::client_field), for an update that the server has refused.
    pub(crate) fn refused_field(&self, kind: u8, field: u8) -> Option<(u8, u8)> {
        let kind = self.kinds.client(kind.into())?;
        Some((kind as u8, self.fields[kind].refused(field.into())? as u8))
    }

    /// Returns the translation of the items of one of the client's lists or maps, unless the server lacks that field.
    pub(crate) fn items(&self, field: CollectionField) -> Option<ItemTranscoder<'_>> {
        let kind = field.kind.index();
        let theirs = &self.server.kinds[self.kinds.server(kind)?].fields
            [self.fields[kind].server(field.index.into())?];
        let own = &self.client.kinds[kind].fields[usize::from(field.index)];
        let (key, value) = match (&theirs.shape, &own.shape) {
            (Shape::List(from, _), Shape::List(to, _)) => (None, (&**from, &**to)),
            (Shape::Map(from_key, from, _), Shape::Map(to_key, to, _)) => {
                (Some((&**from_key, &**to_key)), (&**from, &**to))
            }
            _ => return None,
        };
        Some(ItemTranscoder { transcoder: self.inbound(), key, value })
    }

    /// Appends the server's form of a client's encoded message to `out`. `call_id` returns the server's id of the call
    /// that an answer with this number is for.
    ///
    /// What the server lacks gets an id that the server refuses as unknown. What is malformed stays malformed.
    pub(crate) fn to_server(&self, bytes: &[u8], call_id: &dyn Fn(u32) -> Option<u16>, out: &mut Vec<u8>) {
        let mut message = ToServer::read(bytes);
        let mut bytes = bytes;
        if let Ok(Some(ToServer::Seen { stamp, message: inner })) = message {
            ToServer::Seen { stamp, message: Rest::default() }.write(out);
            bytes = inner.0;
            message = ToServer::read(bytes);
        }
        let mut value = Vec::new();
        let head = match message {
            Ok(Some(ToServer::Message { id, body })) => ToServer::Message {
                id: self.body_to_server(Body::Message, id, body.0, &mut value),
                body: Rest(&value),
            },
            Ok(Some(ToServer::Call { number, id: id @ SpawnEntity::ID, body })) => ToServer::Call {
                number,
                id,
                body: self.spawn_to_server(body.0, &mut value).map_or(body, Rest),
            },
            Ok(Some(ToServer::Call { number, id, body })) if id < FIRST_RESERVED_ID => {
                let id = self.body_to_server(Body::Arguments, id, body.0, &mut value);
                ToServer::Call { number, id, body: Rest(&value) }
            }
            Ok(Some(ToServer::Answer { number, refusal: None, body })) => {
                let ids = call_id(number).and_then(|id| Some((id, self.client_id(Body::Result, id)?)));
                let is_known = ids.is_some_and(|(id, own)| {
                    self.body_to_server(Body::Result, own, body.0, &mut value) == id
                });
                ToServer::Answer {
                    number,
                    refusal: (!is_known).then_some(Refusal::Unknown),
                    body: Rest(&value),
                }
            }
            Ok(Some(ToServer::Inputs { id, first, entries })) => ToServer::Inputs {
                id: self.inputs_to_server(id, entries.0, &mut value),
                first,
                entries: Rest(&value),
            },
            Ok(Some(ToServer::Set { entity, update })) => {
                let translated =
                    decode(update.0).ok().and_then(|update| encode(&self.update(update).0, &mut value).ok());
                ToServer::Set { entity, update: translated.map_or(update, |()| Rest(&value)) }
            }
            _ => return out.extend_from_slice(bytes),
        };
        head.write(out);
    }

    /// Appends the server's form of a body to `out`, and returns the id to send it with.
    fn body_to_server(&self, body: Body, id: u16, bytes: &[u8], out: &mut Vec<u8>) -> u16 {
        let own = index_of(id);
        let unknown = id_of(self.ids(body).unknown(own));
        let Some(theirs) = self.ids(body).server(own) else { return unknown };
        let shape = body.shape(&self.server, theirs);
        match self.outbound().transcode((&body.shape(&self.client, own), &shape), bytes, out) {
            Ok(()) => {}
            Err(TranscodeError::Unknown) => return unknown,
            Err(TranscodeError::Malformed) => out.extend(self.malformed(&shape)),
        }
        id_of(theirs)
    }

    /// Returns bytes that are not a value of one of the server's shapes: none, unless such a value has no bits.
    fn malformed(&self, shape: &Shape) -> &'static [u8] {
        let copier = Transcoder { from: &self.server, to: &self.server };
        if copier.transcode_to_vec((shape, shape), &[]).is_ok() { &[0] } else { &[] }
    }

    /// An input that has no form for the server becomes a malformed one, so that the inputs after it still arrive.
    fn inputs_to_server(&self, id: u16, entries: &[u8], out: &mut Vec<u8>) -> u16 {
        let Some(theirs) = self.messages.server(index_of(id)) else {
            out.extend_from_slice(entries);
            return id_of(self.messages.unknown(index_of(id)));
        };
        let mut cursor = Cursor::new(entries);
        let mut value = Vec::new();
        while !cursor.is_empty() {
            let Ok(InputEntry { seen, body }) = InputEntry::read(&mut cursor) else {
                // This length is over the limit, so the server finds the same error here.
                out.push(0x7f);
                break;
            };
            value.clear();
            let is_known = self.body_to_server(Body::Message, id, &body, &mut value) == id_of(theirs);
            let malformed =
                || self.malformed(&Body::Message.shape(&self.server, theirs)).iter().copied().collect();
            InputEntry {
                seen,
                body: value[..].try_into().ok().filter(|_| is_known).unwrap_or_else(malformed),
            }
            .write(out);
        }
        id_of(theirs)
    }

    /// Leaves out the fields that the server lacks.
    fn spawn_to_server<'a>(&self, bytes: &[u8], out: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let SpawnEntity { kind, position, fields } = decode(bytes).ok()?;
        let updates = fields.iter().map(|update| self.update(update));
        let fields: Vec<_> =
            updates.filter_map(|(update, is_lacking)| (!is_lacking).then_some(update)).collect();
        encode(&SpawnEntity { kind: self.server_kind(kind), position, fields: List::new(&fields) }, out)
            .ok()?;
        Some(out)
    }

    fn server_kind(&self, kind: Kind) -> Kind {
        Kind(self.kinds.server(kind.index()).map_or(u8::MAX, |index| index as u8))
    }

    /// Returns the server's form of an update, and whether it is of a field that only the client has.
    fn update(&self, update: FieldUpdate) -> (FieldUpdate, bool) {
        let field = update.field();
        let own = usize::from(field.index);
        let kind = self.server_kind(field.kind());
        let Some(fields) = self.fields.get(field.kind().index()) else {
            return (Field::new(kind, field.index).with(update.value), false);
        };
        let Some(theirs) = fields.server(own) else {
            let index = fields.unknown(own).try_into().unwrap_or(u8::MAX);
            return (Field::new(kind, index).with(update.value), own < fields.to_server.len());
        };
        let shapes = (
            &self.client.kinds[field.kind().index()].fields[own].shape,
            &self.server.kinds[kind.index()].fields[theirs].shape,
        );
        let value = match (update.value, shapes) {
            (AnyValue::Int(number), (&Shape::Enum(from), &Shape::Enum(to))) => {
                let resolve = |number| self.client.enums[from].resolve(number, &self.server.enums[to]);
                AnyValue::Int(number.try_into().ok().and_then(resolve).map_or(i64::MAX, i64::from))
            }
            (value, _) => value,
        };
        (Field::new(kind, theirs as u8).with(value), false)
    }
}
