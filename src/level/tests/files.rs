use std::fs;

use base64::Engine;
use serde_json::{Value, json};

use super::LevelErrorKind::*;
use super::*;
use crate::limits::{MAX_LEVEL_FILE_BYTES, MAX_LEVEL_TRIANGLES};

/// A wall that no mirror or turn maps onto itself.
const WALL: &str = "# a wall\nv 2 0 1\nv 2 0 5\nv 2 3 5\nv 2 3 1\nf 1 2 3 4\n";

#[track_caller]
fn assert_is_the_wall(level: Result<Level, LevelError>) {
    let level = level.unwrap();
    assert_near(level.bounds().0, [-2.0, 0.0, 1.0]);
    assert_near(level.bounds().1, [-2.0, 3.0, 5.0]);
    for origin in [vec3(0.0, 0.5, 4.5), vec3(0.0, 2.5, 1.5), vec3(0.0, 0.2, 2.0), vec3(0.0, 2.8, 4.0)] {
        assert_near(level.raycast(origin, Vec3::NEG_X, 9.0).unwrap().point, origin.with_x(-2.0).into());
    }
}

#[track_caller]
fn assert_refused(level: Result<Level, LevelError>, kind: LevelErrorKind, words: &str) {
    let error = level.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}

#[test]
fn obj_loads_mirrored_in_x_however_it_was_saved() {
    for text in [
        WALL.to_owned(),
        WALL.replace('\n', "\r\n"),
        WALL.replace('\n', "\r"),
        WALL.replace(' ', " \t").to_uppercase(),
        WALL.replace("1 2 3 4", "-4/1 -3//1 \\\n -2/1/1 -1 # end\nv 9 9 9"),
        format!("\u{feff}{WALL}"),
        format!("f 1 2 3\nmtllib C:\\art\\\n{}", WALL.replace("f 1 2 3 4", "vn 1 0 0\nf 1 3 4")),
    ] {
        assert_is_the_wall(Level::from_bytes(text.as_bytes()));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_is_the_wall(Level::from_bytes(&text.encode_utf16().flat_map(order).collect::<Vec<_>>()));
        }
    }
    assert_is_the_wall(Level::from_bytes(&[b"o caf\xe9\n", WALL.as_bytes()].concat()));
}

#[test]
fn concave_face_keeps_its_doorway_open() {
    let text = "v 0 0 1\nv 1 0 1\nv 1 2 1\nv 2 2 1\nv 2 0 1\nv 3 0 1\nv 3 3 1\nv 0 3 1\nf 1 2 3 4 5 6 7 8";
    let level = Level::from_bytes(text.as_bytes()).unwrap();
    let solid = |x, y| level.raycast(vec3(x, y, 0.0), Vec3::Z, 9.0).is_some();
    assert_eq!(
        [solid(-0.5, 1.0), solid(-1.5, 0.2), solid(-1.5, 1.8), solid(-1.5, 2.5)],
        [true, false, false, true]
    );
}

#[test]
fn broken_obj_is_refused_with_its_line_and_cause() {
    for (from, to, kind, words) in [
        ("2 0 5", "2 0", Invalid, "line 3: a vertex needs three"),
        ("2 0 5", "2 0,5 5", Invalid, "line 3: \"0,5\" is not a number: use a decimal point"),
        ("2 0 5", "2 nan 5", Invalid, "line 3: the vertex [2, NaN, 5] is not finite"),
        ("2 0 5", "2 0 50000", TooLarge, "line 3"),
        ("3 4", "3 5", Invalid, "line 6: a face uses vertex 5, but there are 4"),
        ("3 4", "3 0", Invalid, "line 6: a face uses vertex 0"),
        ("3 4", "3 -5", Invalid, "line 6: a face uses vertex -5"),
        (" 3 4", "", Invalid, "line 6: a face needs at least three"),
        ("3 4", &"3 ".repeat(5000), TooLarge, "line 6"),
        ("1 2 3 4", "1 1 2", Empty, "empty"),
        (WALL, "", Empty, "empty"),
        ("# a wall", "solid wall", Unsupported, "line 1: \"solid\""),
        ("# a wall", "Kaydara FBX Binary\0", Unsupported, "not OBJ, glTF or GLB"),
    ] {
        assert_refused(
            Level::from_bytes(WALL.replace(from, to).replace('\n', "\r\n").as_bytes()),
            kind,
            words,
        );
    }
}

#[test]
fn triangles_from_code_are_checked_and_not_mirrored() {
    let corners = [Vec3::ZERO, Vec3::X, Vec3::Z];
    assert_eq!(Level::from_triangles(&corners, &[[0, 1, 2]]).unwrap().bounds().1, vec3(1.0, 0.0, 1.0));
    assert_refused(Level::from_triangles(&corners, &[[0, 1, 3]]), Invalid, "index 3");
    assert_refused(
        Level::from_triangles(&corners, &vec![[0; 3]; MAX_LEVEL_TRIANGLES + 1]),
        TooLarge,
        "triangles",
    );
    assert_refused(yard(f32::INFINITY, &[]).build(), Invalid, "not finite");
}

/// A unit square, which its node scales, and that node's parent turns and moves, into the wall.
fn scene() -> (Value, Vec<u8>) {
    let corners = [[0_f32, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    let mut buffer: Vec<u8> = corners.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect();
    buffer.extend([0_u16, 1, 2, 0, 2, 3].iter().flat_map(|index| index.to_le_bytes()));
    let half = 0.5_f32.sqrt();
    let scene = json!({
        "asset": { "version": "2.0" },
        "scenes": [{ "nodes": [0] }],
        "nodes": [
            { "children": [1], "translation": [2, 0, 5], "rotation": [0, half, 0, half] },
            { "mesh": 0, "matrix": [4, 0, 0, 0, 0, 3, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1] },
        ],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
        "accessors": [
            { "bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3" },
            { "bufferView": 0, "byteOffset": 48, "componentType": 5123, "count": 6, "type": "SCALAR" },
        ],
        "bufferViews": [{ "buffer": 0, "byteLength": 60 }],
        "buffers": [{ "byteLength": 60 }],
    });
    (scene, buffer)
}

fn glb(scene: &Value, buffer: &[u8]) -> Vec<u8> {
    let (json, size) = (scene.to_string(), |bytes: usize| (bytes as u32).to_le_bytes());
    let (total, json) = (size(28 + json.len() + buffer.len()), json.as_bytes());
    [b"glTF", &size(2)[..], &total, &size(json.len()), b"JSON", json, &size(buffer.len()), b"BIN\0", buffer]
        .concat()
}

#[test]
fn gltf_applies_node_transforms_and_lands_where_the_obj_does() {
    let (mut scene, buffer) = scene();
    assert_is_the_wall(Level::from_bytes(&glb(&scene, &buffer)));
    let text = base64::engine::general_purpose::STANDARD.encode(&buffer);
    scene["buffers"][0]["uri"] = json!(format!("data:application/octet-stream;base64,{text}"));
    assert_is_the_wall(Level::from_bytes(format!("\u{feff}{scene:#}").as_bytes()));
    scene["meshes"][0]["primitives"][0] = json!({ "attributes": { "POSITION": 0 }, "mode": 6 });
    scene["scenes"] = json!([]);
    assert_is_the_wall(Level::from_bytes(scene.to_string().as_bytes()));
}

#[test]
fn sparse_accessor_replaces_the_vertices_it_names() {
    let (mut scene, buffer) = scene();
    let indices = json!({ "bufferView": 0, "byteOffset": 50, "componentType": 5123 });
    let values = json!({ "bufferView": 0, "byteOffset": 12 });
    scene["accessors"][0] = json!({ "componentType": 5126, "count": 4, "type": "VEC3",
        "sparse": { "count": 2, "indices": indices, "values": values } });
    let level = Level::from_bytes(&glb(&scene, &buffer)).unwrap();
    assert_eq!(level.triangle_count(), 1);
    assert_near(level.bounds().1, [-2.0, 3.0, 5.0]);
}

#[test]
fn broken_gltf_is_refused_with_its_cause() {
    let (good, buffer) = scene();
    for (place, value, kind, words) in [
        ("/asset/version", json!("1.0"), Unsupported, "export 2.0"),
        ("/nodes/0/children", json!([1, 0]), Invalid, "its own ancestor"),
        ("/nodes/1/mesh", json!(7), Invalid, "mesh 7 is used, but the file has 1"),
        ("/nodes/0/rotation", json!([0, 0, 0, 0]), Invalid, "not finite"),
        ("/meshes/0/primitives/0/attributes/POSITION", json!(9), Invalid, "accessor 9"),
        ("/accessors/0/count", json!(2), Invalid, "index 2"),
        ("/accessors/0/count", json!(u64::MAX), TooLarge, "vertices"),
        ("/accessors/1/byteOffset", json!(u64::MAX), Invalid, "too short"),
        ("/accessors/1/count", json!(5), Invalid, "whole triangles"),
        ("/scenes/0/nodes", json!([]), Empty, "empty"),
    ] {
        let mut scene = good.clone();
        *scene.pointer_mut(place).unwrap() = value;
        assert_refused(Level::from_bytes(&glb(&scene, &buffer)), kind, words);
    }
    let mut compressed = good;
    compressed["extensionsRequired"] = json!(["KHR_draco_mesh_compression"]);
    assert_refused(Level::from_bytes(&glb(&compressed, &buffer)), Unsupported, "draco");
    assert_refused(Level::from_bytes(b"{\n\"asset\": ,"), Invalid, "line 2");
}

#[test]
fn damaged_glb_never_panics() {
    let (scene, buffer) = scene();
    let good = glb(&scene, &buffer);
    for at in 0..good.len() {
        assert!(Level::from_bytes(&good[..at]).is_err());
        for byte in [0, b'9', 0xff] {
            let mut damaged = good.clone();
            damaged[at] = byte;
            assert!(Level::from_bytes(&damaged).ok().is_none_or(|level| level.bounds().1.is_finite()));
        }
    }
}

#[test]
fn buffers_load_from_beside_the_file_and_nowhere_else() {
    let (folder, (mut scene, buffer)) = (tempfile::tempdir().unwrap(), scene());
    let (outside, inside) = (folder.path().join("outside.bin"), folder.path().join("level"));
    fs::create_dir(&inside).unwrap();
    fs::write(&outside, &buffer).unwrap();
    fs::write(inside.join("my wall.bin"), &buffer).unwrap();
    let mut load = |uri: &str| {
        scene["buffers"][0]["uri"] = json!(uri);
        fs::write(inside.join("WALL.GLTF"), scene.to_string()).unwrap();
        Level::load(inside.join("WALL.GLTF"))
    };
    assert_is_the_wall(load("my%20wall.bin"));
    assert_refused(load("lost.bin"), Unreadable, "lost.bin");
    for uri in ["../outside.bin", "%2e%2e\\outside.bin", outside.to_str().unwrap()] {
        assert_refused(load(uri), Unsupported, "level's folder");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, inside.join("link.bin")).unwrap();
        assert_refused(load("link.bin"), Unsupported, "level's folder");
    }
    assert_refused(Level::from_bytes(scene.to_string().as_bytes()), Unreadable, "by its path");
}

#[test]
fn missing_or_oversized_file_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.obj");
    assert_refused(Level::load(&path), Unreadable, "huge.obj: cannot be read");
    fs::File::create(&path).unwrap().set_len(MAX_LEVEL_FILE_BYTES as u64 + 1).unwrap();
    assert_refused(Level::load(&path), TooLarge, "256 MiB");
    assert_refused(Level::load(folder.path()), Unreadable, "not a regular file");
}
