//! What a backend or a player does over HTTP, for a simulation: creating a room, and calling one.

use roomcast_wire::{decode, encode};

use super::{SimClient, Simulator};
use crate::netcode::{ClientId, RoomName};
use crate::protocol::{Call, CallError, MessageError, Refusal};
use crate::room::RoomOptions;
use crate::server::{Access, JoinError, ReservationRequest};

impl Simulator {
    /// Creates a private room with these options, and starts a client that enters it. It does not wait for that client.
    ///
    /// # Errors
    /// The text that a player would get, if the game [refuses](crate::App::allow_create) the options or the room exists.
    pub fn create_room(
        &mut self,
        room: &str,
        client_id: ClientId,
        options: &RoomOptions,
    ) -> Result<SimClient, String> {
        self.app.check_options(client_id, options)?;
        let name = RoomName::new(room).map_err(|error| error.to_string())?;
        loop {
            let deadline = self.now + self.core.config().max_token_lifetime;
            let access = Access::CreatePrivate;
            let request = ReservationRequest {
                client_id,
                room: name,
                access,
                is_schema_known: true,
                address: None,
                deadline,
            };
            match self.core.reserve_with_options(request, Some(options)) {
                Ok(_) => return Ok(self.connect(room, client_id, &[])),
                Err(JoinError::Loading) => self.step(),
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    /// Calls a room as a backend does, and runs the simulation until the room answers or the call times out. The error is
    /// [`Refusal::NotFound`] if the room is not open.
    pub fn call_room<C: Call>(&mut self, room: &str, call: &C) -> Result<C::Output, CallError> {
        let mut arguments = Vec::new();
        encode(call, &mut arguments).map_err(MessageError::from)?;
        let result = self.call_room_by_id(room, C::ID, &arguments, C::TIMEOUT)?;
        Ok(decode(&result).map_err(Refusal::from)?)
    }

    /// Like [`call_room`](Self::call_room), for a game in another language.
    #[doc(hidden)]
    pub fn call_room_by_id(
        &mut self,
        room: &str,
        id: u16,
        arguments: &[u8],
        timeout: std::time::Duration,
    ) -> Result<Vec<u8>, CallError> {
        let number = room.parse().ok().and_then(|room| self.core.call_room(room, id, arguments));
        let number = number.ok_or(Refusal::NotFound)?;
        let deadline = self.now.saturating_add(timeout);
        while self.now < deadline {
            if let Some(answer) = self.core.take_backend_answers().into_iter().find(|it| it.number == number)
            {
                return Ok(answer.result?);
            }
            self.step();
        }
        Err(CallError::TimedOut)
    }
}
