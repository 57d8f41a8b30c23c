//! Tests schemas that grow, and replicated lists and maps. `schemas` has three versions of one game.

#![cfg(feature = "schema")]

#[path = "generated/rpg1.rs"]
mod rpg1;
#[path = "generated/rpg2.rs"]
mod rpg2;
#[path = "generated/rpg3.rs"]
mod rpg3;

mod collections;
mod generations;
mod pairs;
mod parents;
mod random_schema;
mod refusals;

use std::time::Duration;

use roomcast::codec::Decode;
use roomcast::schema::{Definition, Outputs};
use roomcast::{CallError, ClientId, Conditions, Pending, Schema, SimClient, Simulator};

const SECOND: Duration = Duration::from_secs(1);

fn parse(text: &str) -> Definition {
    Definition::parse("game.xml", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// A round trip of 150 ms, with 10% loss each way.
fn lossy() -> Conditions {
    Conditions::default().latency(Duration::from_millis(75)).jitter(Duration::from_millis(20)).loss(0.1)
}

/// Starts a client, and runs until it is in the room or has been refused.
fn connect(sim: &mut Simulator, id: u64, schema: Schema) -> SimClient {
    let request = sim.request(ClientId(id)).room("lobby".parse().unwrap());
    let token = sim.token(&request);
    let client = sim.connect_with(schema, token);
    assert!(
        sim.run_until(|sim| sim.client(client).player().is_some() || sim.client(client).ending().is_some())
    );
    client
}

fn wait<T: for<'a> Decode<'a>>(sim: &mut Simulator, mut call: Pending<T>) -> Result<T, CallError> {
    let mut result = None;
    assert!(sim.run_until(|_| {
        result = result.take().or_else(|| call.try_take());
        result.is_some()
    }));
    result.unwrap()
}

#[test]
fn the_checked_in_code_is_what_the_generator_writes() {
    for name in ["rpg1", "rpg2", "rpg3"] {
        let definition = Definition::load(format!("tests/growth/schemas/{name}.xml")).unwrap();
        let outputs = Outputs::new().rust(format!("tests/growth/generated/{name}.rs"));
        if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
            definition.write(&outputs).unwrap();
        }
        assert!(definition.stale(&outputs).unwrap().is_empty(), "{name}.rs is stale");
    }
}
