//! Converts a schema's room types, messages and calls.

use roomcast_wire::Malformed;
use roomcast_wire::description::{Description, Direction};
use roomcast_wire::table::{MessageType, Schema};

use crate::types::{Member, find};
use crate::{Fitter, Misfit, Object, Types, decode_struct, encode_struct};

/// The fields of a struct, of a message, or of a call's arguments or result.
#[derive(Debug)]
pub struct Record(Vec<Member>);

impl Record {
    pub fn decode(&self, bytes: &[u8]) -> Result<Object, Malformed> {
        decode_struct(&self.0, bytes)
    }

    /// Encodes what a person or a backend has written. A missing field gets its default, and an unknown one is refused.
    pub fn encode(&self, fields: &Object) -> Result<Vec<u8>, Misfit> {
        if let Some(unknown) = fields.keys().find(|name| find(&self.0, name).is_none()) {
            let names = Vec::from_iter(self.0.iter().map(|member| &member.name));
            return Err(Misfit::new(format_args!("is not one of the fields {names:?}")).within(unknown));
        }
        self.encode_with(Fitter::Strict, fields)
    }

    /// Encodes what a build with another schema has written. Unknown fields are left out, and an unknown enum value is
    /// replaced by its field's default.
    pub fn encode_leniently(&self, fields: &Object) -> Result<Vec<u8>, Misfit> {
        self.encode_with(Fitter::Lenient, fields)
    }

    /// Returns whether a field has its default value.
    pub fn is_default(&self, name: &str, value: &serde_json::Value) -> bool {
        find(&self.0, name).is_some_and(|member| member.default == *value)
    }

    fn encode_with(&self, fitter: Fitter, fields: &Object) -> Result<Vec<u8>, Misfit> {
        Ok(encode_struct(&self.0, &fitter.structure(&self.0, fields)?.0)?)
    }
}

#[derive(Debug)]
pub struct MessageRecord {
    pub name: String,
    pub ty: MessageType,
    pub fields: Record,
}

/// A call that a server receives.
#[derive(Debug)]
pub struct CallRecord {
    pub name: String,
    pub id: u16,
    pub arguments: Record,
    pub result: Record,
}

/// The records of one schema. A schema without a description has none.
#[derive(Debug, Default)]
pub struct Records {
    pub room_types: Vec<(&'static str, Record)>,
    pub messages: Vec<MessageRecord>,
    pub calls: Vec<CallRecord>,
}

impl Records {
    pub fn new(schema: &Schema) -> Self {
        let Ok(description) = Description::read(schema.description) else { return Self::default() };
        let record = |index| Types(&description).members(index).map(Record);
        let room_types = (schema.room_types.iter())
            .filter_map(|&name| Some((name, record(description.find_struct(name)?)?)));
        let messages = description.messages.iter().zip(1..).filter_map(|(message, id)| {
            let ty = MessageType { id, channel: message.channel };
            Some(MessageRecord { name: message.name.clone(), ty, fields: record(message.record)? })
        });
        let calls = description.calls.iter().zip(1..).filter(|(call, _)| call.to != Direction::Client);
        let calls = calls.filter_map(|(call, id)| {
            let arguments = record(call.arguments)?;
            Some(CallRecord { name: call.name.clone(), id, arguments, result: record(call.result)? })
        });
        Self { room_types: room_types.collect(), messages: messages.collect(), calls: calls.collect() }
    }

    pub fn room_type(&self, name: &str) -> Option<&Record> {
        self.room_types.iter().find(|(known, _)| *known == name).map(|(_, record)| record)
    }
}
