//! Checks that the C# declarations of this library's functions match its source. To write them again, run
//! `ROOMCAST_REGENERATE=1 cargo test -p roomcast-native`.

use std::fs;

const BINDINGS: &str = "../../server/dotnet/Roomcast.Server/Interop/Native.g.cs";

/// Every file but `mirrored.rs`, whose types C# already has.
const SOURCES: &[&str] = &[
    "app",
    "bots",
    "callbacks",
    "jobs",
    "level",
    "metrics",
    "options",
    "reply",
    "room/collections",
    "room/combat",
    "room/effects",
    "room/entities",
    "room/groups",
    "room/messages",
    "room/mod",
    "room/players",
    "room/sectors",
    "room/topics",
    "saves",
    "scope",
    "simulator",
    "types",
];

#[test]
fn the_csharp_bindings_are_not_stale() {
    let fresh = format!("{}/Native.g.cs", env!("CARGO_TARGET_TMPDIR"));
    (SOURCES.iter())
        .fold(csbindgen::Builder::default(), |builder, name| {
            builder.input_extern_file(format!("src/{name}.rs"))
        })
        .csharp_dll_name("roomcast_native")
        .csharp_namespace("Roomcast.Server.Interop")
        .csharp_class_name("Native")
        .csharp_import_namespace("System.Numerics")
        .always_included_types([
            "BotCall",
            "BotCallKind",
            "BotEnding",
            "BotSighting",
            "CallOutcome",
            "Hook",
            "HookKind",
        ])
        .generate_csharp_file(&fresh)
        .unwrap();
    let fresh = fs::read_to_string(fresh).unwrap();
    if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
        fs::write(BINDINGS, &fresh).unwrap();
    }
    assert!(fs::read_to_string(BINDINGS).unwrap() == fresh, "{BINDINGS} is stale");
}
