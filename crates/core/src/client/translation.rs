//! The client's side of a connection to a server that has another version of the schema.

use std::sync::Arc;

use roomcast_wire::description::{Description, check_peers};
use roomcast_wire::{Channel, Decode, decode};

use super::{Client, Phase};
use crate::protocol::{Refusal, Rest, ToServer, Translation, truncate_detail};
use crate::world::Layout;

impl Client {
    /// Handles the server's description of its schema, and tells the server whether this client can translate.
    pub(super) fn judge_schema(&mut self, server_version: u32, description: &[u8]) {
        let translation = match (Description::read(self.schema.description), Description::read(description)) {
            (Ok(own), Ok(theirs)) => {
                check_peers(("client", self.schema.version(), &own), ("server", server_version, &theirs))
                    .map(|()| Translation::new(own, theirs))
            }
            _ => Err("the client cannot read the description of the schema".into()),
        };
        let problem = translation.as_ref().err().map_or("", |problem| truncate_detail(problem));
        self.send_control(0, ToServer::Verdict { problem });
        self.set_translation(translation.ok());
        self.room_view.has_refused_schema = self.room_view.translation.is_none();
    }

    /// Sets how the following room epochs are read. Each connection starts without a translation.
    pub(super) fn set_translation(&mut self, translation: Option<Translation>) {
        let view = &mut self.room_view;
        view.has_refused_schema = false;
        if translation.is_some() || view.translation.is_some() {
            let state_map = translation.as_ref().map(|translation| translation.state.clone());
            view.state.layout = Arc::new(Layout::translating(&self.schema, state_map));
            view.translation = translation.map(Box::new);
            view.begin_epoch(view.epoch);
        }
    }

    /// Refuses a call from the room that has no form in this client's schema.
    pub(super) fn refuse_unreadable_call(&mut self, epoch: u32, number: u32, refusal: Refusal) {
        self.send_control(epoch, ToServer::Answer { number, refusal: Some(refusal), body: Rest::default() });
    }

    /// Queues one of the protocol's own messages. If the link is full, the server's wait for the message times out.
    pub(super) fn send_control(&mut self, epoch: u32, message: ToServer<'_>) {
        let Phase::Connected(transport) = &mut self.phase else { return };
        self.scratch.clear();
        self.scratch.push(epoch as u8);
        message.write(&mut self.scratch);
        let _ = transport.link.send(&mut self.blocks, Channel::Ordered, 0, &self.scratch);
    }

    /// Decodes a value that the server has encoded with its own schema.
    pub(super) fn decode_from_server<T: for<'a> Decode<'a>>(&self, bytes: &[u8]) -> Option<T> {
        match self.room_view.translation.as_ref().zip(T::SCHEMA_NAME) {
            Some((translation, name)) => decode(&translation.struct_to_client(name, bytes)?).ok(),
            None => decode(bytes).ok(),
        }
    }
}
