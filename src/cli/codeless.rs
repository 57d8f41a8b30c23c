//! The game that `serve --schema` runs. It has no rules but those of its schema.

use std::path::Path;

use super::{Exit, files};
use crate::{App, Game};

struct Codeless;

impl Game for Codeless {}

pub(super) fn app(schema_file: &Path) -> Result<App, Exit> {
    Ok(App::new(files::schema(schema_file)?.codeless_schema(), |_room| Codeless))
}
