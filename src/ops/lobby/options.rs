//! Checks and converts the options of rooms.

use axum::http::StatusCode;
use roomcast_json::Object;

use super::Lobby;
use crate::ops::failure::Failure;
use crate::ops::room_options::JsonOptions;
use crate::{ClientId, RoomOptions};

impl Lobby {
    /// Checks a caller's options against the schema, and fills in the defaults.
    pub(in crate::ops) fn read_options(
        &self,
        room_type: &str,
        fields: &Object,
    ) -> Result<JsonOptions, Failure> {
        let options = JsonOptions::read(&self.records, room_type, fields)?;
        self.encode_options(&options).and(Ok(options))
    }

    /// Asks the game whether a client may have a room with these options.
    pub(in crate::ops) fn check_options(
        &self,
        client_id: ClientId,
        options: &JsonOptions,
    ) -> Result<(), Failure> {
        let checked = self.app.check_options(client_id, &self.encode_options(options)?);
        checked.map_err(|why| Failure::new(StatusCode::FORBIDDEN, "refused", why))
    }

    pub(super) fn encode_options(&self, options: &JsonOptions) -> Result<RoomOptions, Failure> {
        options.encode(&self.records, &self.schema)
    }
}
