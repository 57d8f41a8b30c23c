//! A room's type and options, the game's check of them, and what players see of a room in a listing.

use std::panic::resume_unwind;

use roomcast::codec::Encoded;
use roomcast::{App as NativeApp, ClientId, OptionsError, RoomOptions, Schema};

use crate::callbacks::{self, Managed};
use crate::reply;
use crate::scope::{Scope, write_some};
use crate::types::Bytes;

/// An empty `room_type` means that there are no options.
#[repr(C)]
pub struct EncodedOptions {
    room_type: Bytes,
    bytes: Bytes,
}

impl EncodedOptions {
    pub fn decode(&self, schema: &Schema) -> Result<Option<RoomOptions>, OptionsError> {
        if self.room_type.get().is_empty() {
            return Ok(None);
        }
        RoomOptions::from_encoded(schema, &self.room_type.text(), Encoded(self.bytes.get())).map(Some)
    }
}

impl From<&RoomOptions> for EncodedOptions {
    fn from(options: &RoomOptions) -> Self {
        Self { room_type: Bytes::new(options.room_type().as_bytes()), bytes: Bytes::new(options.bytes()) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_options(scope: &mut Scope, options: &mut EncodedOptions) -> bool {
    scope.run(|room, _| write_some(options, room.options()))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_metadata(scope: &mut Scope, key: Bytes, value: Bytes) -> bool {
    scope.run(|room, _| room.set_metadata(&key.text(), &value.text()).is_ok())
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_set_locked(scope: &mut Scope, is_locked: bool) {
    scope.run(|room, _| room.set_locked(is_locked))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_is_locked(scope: &mut Scope) -> bool {
    scope.run(|room, _| room.is_locked())
}

/// Sets the check of a new room's options, and takes over the handle of its delegate.
#[unsafe(no_mangle)]
pub extern "C" fn rc_app_allow_create(app: Box<NativeApp>, check: isize) -> Box<NativeApp> {
    let check = Managed(check);
    Box::new(app.allow_create(move |client_id, options| run_check(&check, client_id, options)))
}

/// An exception continues as a panic, which the app logs. So its text never reaches the client.
fn run_check(check: &Managed, client_id: ClientId, options: &RoomOptions) -> Result<(), String> {
    let EncodedOptions { room_type, bytes } = options.into();
    let mut is_refused = false;
    if !(callbacks::get().check_options)(check.0, client_id.0, room_type, bytes, &mut is_refused) {
        resume_unwind(Box::new(reply::take_text()));
    }
    if is_refused { Err(reply::take_text()) } else { Ok(()) }
}
