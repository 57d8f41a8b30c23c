//! The layouts of all the builds that have used a store. They show whether a new build would lose saved data.

use crate::build::Build;
use crate::database::{self, Database, IfMissing, Record};
use crate::layout::Layout;
use crate::{Result, context, incompatible};

/// The place that the checksum of each layout covers.
const PLACE: &str = "layout";

/// Returns the layouts from the one with this number on.
pub(crate) fn read(database: &mut dyn Database, first: usize) -> Result<Vec<Layout>> {
    let records = database.layouts(first as i64)?;
    let layouts = records.iter().filter_map(|record| record.read(PLACE).transpose());
    layouts.collect::<Result<_>>().map_err(context("a layout cannot be read"))
}

/// Creates the tables if need be, and records the build's layout. Fails if the build must not use the store.
pub(crate) fn register(database: &mut dyn Database, build: &Build) -> Result<Vec<Layout>> {
    database::begin_set_up(database, IfMissing::Create)?;
    let mut layouts = read(database, 0)?;
    let own = &build.layout;
    if let Some(newer) = layouts.iter().find(|other| other.min_version > own.version) {
        return Err(incompatible(format_args!(
            "a newer build has migrated its saves to version {}, and this schema has version {}; run a newer build",
            newer.min_version, own.version
        )));
    }
    let record = Record::new(PLACE, own, own);
    // A build that is recorded has passed the check before, and keeps whatever later builds have added.
    if !layouts.iter().any(|other| Record::new(PLACE, other, other).data == record.data) {
        check_for_losses(build, &layouts)?;
        database.add_layout(layouts.len() as i64, &record)?;
        layouts.push(own.clone());
    }
    database.commit().map(|()| layouts)
}

fn check_for_losses(build: &Build, recorded: &[Layout]) -> Result<()> {
    let own = &build.layout;
    let mut losses = Vec::new();
    let mut last_version = 0;
    // The saves from before the last migration pass through it, and it is trusted to convert them.
    for older in recorded.iter().filter(|other| (own.min_version..=own.version).contains(&other.version)) {
        for loss in own.losses(older) {
            last_version = last_version.max(older.version);
            if !losses.contains(&loss) {
                losses.push(loss);
            }
        }
    }
    if losses.is_empty() {
        return Ok(());
    }
    let version = own.version.max(last_version.saturating_add(1));
    let raise = if version > own.version {
        format!("raise the schema's `version` to {version} and ")
    } else {
        "".into()
    };
    Err(incompatible(format_args!(
        "the schema would lose saved data: {}. Undo the change, or {raise}add a migration to version {version}. \
         If the saves are only from your own tests, delete the store's file or database instead",
        losses.join("; ")
    )))
}
