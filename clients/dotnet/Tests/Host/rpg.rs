//! The rules of a room whose server has the second of the three schemas in `tests/growth/schemas`.

use std::time::Duration;

use roomcast::{
    CallError, EffectPool, EntityId, Game, Incoming, Joiner, Pending, PlayerId, Refusal, Request, Room, Team,
    To, Vec3,
};

use crate::rpg2::{
    Buy, BuyResult, C_Say, C_Walk, Chest, Gem, Pick, PickResult, Ping, Player, S_Said, S_Weather, Stack,
    Stamina, Wolf,
};

pub const GEMS: [Gem; 4] = [Gem::Ruby, Gem::Opal, Gem::Jade, Gem::Onyx];

pub struct Rpg {
    pub wolf: EntityId,
    /// While this is true, every tick changes fields and collections at random.
    pub is_churning: bool,
    pings: Vec<Pending<()>>,
    picks: Vec<Pending<PickResult>>,
    /// The outcomes of the calls to clients.
    pub answers: Vec<String>,
}

impl Rpg {
    pub fn open(room: &mut Room) -> Self {
        room.set_grace_period(Duration::from_secs(60));
        room.add_effect_pool(EffectPool::new("spark", 1)).unwrap();
        room.spawn(Chest::KIND, Vec3::Y).unwrap();
        let wolf = room.spawn(Wolf::KIND, Vec3::Z).unwrap();
        Self { wolf, is_churning: false, pings: Vec::new(), picks: Vec::new(), answers: Vec::new() }
    }

    pub fn ask(&mut self, room: &mut Room, player: PlayerId) {
        self.pings.push(room.call(player, &Ping {}));
        self.picks.push(room.call(player, &Pick {}));
    }

    fn churn_wolf(&self, room: &mut Room) {
        let number = room.rng().below(200) as u8;
        let gem = GEMS[room.rng().below(GEMS.len())];
        room.set(self.wolf, Wolf::RAGE, number).unwrap();
        room.set_position(self.wolf, Vec3::X * f32::from(number % 20)).unwrap();
        let mut loot = room.map_mut(self.wolf, Wolf::LOOT).unwrap();
        match number % 4 {
            0 => drop(loot.remove(&gem)),
            _ => loot.insert(gem, number).unwrap(),
        }
    }
}

/// Some of these edits fail, because the list is full or too short.
fn churn_player(room: &mut Room, player: PlayerId) {
    let count = room.rng().below(1000) as u16;
    let gem = GEMS[room.rng().below(GEMS.len())];
    room.set(player, Player::HP, count).unwrap();
    room.set(player, Player::LEVEL, 1 + (count % 99) as u8).unwrap();
    room.set(player, Player::MANA, count.into()).unwrap();
    room.set(player, Player::CHARM, gem).unwrap();
    let slots = room.list(player, Player::BAG).unwrap().len();
    let index = room.rng().below(slots + 1);
    let stack = Stack { bound: count.is_multiple_of(3), gem, count };
    let mut bag = room.list_mut(player, Player::BAG).unwrap();
    let _ = match count % 100 {
        0 => {
            bag.clear();
            Ok(())
        }
        1..45 => bag.insert(index, stack),
        45..75 => bag.set(index, stack),
        _ => bag.remove(index),
    };
    let mut titles = room.list_mut(player, Player::TITLES).unwrap();
    let _ = if count.is_multiple_of(3) { titles.remove(0) } else { titles.push(format!("칭호{count}")) };
}

fn outcome<T: std::fmt::Debug>(result: Result<T, CallError>) -> String {
    result.map_or_else(|error| format!("{error:?}"), |value| format!("{value:?}"))
}

impl Game for Rpg {
    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        room.set_team(joiner.player, Some(Team(1))).unwrap();
        Ok(())
    }

    fn tick(&mut self, room: &mut Room) {
        let answers = &mut self.answers;
        self.pings.retain_mut(|call| call.try_take().map(|result| answers.push(outcome(result))).is_none());
        self.picks.retain_mut(|call| call.try_take().map(|result| answers.push(outcome(result))).is_none());
        if self.is_churning {
            self.churn_wolf(room);
            for index in 0..room.players().len() {
                churn_player(room, room.players()[index]);
            }
        }
    }

    fn message(&mut self, room: &mut Room, by: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let C_Say { volume, text } = message.read()?.ok_or(Refusal::Unknown)?;
        if text.is_empty() {
            return Err(Refusal::NotAllowed);
        }
        room.send(To::Everyone, &S_Weather { rain: true })?;
        Ok(room.send(To::Everyone, &S_Said { volume, by, text })?)
    }

    fn call(&mut self, room: &mut Room, from: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        let (Buy { gem, count }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        room.list_mut(from, Player::BAG)?.push(Stack { bound: false, gem, count: count.into() })?;
        let price = (100 * i32::from(count) + gem as i32).cast_unsigned();
        Ok(room.answer(responder, &BuyResult { sale: true, price })?)
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        let C_Walk { sprint, x } = input.read()?.ok_or(Refusal::Unknown)?;
        let step = Vec3::X * f32::from(x) * if sprint { 2.0 } else { 1.0 };
        room.set_position(player, room.position(player).unwrap() + step * 0.01)?;
        Ok(room.set_predicted(player, &Stamina { resting: true, left: 200 })?)
    }
}
