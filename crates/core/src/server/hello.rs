//! The check of a client's hello. If the client has another version of the schema, the server describes its own, and the
//! client says whether it can translate. `docs/protocol/schemas.md` has the rules.

use roomcast_wire::Malformed;
use roomcast_wire::limits::HELLO_TIMEOUT;

use super::{ServerCore, Stage};
use crate::protocol::{Reason, Rest, SchemaFit, SchemaId, ToClient, ToServer, VERSION, truncate_detail};
use crate::room::App;

/// What a hello or a verdict has shown about a client.
pub(super) enum HelloOutcome {
    Accepted(SchemaId),
    NeedsDescription(SchemaId),
    WrongVersion(String),
    WrongSchema(SchemaId, String),
}

/// Reads a message from a client that is not yet accepted. `described_to` is the client's schema, if the server has sent
/// it a description.
pub(super) fn check_hello(
    app: &App,
    described_to: Option<SchemaId>,
    bytes: &[u8],
) -> Result<Option<HelloOutcome>, Malformed> {
    Ok(Some(match (ToServer::read(bytes)?, described_to) {
        (Some(ToServer::Hello { version, .. }), None) if version != VERSION => HelloOutcome::WrongVersion(
            format!("the server speaks version {VERSION}, and the client {version}"),
        ),
        (Some(ToServer::Hello { fingerprint, schema, versions, .. }), None) => {
            let versions = versions.0.unwrap_or_default();
            let theirs = SchemaId {
                fingerprint,
                version: versions.version,
                oldest_version: versions.oldest_version,
                is_described: versions.description_hash != 0,
            };
            compare_schemas(app, theirs, schema, versions.description_hash)
        }
        (Some(ToServer::Verdict { problem: "" }), Some(theirs)) => HelloOutcome::Accepted(theirs),
        // Its version has promised too much, so another server must have the same fingerprint.
        (Some(ToServer::Verdict { problem }), Some(theirs)) => HelloOutcome::WrongSchema(
            SchemaId { is_described: false, ..theirs },
            truncate_detail(problem).into(),
        ),
        _ => return Ok(None),
    }))
}

fn compare_schemas(app: &App, theirs: SchemaId, their_name: &str, their_hash: u64) -> HelloOutcome {
    let ours = SchemaId::of(&app.schema);
    let name = app.schema.name();
    let are_described = ours.is_described && theirs.is_described;
    let is_same = ours.fingerprint == theirs.fingerprint;
    if !is_same && (name != their_name || !are_described) {
        let their_name = &their_name[..their_name.floor_char_boundary(64)];
        let detail = format!(
            "the server has {name:?} {:016x}, and the client {their_name:?} {:016x}",
            ours.fingerprint, theirs.fingerprint
        );
        HelloOutcome::WrongSchema(SchemaId { is_described: false, ..theirs }, detail)
    } else if ours.fit(theirs) == SchemaFit::No {
        HelloOutcome::WrongSchema(theirs, ours.mismatch(theirs))
    } else if is_same && (!are_described || their_hash == app.description_hash) {
        HelloOutcome::Accepted(theirs)
    } else {
        HelloOutcome::NeedsDescription(theirs)
    }
}

impl ServerCore {
    pub(super) fn finish_hello(&mut self, index: usize, outcome: HelloOutcome) {
        let Some(session) = self.sessions.get_mut(index) else { return };
        match outcome {
            HelloOutcome::Accepted(schema) => {
                session.schema = Some(schema);
                self.begin_entry(index);
            }
            HelloOutcome::NeedsDescription(schema) => {
                session.schema = Some(schema);
                if let Stage::AwaitingHello { deadline, .. } = &mut session.stage {
                    *deadline = self.now + HELLO_TIMEOUT;
                }
                self.send_description(index);
            }
            HelloOutcome::WrongVersion(detail) => self.close_session(index, Reason::WrongVersion, &detail),
            // The directory could choose this server again.
            HelloOutcome::WrongSchema(schema, detail)
                if schema.fit(SchemaId::of(&self.app.schema)) != SchemaFit::No =>
            {
                self.close_session(index, Reason::WrongSchema, &detail)
            }
            HelloOutcome::WrongSchema(schema, detail) => {
                session.schema = Some(schema);
                self.relocate(index, detail);
            }
        }
    }

    fn send_description(&mut self, index: usize) {
        let ours = self.app.schema;
        let message = ToClient::Schema { version: ours.version(), description: Rest(ours.description) };
        let sent = self.with_buffers(|core| match core.sessions.get_mut(index) {
            Some(session) => session.send_control(&mut core.blocks, &mut core.scratch, message),
            None => Ok(()),
        });
        if let Err(error) = sent {
            self.close_session(index, Reason::Unavailable, &format!("the schema cannot be sent: {error}"));
        }
    }
}
