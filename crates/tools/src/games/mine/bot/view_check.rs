//! Checks the view of a resting bot. The bot plays a `lamp` effect, so that there are effects to compare. It waits
//! until the monsters stop chasing it. It then calls `Survey` until a result matches everything that it sees.

use std::sync::Arc;
use std::time::Duration;

use roomcast::{Client, EffectId, Event, Pending, PlayerId, Vec3};

use super::{PendingCalls, SharedBotState};
use crate::games::bots::{BotContext, Views, is_same_place};
use crate::games::mine::combat::TARGETS;
use crate::games::mine::{EFFECTS, Player, Statistics, StatisticsResult, Survey, SurveyResult, survey};

/// The time from the start of a rest to the first survey.
const SETTLE_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct ViewCheck {
    /// The visible effects. A client learns about effects only through events.
    effects: Vec<(EffectId, Arc<str>, Vec3)>,
    stage: Stage,
    /// The result of the comparison with the last survey.
    result: Option<Views>,
}

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Playing,
    Waiting {
        until: Duration,
    },
    Surveying(Pending<SurveyResult>),
    Counting(Pending<StatisticsResult>, Views),
    Done,
}

impl ViewCheck {
    pub(super) fn handle_event(&mut self, event: Event) {
        match event {
            Event::EffectStarted { effect, name, position, .. } => {
                self.effects.push((effect, name, position))
            }
            Event::EffectEnded { effect } => self.effects.retain(|&(playing, ..)| playing != effect),
            _ => {}
        }
    }

    pub(super) fn reset(&mut self) {
        self.stage = Stage::Playing;
        self.result = None;
    }

    /// Returns the result of the last comparison. A bot that has no result yet counts as one wrong view.
    pub(super) fn views(&self) -> Views {
        self.result.unwrap_or(Views { checked: 1, wrong: 1 })
    }

    pub(super) fn step(&mut self, context: BotContext<'_, SharedBotState>, pending: &mut PendingCalls) {
        let BotContext { client, now, room, tracker, shared: SharedBotState { counts, statistics, .. } } =
            context;
        match &mut self.stage {
            Stage::Playing => {
                let Some(here) = client.player().and_then(|player| client.position(player)) else { return };
                pending.effects.push(counts.made(client.play_effect("lamp", here)));
                self.stage = Stage::Waiting { until: now + SETTLE_TIME };
            }
            Stage::Waiting { until } if now >= *until && pending.are_done() => {
                self.stage = Stage::Surveying(counts.made(client.call(&Survey {})));
            }
            Stage::Surveying(call) => {
                let Some(survey) = counts.take(call) else { return };
                match survey.map(|survey| self.compare(client, &survey, |player| tracker.has(room, player))) {
                    Some(views) if views.wrong == 0 => {
                        self.stage = Stage::Counting(counts.made(client.call(&Statistics {})), views);
                    }
                    views => {
                        self.result = views.or(self.result);
                        self.stage = Stage::Waiting { until: now + 2 * survey::PERIOD };
                    }
                }
            }
            Stage::Counting(call, views) => {
                let Some(totals) = counts.take(call) else { return };
                if let Some(totals) = totals {
                    statistics.insert(room, totals);
                }
                self.result = Some(*views);
                self.stage = Stage::Done;
            }
            Stage::Waiting { .. } | Stage::Done => {}
        }
    }

    /// Compares the client's view with a survey. It ignores players who are not in the group, their drones and the
    /// monsters that chase them, because those may still be moving.
    fn compare(&self, client: &Client, survey: &SurveyResult, is_ours: impl Fn(PlayerId) -> bool) -> Views {
        let mut views = Views::default();
        for sighting in survey.entities.iter().filter(|sighting| sighting.player.is_none_or(&is_ours)) {
            let amount = TARGETS.iter().find_map(|&(_, field)| client.get(sighting.entity, field));
            let is_there =
                client.position(sighting.entity).is_some_and(|at| is_same_place(at, sighting.position));
            views.count(is_there && amount == Some(sighting.amount));
        }
        let seen = TARGETS.iter().flat_map(|&(kind, _)| client.entities(kind));
        let stale = seen.filter(|&entity| {
            client.owner(entity).is_none_or(&is_ours)
                && survey.entities.iter().all(|real| real.entity != entity)
        });
        for _ in stale {
            views.count(false);
        }

        let mut unmatched: Vec<_> = self.effects.iter().collect();
        for playing in &survey.effects {
            let name = EFFECTS.get(usize::from(playing.pool)).map(|&(name, _)| name);
            let mut seen = unmatched.iter();
            let index =
                seen.position(|(_, pool, at)| Some(&**pool) == name && is_same_place(*at, playing.position));
            views.count(index.is_some());
            if let Some(index) = index {
                unmatched.swap_remove(index);
            }
        }
        for _ in unmatched {
            views.count(false);
        }
        views.count(client.player().and_then(|player| client.get(player, Player::ORE)) == Some(survey.ore));
        let bag = client.player().and_then(|player| client.list(player, Player::BAG));
        views.count(bag.is_some_and(|bag| bag.iter().map(|(_, stack)| stack).eq(survey.bag.iter().copied())));
        views
    }
}
