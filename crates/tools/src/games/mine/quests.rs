//! The quests, which only subscribe to the event bus. They alternate between hits on ore and hits on monsters. When a
//! player finishes a quest, the server calls the client to ask which reward it wants.

use std::cell::RefCell;
use std::rc::Rc;

use roomcast::{Pending, PlayerId, Room, WorldError};

use super::combat::{FULL_HEALTH, HitEvent};
use super::{ChooseReward, ChooseRewardResult, Player, Reward};

const HITS_PER_QUEST: u8 = 5;
const REWARD_COINS: u32 = 10;

/// The number of pending calls for which memory is reserved.
const RESERVED_CALLS: usize = 1024;

type RewardCall = (PlayerId, Pending<ChooseRewardResult>);

#[derive(Debug)]
pub(super) struct Quests(Rc<RefCell<Vec<RewardCall>>>);

impl Quests {
    pub(super) fn subscribe(room: &mut Room) -> Self {
        let calls = Rc::new(RefCell::new(Vec::with_capacity(RESERVED_CALLS)));
        let subscriber_calls = Rc::clone(&calls);
        room.subscribe(move |room, hit: &HitEvent| {
            subscriber_calls.borrow_mut().extend(advance(room, hit)?);
            Ok(())
        });
        Self(calls)
    }

    /// Gives the reward to each player whose call has ended. A player who did not choose gets coins.
    pub(super) fn tick(&mut self, room: &mut Room) {
        self.0.borrow_mut().retain_mut(|(player, call)| {
            let Some(answer) = call.try_take() else { return true };
            give_reward(room, *player, answer.ok());
            false
        });
    }

    /// Gives a leaving player the rewards that it is owed, because its finished quests are saved.
    pub(super) fn leave(&mut self, room: &mut Room, player: PlayerId) {
        for (_, mut call) in self.0.borrow_mut().extract_if(.., |(owed, _)| *owed == player) {
            give_reward(room, player, call.try_take().and_then(Result::ok));
        }
    }
}

fn give_reward(room: &mut Room, player: PlayerId, choice: Option<ChooseRewardResult>) {
    let coins = room.get(player, Player::COINS).unwrap_or(0).saturating_add(REWARD_COINS);
    let given = match choice {
        Some(ChooseRewardResult { reward: Reward::Healing }) => room.set(player, Player::HEALTH, FULL_HEALTH),
        _ => room.set(player, Player::COINS, coins),
    };
    given.expect("a player's calls are removed when it leaves");
}

/// Counts a hit that a player made with the pick, if its target is of the type that the quest needs. Returns the call
/// for the reward if the hit finishes the quest.
fn advance(room: &mut Room, hit: &HitEvent) -> Result<Option<RewardCall>, WorldError> {
    let miner = hit.attacker;
    let (Some(player), Some(quest)) = (hit.player, room.get(miner, Player::QUEST)) else { return Ok(None) };
    if quest.is_multiple_of(2) != hit.detail.is_some() {
        return Ok(None);
    }
    let progress = (room.get(miner, Player::QUEST_PROGRESS).unwrap_or(0) + 1) % HITS_PER_QUEST;
    room.set(miner, Player::QUEST_PROGRESS, progress)?;
    if progress > 0 {
        return Ok(None);
    }
    room.set(miner, Player::QUEST, quest.wrapping_add(1))?;
    Ok(Some((player, room.call(player, &ChooseReward { quest }))))
}
