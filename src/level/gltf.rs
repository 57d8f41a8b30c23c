//! Places the meshes of a glTF 2.0 scene by their nodes' transforms. Materials, skins and animations are
//! not looked at, so a fault in them refuses nothing.

use std::path::Path;

use glam::{DMat4, DQuat, Mat4, Quat, Vec3};
use gltf_json::mesh::{Mode, Primitive, Semantic};
use gltf_json::validation::Checked::Valid;
use gltf_json::{Index, Node, Root};

use super::LevelErrorKind::{Invalid, Unsupported};
use super::builder::{check_vertex_count, from_right_handed};
use super::error::quoted;
use super::gltf_data::{Data, item};
use super::{Level, LevelBuilder, LevelError};

/// Extensions with one of these in their name change only how a scene looks.
const COSMETIC: [&str; 3] = ["_materials_", "_texture_", "_lights_"];

pub(super) fn parse(json: &str, binary: Option<&[u8]>, folder: Option<&Path>) -> Result<Level, LevelError> {
    let root = Root::from_str(json).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        let cause: String = cause.chars().take(200).collect();
        Invalid
            .because(format!("not valid glTF 2.0 at column {}: {cause}", error.column()))
            .on_line(error.line())
    })?;
    check_features(&root)?;

    let mut scene = Scene { data: Data::new(&root, binary, folder), level: LevelBuilder::new(), vertices: 0 };
    let mut seen = vec![false; root.nodes.len()];
    let mut waiting: Vec<_> = top_nodes(&root)?.into_iter().map(|node| (node, DMat4::IDENTITY)).collect();
    while let Some((index, parent)) = waiting.pop() {
        let node = item(&root.nodes, index, "node")?;
        if std::mem::replace(&mut seen[index.value()], true) {
            return Err(Invalid.because(format!("node {index} has two parents, or is its own ancestor")));
        }
        let transform = parent * local_transform(node);
        waiting.extend(node.children.iter().flatten().map(|&child| (child, transform)));
        let Some(mesh) = node.mesh else { continue };
        for primitive in &item(&root.meshes, mesh, "mesh")?.primitives {
            scene
                .add(primitive, transform)
                .map_err(|error| error.within(format!("node {index}, mesh {mesh}")))?;
        }
    }
    scene.level.build()
}

fn check_features(root: &Root) -> Result<(), LevelError> {
    if !root.asset.version.starts_with("2.") {
        return Err(Unsupported.because(format!("this is glTF {}: export 2.0", quoted(&root.asset.version))));
    }
    match root.extensions_required.iter().find(|name| !COSMETIC.iter().any(|word| name.contains(word))) {
        Some(name) => Err(Unsupported.because(format!(
            "the file needs the extension {}: export it without compression, quantisation or instancing",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

/// The roots of the default scene, or else of the first, or else of the whole file.
fn top_nodes(root: &Root) -> Result<Vec<Index<Node>>, LevelError> {
    if root.scene.is_some() || !root.scenes.is_empty() {
        return Ok(item(&root.scenes, root.scene.unwrap_or(Index::new(0)), "scene")?.nodes.clone());
    }
    let mut children: Vec<_> = root.nodes.iter().flat_map(|node| node.children.iter().flatten()).collect();
    children.sort_unstable();
    let all = (0..root.nodes.len() as u32).map(Index::new);
    Ok(all.filter(|node| children.binary_search(&node).is_err()).collect())
}

fn local_transform(node: &Node) -> DMat4 {
    match node.matrix {
        Some(columns) => Mat4::from_cols_array(&columns).as_dmat4(),
        None => DMat4::from_scale_rotation_translation(
            node.scale.map_or(Vec3::ONE, Vec3::from).as_dvec3(),
            node.rotation.map_or(DQuat::IDENTITY, |turn| Quat::from_array(turn.0).as_dquat().normalize()),
            node.translation.map_or(Vec3::ZERO, Vec3::from).as_dvec3(),
        ),
    }
}

struct Scene<'a> {
    data: Data<'a>,
    level: LevelBuilder,
    /// Vertices placed so far. A mesh counts once for each node that uses it.
    vertices: usize,
}

impl Scene<'_> {
    fn add(&mut self, primitive: &Primitive, transform: DMat4) -> Result<(), LevelError> {
        let Valid(mode) = primitive.mode else { return Err(Invalid.because("unknown primitive mode")) };
        let Some(&positions) = primitive.attributes.get(&Valid(Semantic::Positions)) else { return Ok(()) };
        if !matches!(mode, Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan) {
            return Ok(());
        }
        let mut vertices = self.data.positions(positions)?;
        self.vertices += vertices.len();
        check_vertex_count(self.vertices)?;
        for vertex in &mut vertices {
            *vertex = from_right_handed(transform.transform_point3(vertex.as_dvec3()).as_vec3());
        }
        let indices = match primitive.indices {
            Some(indices) => self.data.indices(indices)?,
            None => (0..vertices.len() as u32).collect(),
        };
        if indices.len() < 3 || (mode == Mode::Triangles && indices.len() % 3 != 0) {
            return Err(Invalid.because(format!("{} corners do not make whole triangles", indices.len())));
        }
        indices.windows(3).step_by(if mode == Mode::Triangles { 3 } else { 1 }).try_for_each(|corners| {
            let first = if mode == Mode::TriangleFan { indices[0] } else { corners[0] };
            self.level.push(&vertices, [first, corners[1], corners[2]])
        })
    }
}
