//! Reads a game's schema, which is an XML packet list, and generates Rust and C# from it. `docs/schema.md`
//! describes the format.
//!
//! The same schema always gives the same code, and that code always compiles. Anything that would not compile
//! is reported as a [`Mistake`], with its line and column. A schema cannot inject code: only validated names
//! and parsed numbers are written as code.
//!
//! From a `build.rs`, call [`build`]. To keep the generated files in a repository, write them like this:
//!
//! ```no_run
//! use roomcast_schema::{Definition, Outputs};
//!
//! let outputs = Outputs::new().rust("src/protocol.rs").csharp("unity/Assets/Protocol");
//! for change in Definition::load("game.xml")?.write(&outputs)? {
//!     println!("{change}");
//! }
//! # Ok::<(), roomcast_schema::Error>(())
//! ```

mod attributes;
mod authority;
mod code;
mod collections;
mod csharp;
mod csharp_server;
mod declarations;
mod defaults;
mod describe;
mod entities;
mod error;
mod fields;
mod fingerprint;
mod keywords;
mod model;
mod names;
mod output;
mod queues;
mod reader;
mod room;
mod room_types;
mod runtime;
mod rust;
mod saves;
mod text;
mod validate;
mod xml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roomcast_wire::description::breaking_changes;
use roomcast_wire::limits::MAX_SCHEMA_BYTES;

use crate::describe::describe;
pub use crate::error::{Error, Mistake};
use crate::model::Model;
#[doc(hidden)]
pub use crate::names::csharp_namespace;
pub use crate::output::{Change, Outputs};

/// A schema that has been read and has no mistakes.
#[derive(Debug)]
pub struct Definition {
    model: Arc<Model>,
    /// The name of the schema file, with the characters that are unsafe in a comment replaced.
    source: String,
    /// The file's contents, which the code of a C# server holds.
    bytes: Vec<u8>,
    warnings: Vec<Mistake>,
}

impl Definition {
    /// Reads a schema file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SCHEMA_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::Read { path: path.into(), cause })?;
        Self::parse(path, &bytes)
    }

    /// Reads a schema from memory.
    ///
    /// `path` is shown in each [`Mistake`]. If the schema has no `name`, it is named after the file, without
    /// the extension.
    pub fn parse(path: impl AsRef<Path>, bytes: &[u8]) -> Result<Self, Error> {
        let path = path.as_ref();
        let (text, fault) = text::decode(bytes);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let root = match fault {
            Some(fault) => Err(fault),
            None => xml::parse(&text),
        };
        let (model, warnings) = root
            .map_err(|fault| vec![fault])
            .and_then(|root| declarations::read(&root, &stem))
            .map_err(|faults| Error::Mistakes(error::locate(path, &text, faults)))?;
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let source = file_name.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
        Ok(Self {
            model: model.into(),
            source,
            bytes: bytes.into(),
            warnings: error::locate(path, &text, warnings),
        })
    }

    /// Returns the warnings: things that are valid but probably not intended. An example is a range that
    /// includes zero but cannot represent it exactly.
    pub fn warnings(&self) -> &[Mistake] {
        &self.warnings
    }

    /// Returns the name of the schema, which is the name of the game.
    pub fn name(&self) -> &str {
        &self.model.name
    }

    /// Returns the fingerprint, which is a hash of the schema's packets, calls and entities.
    pub fn fingerprint(&self) -> u64 {
        fingerprint::of(&self.model)
    }

    /// Returns each reason why clients and recordings of an `older` version do not work with this schema. If there is
    /// none, this schema has only grown.
    pub fn breaking_changes(&self, older: &Self) -> Vec<String> {
        let Model { name, version, oldest_version, description, .. } = &*self.model;
        let was = &older.model;
        let is_same = older.fingerprint() == self.fingerprint();
        let mut changes = breaking_changes(&describe(was), &describe(&self.model));
        changes.extend(saves::no_longer_saved(was, &self.model));
        // A store keeps saves under the name of their schema.
        if *name != was.name && (!is_same || was.saves_anything()) {
            changes.push(format!("the schema's name changed from {:?} to {name:?}", was.name));
        }
        if !is_same && (description.is_empty() || was.description.is_empty()) {
            changes.push("the schema is too large to describe to a peer".into());
        }
        if *version < was.version {
            changes.push(format!("the `version` went down from {} to {version}", was.version));
        } else if *oldest_version > was.version {
            changes.push(format!(
                "the `oldest-version` is {oldest_version}, which excludes version {}",
                was.version
            ));
        }
        changes
    }

    /// Generates the Rust code. Use it as a module file, or include it in a module with `include!`.
    pub fn rust(&self) -> String {
        rust::generate(&self.model, &self.source)
    }

    /// Generates the C# code. If `namespace` is `None`, the namespace is derived from the schema's name.
    pub fn csharp(&self, namespace: Option<&str>) -> Result<String, Error> {
        Ok(csharp::generate(&self.model, &self.source, &names::namespace(namespace, self.name())?))
    }
}

/// Generates Rust from a schema in a `build.rs`.
///
/// For `game.xml`, it writes `game.rs` in `OUT_DIR`. It also tells Cargo to run the build script again when
/// the schema changes.
///
/// ```no_run
/// # fn main() -> Result<(), roomcast_schema::Error> {
/// roomcast_schema::build("game.xml")?;
/// # Ok(()) }
/// ```
///
/// The game then includes the code with `include!(concat!(env!("OUT_DIR"), "/game.rs"));`.
pub fn build(path: impl AsRef<Path>) -> Result<Definition, Error> {
    let path = path.as_ref();
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or(Error::NotInBuildScript)?);
    println!("cargo::rerun-if-changed={}", path.display());
    let definition = Definition::load(path)?;
    for warning in definition.warnings() {
        println!("cargo::warning={warning}");
    }
    let file = folder.join(path.file_name().unwrap_or_default()).with_extension("rs");
    definition.write(&Outputs::new().rust(file))?;
    Ok(definition)
}
