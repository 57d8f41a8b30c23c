//! The subcommands that only the `roomcast` binary has.

mod demo;
mod new;
mod simulate;
mod swarm;

use roomcast_schema::Definition;
use roomcast_tools::games::{arena, mine};

use super::{Cli, CommandEntry, RegisteredGame, entry};
use crate::Schema;

const BUILT_IN_TOOLS: &[CommandEntry] = &[
    entry::<new::New>("new"),
    entry::<demo::Demo>("demo"),
    entry::<swarm::DemoSwarm>("swarm"),
    entry::<simulate::Simulate>("simulate"),
];

fn earlier_schemas() -> Vec<Schema> {
    let mine = Definition::parse("mine.xml", include_bytes!("../../../schemas/mine-1.xml"));
    vec![mine.expect("a test replays a recording with it").schema()]
}

impl Cli {
    /// Returns the command line of the `roomcast` binary.
    #[doc(hidden)]
    pub fn built_in() -> Self {
        let mut cli = Self { tools: BUILT_IN_TOOLS, earlier_schemas, ..Self::new(arena::app()) };
        cli.games.push(RegisteredGame::OnDemand(mine::SCHEMA, mine::app));
        cli
    }
}
