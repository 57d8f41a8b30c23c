//! Tests schemas from the XML file to the compiled code. The fixtures' Rust is checked in, so building these
//! tests compiles it. `clients/dotnet/SchemaTests/run` compiles their C#.

#![cfg(feature = "schema")]

#[path = "generated/awkward.rs"]
mod awkward;
#[path = "generated/classic.rs"]
mod classic;
mod everything {
    include!("generated/everything.rs");
}

mod csharp;
mod files;
mod mistakes;
mod outputs;
mod queues;
mod run_time;
mod samples;
mod values;

use std::path::{Path, PathBuf};

use roomcast::codec::{Encode, encode};
use roomcast::schema::{Definition, Outputs};

const FIXTURES: [&str; 3] = ["awkward", "classic", "everything"];

fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/schema")
}

fn fixture(name: &str) -> Definition {
    Definition::load(here().join(format!("fixtures/{name}.xml"))).unwrap()
}

fn parse(text: &str) -> Definition {
    Definition::parse("game.xml", text.as_bytes()).unwrap()
}

fn mistakes_in(bytes: impl AsRef<[u8]>) -> String {
    Definition::parse("game.xml", bytes.as_ref()).map(drop).unwrap_err().to_string()
}

fn encoded(value: &impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes).unwrap();
    bytes
}

#[test]
fn the_checked_in_code_is_what_the_generator_writes() {
    for name in FIXTURES {
        let outputs = Outputs::new().rust(here().join(format!("generated/{name}.rs")));
        if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
            fixture(name).write(&outputs).unwrap();
        }
        let is_current = fixture(name).stale(&outputs).unwrap().is_empty();
        assert!(is_current, "generated/{name}.rs is stale; run this test with ROOMCAST_REGENERATE=1");
    }
}
