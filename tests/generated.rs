//! Checks that the checked-in generated code matches its schemas. To regenerate the code, run
//! `ROOMCAST_REGENERATE=1 cargo test --test generated`.

#![cfg(feature = "schema")]

use roomcast::schema::{Definition, Outputs};

/// Each schema, and the Rust that is generated from it.
const GENERATED: &[(&str, &str)] = &[
    ("examples/bank/bank.xml", "examples/bank/protocol.rs"),
    ("examples/bank/tests/grown.xml", "examples/bank/tests/protocol.rs"),
    ("schemas/arena.xml", "crates/tools/src/games/arena/protocol.rs"),
    ("schemas/mine.xml", "crates/tools/src/games/mine/protocol.rs"),
    ("examples/asteroids/asteroids.xml", "examples/asteroids/protocol.rs"),
    ("examples/feel/feel.xml", "examples/feel/protocol.rs"),
    ("schemas/sandbox.xml", "tests/behaviour/sandbox.rs"),
    ("tests/behaviour/proving.xml", "tests/behaviour/proving.rs"),
    ("tests/lobby/town.xml", "tests/lobby/protocol.rs"),
    ("tests/motion/ferry.xml", "tests/motion/protocol.rs"),
    ("tests/saves/vault.xml", "tests/saves/protocol.rs"),
];

#[test]
fn generated_code_is_not_stale() {
    for (schema, rust) in GENERATED {
        let definition = Definition::load(schema).unwrap();
        let outputs = Outputs::new().rust(rust);
        if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
            definition.write(&outputs).unwrap();
        }
        assert!(definition.stale(&outputs).unwrap().is_empty(), "{rust} is stale");
    }
}

#[test]
fn the_csharp_clients_generated_code_is_not_stale() {
    let host = "clients/dotnet/Tests/Host";
    let interop = Outputs::new().rust(format!("{host}/interop.rs")).csharp(host);
    let arena = Outputs::new().csharp("clients/unity/Samples~/Arena");
    for (schema, outputs) in [
        (format!("{host}/interop.xml").as_str(), interop),
        ("schemas/arena.xml", arena),
        ("examples/feel/feel.xml", Outputs::new().csharp(host)),
        ("tests/motion/ferry.xml", Outputs::new().csharp(host)),
        ("schemas/mine.xml", Outputs::new().csharp(host)),
        ("tests/growth/schemas/rpg1.xml", Outputs::new().csharp(host).namespace("Rpg1")),
        ("tests/growth/schemas/rpg2.xml", Outputs::new().csharp(host).namespace("Rpg2")),
        ("tests/growth/schemas/rpg3.xml", Outputs::new().csharp(host).namespace("Rpg3")),
    ] {
        let definition = Definition::load(schema).unwrap();
        if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
            definition.write(&outputs).unwrap();
        }
        assert!(definition.stale(&outputs).unwrap().is_empty(), "the code from {schema} is stale");
    }
}
