//! Logs faults, which are errors in the game's own code, such as setting a value that is outside its field's range.
//!
//! Each fault is logged where it happens, with the name of the field or message involved. If a client's request fails
//! because of a fault, the client receives [`Refusal::Internal`].

use std::fmt::Display;

use roomcast_wire::limits::FAULT_LOG_RATE;

use super::Room;
use crate::protocol::Refusal;
use crate::rate_limiter::RateLimiter;
use crate::stopwatch::Hook;
use crate::world::{Kind, WorldError};

#[derive(Debug, Default)]
pub(super) struct Faults {
    /// The refusal that `?` produces from the last fault in the running hook.
    last: Option<Refusal>,
    logged: RateLimiter,
}

impl Room {
    /// Runs a hook whose error is sent to a client. An error that came from a fault becomes [`Refusal::Internal`].
    #[inline]
    pub(super) fn run_hook<T>(
        &mut self,
        name: Hook,
        hook: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.faults.last = None;
        self.timed(name, hook).map_err(|refusal| match refusal {
            _ if self.faults.last == Some(refusal) => Refusal::Internal,
            Refusal::Internal => {
                self.log_fault(
                    name.label(),
                    &"the hook",
                    &"it returned Refusal::Internal, or used `?` on an InvalidValue",
                );
                refusal
            }
            _ => refusal,
        })
    }

    /// Logs `error` if it is a fault, and returns it. `method` is the room's method that returns it to the game.
    #[cold]
    pub(super) fn fault<E>(&mut self, method: &'static str, subject: impl Display, error: E) -> E
    where
        E: Copy + Display + Into<Refusal>,
    {
        if error.into() == Refusal::Internal {
            self.record_fault(method, &subject, &error, Refusal::Internal);
        }
        error
    }

    /// Like [`fault`](Self::fault), where the subject is the field of `kind` that has the index `field`.
    #[cold]
    pub(super) fn field_fault(
        &mut self,
        method: &'static str,
        kind: Kind,
        field: u8,
        error: WorldError,
    ) -> WorldError {
        let (kind, field) = self.world.layout.names(kind, field);
        self.fault(method, format_args!("{kind}.{field}"), error)
    }

    /// Logs a fault, and remembers that the running hook may return it as `refusal`.
    pub(super) fn record_fault(
        &mut self,
        method: &'static str,
        subject: &dyn Display,
        error: &dyn Display,
        refusal: Refusal,
    ) {
        self.faults.last = Some(refusal);
        self.log_fault(method, subject, error);
    }

    #[doc(hidden)]
    pub fn log_fault(&mut self, method: &str, subject: &dyn Display, error: &dyn Display) {
        let now = self.time();
        if self.faults.logged.allows(now, FAULT_LOG_RATE, 1) {
            tracing::error!(room = ?self.name(), method, %subject, %error, "the game made a mistake");
        }
    }
}
