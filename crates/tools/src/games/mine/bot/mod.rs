//! The bots of `mine`. Each bot walks to ore or to a monster and swings at it, summons drones and plays effects. It
//! uses client-side prediction and interpolation as a real client does, so the server applies lag compensation to its
//! swings.

mod calls;
mod view_check;

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::time::Duration;

use roomcast::{Client, EntityId, Event, Field, Interpolation, Predictor, Question, Rng, Schema, Vec3};

use self::calls::{CallCounts, PendingCalls};
use self::view_check::ViewCheck;
use super::combat::TARGETS;
use super::miners::{PICK_COOLDOWN, PICK_METRES};
use super::{
    C_Walk, Charter, ChooseReward, ChooseRewardResult, Drone, EFFECTS, Ore, Player, Reward, Size,
    StatisticsResult, SummonDrones, Swing, Terrain, combat,
};
use crate::games::bots::{BotBehaviour, BotContext, MoveTracker, Views};

/// The distance within which a bot looks for a target.
const NOTICE_METRES: f32 = 12.0;
/// The probability that a bot walks in a random direction instead of choosing a target.
const WANDER_CHANCE: f32 = 0.35;
const PLAN_SECONDS: std::ops::Range<f32> = 2.0..5.0;
const SUMMONS_SECONDS: std::ops::Range<f32> = 6.0..30.0;
const EFFECT_SECONDS: std::ops::Range<f32> = 1.0..5.0;

/// The state that all the bots of `mine` share.
#[derive(Debug, Default)]
pub struct SharedBotState {
    /// Built from the first `Charter` that a bot sees.
    terrain: Option<Terrain>,
    counts: CallCounts,
    /// The latest statistics of each room, by the room's index.
    statistics: BTreeMap<usize, StatisticsResult>,
}

/// The behaviour of one `mine` bot.
#[derive(Debug)]
pub struct Bot {
    rng: Rng,
    predictor: Predictor<C_Walk>,
    /// The bot's target, and the field that holds the target's health or remaining ore. Without a target, the bot
    /// walks in the direction of `heading`.
    target: Option<(EntityId, Field<u8>)>,
    heading: Vec3,
    plans_at: Duration,
    swings_at: Duration,
    summons_at: Option<Duration>,
    effect_at: Option<Duration>,
    pending: PendingCalls,
    view_check: ViewCheck,
}

impl Bot {
    /// Chooses a new heading, and usually a target in line of sight: ore or a monster, whichever the quest needs.
    fn plan(&mut self, client: &Client, terrain: &Terrain, here: Vec3, now: Duration) {
        self.plans_at = now + Duration::from_secs_f32(self.rng.within(PLAN_SECONDS));
        let angle = self.rng.within(0.0..TAU);
        self.heading = Vec3::new(angle.cos(), 0.0, angle.sin());
        self.target = None;
        if self.rng.chance(WANDER_CHANCE) {
            return;
        }
        let quest = client.player().and_then(|player| client.get(player, Player::QUEST));
        let wants_ore = quest.unwrap_or(0).is_multiple_of(2);
        let mut wanted = TARGETS.into_iter().filter(|&(kind, _)| {
            ![Player::KIND, Drone::KIND].contains(&kind) && (kind == Ore::KIND) == wants_ore
        });
        self.target = wanted.find_map(|(kind, field)| {
            let alive = client.entities(kind).filter(|&entity| client.get(entity, field) > Some(0));
            let with_position = alive.filter_map(|entity| Some((entity, client.position(entity)?)));
            let reachable = with_position
                .filter(|&(_, at)| at.distance(here) <= NOTICE_METRES && terrain.is_clear(here, at));
            combat::nearest(here, reachable).map(|(entity, _)| (entity, field))
        });
    }

    /// Returns the direction in which to walk. When the target is well within range, the bot stops and swings
    /// instead.
    fn pursue(&mut self, client: &mut Client, counts: &mut CallCounts, here: Vec3, now: Duration) -> Vec3 {
        let Some((target, field)) = self.target else { return self.heading };
        let Some(there) = client.drawn_position(target).filter(|_| client.get(target, field) > Some(0))
        else {
            self.plans_at = now;
            return Vec3::ZERO;
        };
        if here.distance(there) > 0.75 * PICK_METRES {
            return (there - here).normalize();
        }
        if now >= self.swings_at {
            self.swings_at = now + PICK_COOLDOWN.mul_f32(1.25);
            self.pending.swings.push(counts.made(client.call(&Swing { target })));
        }
        Vec3::ZERO
    }

    fn summon_and_play_effects(
        &mut self,
        client: &mut Client,
        counts: &mut CallCounts,
        here: Vec3,
        now: Duration,
    ) {
        if is_random_timer_due(&mut self.summons_at, now, SUMMONS_SECONDS, &mut self.rng) {
            self.pending.summons.push(counts.made(client.call(&SummonDrones {})));
        }
        if is_random_timer_due(&mut self.effect_at, now, EFFECT_SECONDS, &mut self.rng) {
            self.pending.effects.push(counts.made(client.play_effect(EFFECTS[self.rng.below(2)].0, here)));
        }
    }
}

/// Whether a timer with random intervals is due. If it is, this function restarts it. The first interval may be
/// shorter than the range in `seconds`.
fn is_random_timer_due(
    due: &mut Option<Duration>,
    now: Duration,
    seconds: std::ops::Range<f32>,
    rng: &mut Rng,
) -> bool {
    let first = || now + Duration::from_secs_f32(rng.within(0.0..(seconds.start + seconds.end) / 2.0));
    let is_due = *due.get_or_insert_with(first) <= now;
    if is_due {
        *due = Some(now + Duration::from_secs_f32(rng.within(seconds)));
    }
    is_due
}

fn choose_reward(client: &mut Client, question: &Question) -> Option<()> {
    let (ChooseReward { .. }, responder) = question.read().ok()??;
    let is_hurt = client.get(client.player()?, Player::HEALTH)? < combat::FULL_HEALTH / 2;
    let reward = if is_hurt { Reward::Healing } else { Reward::Coins };
    client.answer(responder, &ChooseRewardResult { reward }).ok()
}

impl BotBehaviour for Bot {
    const SCHEMA: Schema = super::SCHEMA;
    type Shared = SharedBotState;

    fn new(rng: Rng, client: &mut Client) -> Self {
        client.set_interpolation(Interpolation::default());
        Self {
            rng,
            predictor: Predictor::default(),
            target: None,
            heading: Vec3::ZERO,
            plans_at: Duration::ZERO,
            swings_at: Duration::ZERO,
            summons_at: None,
            effect_at: None,
            pending: PendingCalls::default(),
            view_check: ViewCheck::default(),
        }
    }

    fn handle_event(
        &mut self,
        BotContext { client, shared, .. }: BotContext<'_, SharedBotState>,
        event: Event,
    ) {
        match event {
            Event::Appeared { entity, kind } if kind == Charter::KIND && shared.terrain.is_none() => {
                shared.terrain =
                    client.get(entity, Charter::SECTORS_ACROSS).map(Size::across).map(Terrain::new);
            }
            Event::Call(question) => {
                shared.counts.rewards += u64::from(choose_reward(client, &question).is_some())
            }
            event => self.view_check.handle_event(event),
        }
    }

    fn play(
        &mut self,
        BotContext { client, now, shared, .. }: BotContext<'_, SharedBotState>,
    ) -> Option<Vec3> {
        self.view_check.reset();
        self.pending.collect(&mut shared.counts);
        let terrain = shared.terrain.as_ref()?;
        client.begin_frame(now);
        let predicted = self.predictor.predicted().map(|predicted| predicted.position);
        let here = predicted.or_else(|| client.position(client.player()?))?;
        if now >= self.plans_at {
            self.plan(client, terrain, here, now);
        }
        let Vec3 { x, z, .. } =
            self.pursue(client, &mut shared.counts, here, now).clamp(-Vec3::ONE, Vec3::ONE);
        self.summon_and_play_effects(client, &mut shared.counts, here, now);
        let sent = self.predictor.update(client, &C_Walk { x, z }, |player, input, seconds| {
            player.position = terrain.walk(player.position, input, seconds);
        });
        let there = self.predictor.predicted()?.position;
        (sent.ok()? > 0 && there != here).then_some(there)
    }

    fn pause(&mut self) {
        // The old predictor would take the pause for a slow frame, and send its inputs in one burst. They would delay
        // the later inputs in the room's jitter buffer for some seconds.
        self.predictor = Predictor::default();
    }

    fn rest(&mut self, context: BotContext<'_, SharedBotState>) {
        self.pending.collect(&mut context.shared.counts);
        self.view_check.step(context, &mut self.pending);
    }

    fn views(&self, _: &Client, _: usize, _: &MoveTracker) -> Views {
        self.view_check.views()
    }

    fn stats(SharedBotState { counts, statistics, .. }: &SharedBotState) -> Vec<(&'static str, u64)> {
        let total = |of: fn(&StatisticsResult) -> u64| statistics.values().map(of).sum::<u64>();
        vec![
            ("calls_made", counts.made),
            ("calls_answered", counts.answered),
            ("calls_refused", counts.refused),
            ("effects_played", counts.effects),
            ("drones_summoned", counts.drones),
            ("quests_finished", counts.rewards),
            ("hits", total(|room| room.hits)),
            ("ore_mined", total(|room| room.ore_mined)),
            ("monsters_spawned", total(|room| room.monsters_spawned)),
        ]
    }
}
