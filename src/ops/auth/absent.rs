//! The place of sign-in in a build that has no store.

use std::sync::Arc;

use axum::Router;
use roomcast_core::saves::{StoreError, StoreErrorKind};

use super::AuthOptions;
use crate::ClientId;
use crate::ops::ServiceError;
use crate::ops::failure::Failure;
use crate::ops::http::Source;
use crate::ops::lobby::Lobby;

pub(in crate::ops) enum Auth {}

impl Auth {
    pub(in crate::ops) fn start(_: AuthOptions, _: &Lobby) -> Result<Arc<Self>, ServiceError> {
        let message = "--auth needs a store; add the feature `store` to this build's dependency on roomcast";
        Err(ServiceError::Store(StoreError::new(StoreErrorKind::Unavailable, message)))
    }

    pub(in crate::ops) fn routes(self: Arc<Self>) -> Router {
        match *self {}
    }

    pub(in crate::ops) async fn check_session(&self, _: &str, _: Source) -> Result<ClientId, Failure> {
        match *self {}
    }
}
