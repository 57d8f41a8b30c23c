//! A message between rooms, in the form in which it travels to another server.

use roomcast_json::{Object, Records};
use roomcast_wire::limits::MAX_ROOM_MESSAGE_BYTES;
use roomcast_wire::table::MessageType;
use serde::{Deserialize, Serialize};

use crate::host::{Address, RoomMessage};
use crate::{Channel, ClientId, Schema};

/// The channels, by their codes in a [`Post`]. Servers of different builds exchange these, so the order must not change.
const CHANNELS: [Channel; 4] = [Channel::Ordered, Channel::Unordered, Channel::Unreliable, Channel::Newest];

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Post {
    pub(super) to: PostAddress,
    body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PostAddress {
    Topic(String),
    Client(u64),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    /// The packet and its fields by their names, which a server with another schema can read.
    Named { packet: String, fields: Object },
    /// The form for a schema that has no description. Only a server with the same fingerprint reads it.
    Encoded { fingerprint: u64, id: u16, channel: usize, bytes: Vec<u8> },
}

impl Post {
    /// Returns `None` if the message's bytes do not fit its type.
    pub(super) fn new(message: RoomMessage, schema: &Schema, records: &Records) -> Option<Self> {
        let RoomMessage { to, ty, body: bytes } = message;
        let to = match to {
            Address::Topic(topic) => PostAddress::Topic(topic.to_string()),
            Address::Client(client_id) => PostAddress::Client(client_id.0),
        };
        let body = match records.messages.iter().find(|record| record.ty.id == ty.id) {
            Some(record) => {
                Body::Named { packet: record.name.clone(), fields: record.fields.decode(&bytes).ok()? }
            }
            None => {
                let channel = CHANNELS.iter().position(|&channel| channel == ty.channel)?;
                Body::Encoded { fingerprint: schema.fingerprint(), id: ty.id, channel, bytes }
            }
        };
        Some(Self { to, body })
    }

    /// Returns `None` if this schema lacks the packet, or cannot hold its values.
    pub(super) fn into_message(self, schema: &Schema, records: &Records) -> Option<RoomMessage> {
        let to = match self.to {
            PostAddress::Topic(topic) => Address::Topic(topic.parse().ok()?),
            PostAddress::Client(client_id) => Address::Client(ClientId(client_id)),
        };
        let (ty, body) = match self.body {
            Body::Named { packet, fields } => {
                let record = records.messages.iter().find(|record| record.name == packet)?;
                (record.ty, record.fields.encode_leniently(&fields).ok()?)
            }
            Body::Encoded { fingerprint, .. } if fingerprint != schema.fingerprint() => return None,
            Body::Encoded { id, channel, bytes, .. } => {
                (MessageType { id, channel: *CHANNELS.get(channel)? }, bytes)
            }
        };
        (body.len() <= MAX_ROOM_MESSAGE_BYTES).then_some(RoomMessage { to, ty, body })
    }
}

#[cfg(test)]
mod tests {
    use roomcast_schema::Definition;
    use serde_json::{Value, json};

    use super::*;

    fn schema(packets: &str) -> Schema {
        Definition::parse("a.xml", format!(r#"<schema name="a">{packets}</schema>"#).as_bytes())
            .unwrap()
            .schema()
    }

    /// Sends the last packet of `from`, and returns the id and the fields that `to` reads.
    fn send(from: &Schema, fields: Value, to: &Schema) -> Option<(u16, Value)> {
        let [sender, receiver] = [from, to].map(Records::new);
        let record = sender.messages.last().unwrap();
        let body = record.fields.encode(fields.as_object().unwrap()).unwrap();
        let post =
            Post::new(RoomMessage { to: Address::Client(ClientId(1)), ty: record.ty, body }, from, &sender);
        let message = serde_json::from_value::<Post>(json!(post)).unwrap().into_message(to, &receiver)?;
        let record = receiver.messages.iter().find(|record| record.ty == message.ty).unwrap();
        Some((message.ty.id, record.fields.decode(&message.body).unwrap().into()))
    }

    #[test]
    fn another_schema_reads_a_message_by_its_names_or_drops_it() {
        let old = schema(r#"<packet name="Chat"><string name="text" max="5"/></packet>"#);
        let new = schema(
            r#"<packet name="Wave"/><packet name="Chat"><bool name="loud"/><string name="text"/></packet>"#,
        );
        assert_eq!(
            send(&old, json!({ "text": "hi" }), &new),
            Some((2, json!({ "loud": false, "text": "hi" })))
        );
        assert_eq!(
            send(&new, json!({ "loud": true, "text": "hi" }), &old),
            Some((1, json!({ "text": "hi" })))
        );
        assert_eq!(send(&new, json!({ "text": "too long" }), &old), None);
        assert_eq!(send(&schema(r#"<packet name="Wave"/>"#), json!({}), &old), None);
    }

    #[test]
    fn a_message_without_a_description_needs_the_same_fingerprint() {
        let [own, other] = [1, 2].map(|fingerprint| Schema::new("a", fingerprint, schema("<room/>").kinds));
        let ty = MessageType { id: 1, channel: Channel::Newest };
        let message = RoomMessage { to: Address::Topic("t".parse().unwrap()), ty, body: vec![7] };
        let records = Records::default();
        let read = |by| Post::new(message.clone(), &own, &records).unwrap().into_message(by, &records);
        assert_eq!([read(&own), read(&other)], [Some(message.clone()), None]);
    }
}
