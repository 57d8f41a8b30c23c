//! The `swarm` command of the `roomcast` binary, which also has the bots of the demo games.

use clap::{ArgMatches, Args};
use roomcast_swarm::{Report, SwarmPlan};
use roomcast_tools::games::bots::BotGroup;
use roomcast_tools::games::{arena, mine};

use crate::cli::swarm::{Launch, Swarm, play_registered_game};
use crate::cli::{Cli, CliCommand, Exit};

/// Run bots against a server, and verify the state that they receive
#[derive(Debug, Args)]
pub(super) struct DemoSwarm {
    #[command(flatten)]
    swarm: Swarm,
    #[command(flatten)]
    demo_bots: DemoBots,
}

impl CliCommand for DemoSwarm {
    fn run(self, cli: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        self.swarm.run_with(|launch| self.demo_bots.play(cli, launch, &mut || {}))
    }
}

#[derive(Debug, Args)]
pub(super) struct DemoBots {
    /// How the bots move in arena
    #[arg(long = "move", value_name = "MODE", ignore_case = true, default_value = "teleport")]
    moves: arena::Moves,
}

impl DemoBots {
    pub(super) fn play(
        &self,
        cli: &Cli,
        launch: Launch,
        on_play_boundary: &mut dyn FnMut(),
    ) -> Result<Report, Exit> {
        let SwarmPlan { bots, rooms, seed, .. } = launch.plan;
        if launch.game == arena::SCHEMA.name() {
            launch.run(BotGroup::<arena::Bot>::new(self.moves, bots, rooms, seed), on_play_boundary)
        } else if launch.game == mine::SCHEMA.name() {
            let shared = mine::SharedBotState::default();
            launch.run(BotGroup::<mine::Bot>::new(shared, bots, rooms, seed), on_play_boundary)
        } else {
            play_registered_game(cli, launch)
        }
    }
}
