//! Finds the type of an encoded message, and the name under which the profiler shows it.

use std::ops::Range;
use std::sync::Arc;

use roomcast_wire::Channel;
use roomcast_wire::description::Description;
use roomcast_wire::limits::{PROFILE_RECENT_CALLS, PROFILE_UNNAMED_TYPES};

use crate::protocol::{CollectionId, ToClient, ToServer};
use crate::world::Schema;

/// What the bytes of a message count toward.
#[derive(Debug, Clone, Copy)]
pub(super) enum Account {
    /// An index in [`MessageTypes::names`].
    Type(u32),
    /// A list or a map, which counts as a field of its kind.
    Items { kind: u8, field: u8 },
}

impl Default for Account {
    fn default() -> Self {
        Self::Type(0)
    }
}

/// The types of a client's latest calls. An answer repeats only the number of its call.
#[derive(Debug, Default)]
pub(in crate::server) struct RecentCalls([(u16, u16); PROFILE_RECENT_CALLS]);

impl RecentCalls {
    /// Remembers a client's message, if it is a call.
    #[inline]
    pub(in crate::server) fn note(&mut self, message: &[u8]) {
        if let Some((number, id)) = ToServer::peek_call(message) {
            self.0[number as usize % PROFILE_RECENT_CALLS] = (number as u16, id);
        }
    }

    fn id_of(&self, number: u32) -> Option<u16> {
        let (low_bits, id) = self.0[number as usize % PROFILE_RECENT_CALLS];
        (low_bits == number as u16).then_some(id)
    }
}

#[derive(Debug)]
pub(super) struct MessageTypes {
    /// The names of the protocol's messages, then of the game's messages, and then of its calls.
    pub(super) names: Vec<Arc<str>>,
    messages: Range<usize>,
    calls: Range<usize>,
}

impl MessageTypes {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut names = Vec::from_iter(ToClient::NAMES.iter().map(|name| format!("({name})").into()));
        let mut append = |added: Vec<String>| {
            let start = names.len();
            names.extend(added.into_iter().map(Arc::from));
            start..names.len()
        };
        let numbered = |word| (1..=PROFILE_UNNAMED_TYPES).map(|id| format!("{word} {id}")).collect();
        let (messages, calls) = match Description::read(schema.description) {
            Ok(Description { messages, calls, .. }) => (
                messages.into_iter().map(|message| message.name).collect(),
                calls.into_iter().map(|call| call.name).collect(),
            ),
            // A schema that was written as a table has no description.
            Err(_) => (numbered("message"), numbered("call")),
        };
        let messages = append(messages);
        let calls = append(calls);
        Self { names, messages, calls }
    }

    /// Returns the account of a message that the server has encoded. Its first fragment is enough.
    pub(super) fn account(&self, channel: Channel, message: &[u8], calls: Option<&RecentCalls>) -> Account {
        // On the other channels, the room epoch comes first.
        let message = &message[usize::from(channel != Channel::Ordered)..];
        let in_schema = |types: &Range<usize>, id: u16| types.clone().nth(usize::from(id).checked_sub(1)?);
        let index = match ToClient::read(message) {
            Ok(Some(ToClient::Message { id, .. } | ToClient::Relayed { id, .. })) => {
                in_schema(&self.messages, id)
            }
            Ok(Some(ToClient::Call { id, .. })) => in_schema(&self.calls, id),
            Ok(Some(ToClient::Answer { number, .. })) => {
                calls.and_then(|calls| in_schema(&self.calls, calls.id_of(number)?))
            }
            Ok(Some(
                ToClient::Items { of, .. } | ToClient::EditItems { of, .. } | ToClient::ForgetItems { of },
            )) => {
                let CollectionId { kind, field, .. } = of;
                return Account::Items { kind, field };
            }
            _ => None,
        };
        Account::Type(index.unwrap_or(usize::from(message[0]) - 1) as u32)
    }
}
