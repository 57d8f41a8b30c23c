//! Schemas from the file to compiled code. The fixtures' Rust is checked in, so that building these tests
//! compiles it; `clients/dotnet/SchemaTests/run` compiles their C#.

#![cfg(feature = "schema")]

#[path = "generated/awkward.rs"]
mod awkward;
#[path = "generated/classic.rs"]
mod classic;
mod everything {
    include!("generated/everything.rs");
}

use std::path::{Path, PathBuf};

use roomcast::schema::{Definition, Outputs};

const FIXTURES: [&str; 3] = ["awkward", "classic", "everything"];

fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/schema")
}

fn fixture(name: &str) -> Definition {
    Definition::load(here().join(format!("fixtures/{name}.xml"))).unwrap()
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
