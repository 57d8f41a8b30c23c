//! Reads a player's rating from its save. It uses the connection for accounts, so it delays neither a loop nor a save.

use std::sync::Arc;

use roomcast_wire::table::RatingRule;

use crate::App;
use crate::ops::ServiceError;
use crate::ops::auth::Auth;
use crate::ops::failure::Failure;

/// It has no source if no queue uses ratings, or if nobody can sign in.
#[cfg(feature = "store")]
pub(super) struct Ratings(Option<(Arc<Auth>, Arc<roomcast_store::PlayerReader>)>);

#[cfg(feature = "store")]
impl Ratings {
    pub(super) fn new(app: &App, auth: Option<Arc<Auth>>) -> Result<Self, ServiceError> {
        let schema = app.schema();
        let Some(auth) = auth.filter(|_| schema.queues.iter().any(|queue| queue.rating.is_some())) else {
            return Ok(Self(None));
        };
        let reader =
            roomcast_store::PlayerReader::new(&schema, &app.migrations).map_err(ServiceError::Store)?;
        Ok(Self(Some((auth, reader.into()))))
    }

    pub(super) async fn of(&self, client: u64, rule: RatingRule) -> Result<f64, Failure> {
        let Some((auth, reader)) = self.0.clone() else { return Ok(rule.default) };
        let fields =
            auth.with_store(move |accounts| reader.fields(accounts, crate::ClientId(client))).await?;
        let fields = fields.map_err(|cause| {
            tracing::warn!(client, %cause, "cannot read a rating");
            crate::host::JoinError::SaveUnreadable
        })?;
        Ok(fields.get(rule.field).and_then(|value| value.as_f64()).unwrap_or(rule.default))
    }
}

/// A build without the feature `store` has no sign-in, and so no tickets.
#[cfg(not(feature = "store"))]
pub(super) struct Ratings;

#[cfg(not(feature = "store"))]
impl Ratings {
    pub(super) fn new(_: &App, _: Option<Arc<Auth>>) -> Result<Self, ServiceError> {
        Ok(Self)
    }

    pub(super) async fn of(&self, _: u64, rule: RatingRule) -> Result<f64, Failure> {
        Ok(rule.default)
    }
}
