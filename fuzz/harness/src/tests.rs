//! Runs every committed input as a test, and checks that the seeds reach specific places deep in their targets.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::seeds;
use crate::seeds::Seeds;

thread_local! {
    pub(crate) static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default();
}

fn folder(kind: &str, target: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(kind).join(target)
}

/// Runs the inputs in a folder, and returns the places that they reach.
fn run_all(folder: &Path, target: fn(&[u8])) -> BTreeSet<&'static str> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        println!("running {}", path.display());
        target(&fs::read(path).unwrap());
    }
    REACHED.take()
}

#[track_caller]
fn check(name: &str, target: fn(&[u8]), make_seeds: fn() -> Seeds, places: &[&str]) {
    let seeds = folder("seeds", name);
    if std::env::var_os("ROOMCAST_REGENERATE").is_some() {
        fs::create_dir_all(&seeds).unwrap();
        for (name, bytes) in make_seeds() {
            fs::write(seeds.join(name), bytes).unwrap();
        }
    }
    REACHED.take();
    target(&[]);
    let reached_by_empty_input = REACHED.take();
    let reached = &run_all(&seeds, target) - &reached_by_empty_input;
    let missed: Vec<_> = places.iter().filter(|place| !reached.contains(**place)).collect();
    assert!(
        missed.is_empty(),
        "the seeds reach {reached:?}, and miss {missed:?}; if the wire has changed, renew them with \
         `ROOMCAST_REGENERATE=1 cargo test -p roomcast-fuzz-harness`"
    );
    run_all(&folder("kept", name), target);
}

#[test]
fn packet_seeds_pass_the_handshake_and_decryption() {
    let places = ["answered", "taken", "established", "move", "forged", "replay", "left"];
    check("packet", super::packet, seeds::packet, &places);
}

#[test]
fn token_seeds_are_accepted_and_one_joins_a_room() {
    check("token", super::token, seeds::token, &["public", "join", "key"]);
}

#[test]
fn frames_seeds_use_every_channel_and_reassemble_a_message() {
    let places = ["acked", "unreliable", "newest", "unordered", "ordered", "reassembled"];
    check("frames", super::frames, seeds::frames, &places);
}

#[test]
fn state_seeds_make_entities_appear_change_and_disappear() {
    check(
        "state",
        super::state,
        seeds::state,
        &["appeared", "changed", "moved", "effect", "disappeared", "item"],
    );
}

#[test]
fn server_seeds_reach_the_game_hooks() {
    let places =
        ["move", "effect", "order", "ranged", "nested", "call", "answer", "input", "resume", "kicked"];
    let authority = ["spawn", "set", "owner", "despawn", "relayed"];
    let viewers = ["hidden", "bot", "viewpoint"];
    check(
        "server",
        super::server,
        seeds::server,
        &[&places[..], &authority, &viewers, &["mounted", "cargo", "edited", "group left"]].concat(),
    );
}

#[test]
fn client_seeds_deliver_a_roster_messages_and_calls() {
    let places = [
        "roster",
        "appeared",
        "changed",
        "moved",
        "effect",
        "nested",
        "call",
        "answer",
        "corrected",
        "described",
        "item",
        "kicked",
    ];
    check("client", super::client, seeds::client, &places);
}

#[test]
fn schema_seeds_generate_code() {
    check("schema", super::schema, seeds::schema, &["generated"]);
}

#[test]
fn level_seeds_load_in_every_format() {
    check("level", super::level, seeds::level, &["obj", "gltf", "glb", "baked"]);
}

#[test]
fn recording_seeds_replay_as_they_were_recorded() {
    check("recording", super::recording, seeds::recording, &["faithful", "move", "order", "call"]);
}
