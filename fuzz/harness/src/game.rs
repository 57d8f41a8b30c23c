//! The game that the targets run. It uses as many features of a room as it can, with the schema that has every type.
//! It passes its players' data to the room's API without validation.

use std::sync::LazyLock;
use std::time::Duration;

use glam::{Quat, Vec3};
use roomcast::codec::{decode, encode};
use roomcast::table::{RelayDef, RelayTo};
use roomcast::{
    App, Channel, ClientId, EffectPool, EntityId, FarDetail, FieldUpdate, Game, GroupDestination, Hitbox,
    Incoming, Joiner, Label, Message, Movement, Pending, PlayerId, Recipient, Refusal, Request, Responder,
    Rewind, Room, RoomName, Schema, Sector, SectorChange, Sectors, Team, To, WorldError,
};
use roomcast_wire::limits::MAX_PARENT_DEPTH;

use crate::everything::{
    Board, C_Ranged, Card, Confirm, ConfirmResult, Deal, DealResult, Exact, Fold, Gaps, Hollow, Monster,
    Player, S_Nested, Suit, Tagged,
};
use crate::reached;
use crate::schemas::{CURRENT, Cargo, PLAYER_PARENT, bets, deck};
use crate::test_server::GOOD_CLIENT_ID;

pub(crate) const EFFECT: &str = "spark";
pub(crate) const OTHER_ROOM: &str = "annex";
/// The start of a spectator's user data.
pub(crate) const SPECTATOR: &[u8] = b"?";

/// A flood of commands could otherwise spawn enough entities to exceed a target's heap limit. These fill several chunks.
const MAX_SPAWNED: usize = 256;

/// A value that is sent both as a message and as an input.
#[rustfmt::skip]
pub(crate) const RANGED: C_Ranged = C_Ranged {
    small: -5, fixed: 7, whole: -9, large: 99, share: 0.4, place: Vec3::ONE, facing: Quat::IDENTITY, gaps: Gaps::High,
};

pub(crate) const RELAYS: [RelayDef; 3] = [
    RelayDef::new(10, Channel::Ordered, RelayTo::Player, &|bytes| decode::<PlayerId>(bytes).is_ok()),
    RelayDef::new(11, Channel::Newest, RelayTo::Others, &|bytes| decode::<Tagged<'_>>(bytes).is_ok()),
    RelayDef::new(12, Channel::Unreliable, RelayTo::Room, &|bytes| decode::<Hollow<'_>>(bytes).is_ok()),
];

pub(crate) fn app() -> App {
    static APP: LazyLock<App> = LazyLock::new(|| app_with(*CURRENT));
    APP.clone()
}

pub(crate) fn app_with(schema: Schema) -> App {
    App::new(schema.relays(&RELAYS), Sandbox::open)
}

#[derive(Default)]
struct Sandbox {
    confirm_calls: Vec<Pending<ConfirmResult>>,
    /// The calls that are answered in the next tick, when the caller may have left.
    folds: Vec<Responder<()>>,
    /// The entities that clients have spawned, each with the player who did.
    client_spawns: Vec<(PlayerId, EntityId)>,
}

impl Sandbox {
    fn open(room: &mut Room) -> Self {
        room.set_sectors(Sectors::new(25.0).load_radius(1).active_radius(0).sight_radius(1)).unwrap();
        room.set_far_detail(Monster::KIND, FarDetail::new(2, 1.0)).unwrap();
        room.add_effect_pool(EffectPool::new(EFFECT, 2).ceiling(4).lifetime(Duration::from_millis(200)))
            .unwrap();
        room.set_grace_period(Duration::from_millis(300));
        room.set_rewind(Rewind::up_to(Duration::from_millis(200)));
        room.rewind_field(Monster::FACING).unwrap();
        room.set_max_spectators(2);
        if room.name() == OTHER_ROOM {
            room.set_movement(Movement::Inputs);
        }
        room.spawn(Board::KIND, Vec3::ZERO).unwrap();
        Self::default()
    }

    /// Runs the command that the field `a` selects. The other fields are its unchecked arguments.
    fn run_command(
        &mut self,
        room: &mut Room,
        from: PlayerId,
        command: &Exact<'_>,
    ) -> Result<(), WorldError> {
        let &Exact { flag, entity, vector, .. } = command;
        // A fuzzer rarely guesses an entity id, so an id that is not a monster's selects the last monster.
        let monster = Some(entity).filter(|&entity| room.kind(entity) == Some(Monster::KIND));
        let monster = monster.or(room.entities(Monster::KIND).last()).unwrap_or(entity);
        match command.a % 28 {
            0 | 20
                if room.entities(Monster::KIND).chain(room.entities(Cargo::KIND)).count() >= MAX_SPAWNED => {}
            0 => drop(room.spawn(Monster::KIND, vector)?),
            1 => room.despawn(entity)?,
            2 => room.set_position(monster, vector)?,
            3 => room.set_owner(monster, flag.then_some(command.player))?,
            4 => room.set_team(from, flag.then_some(Team(command.c)))?,
            5 => room.set_team(monster, flag.then_some(Team(command.c)))?,
            6 => room.set_hidden(monster, flag)?,
            7 => {
                room.set(monster, Monster::DEBT, command.f)?;
                room.set(monster, Monster::SEED, command.g)?;
                room.set(monster, Monster::HP, command.c)?;
                room.set(monster, Monster::HEAT, command.single)?;
                room.set(monster, Monster::FACING, command.rotation)?;
                room.set(monster, Monster::TITLE, Label::new(command.text)?)?;
            }
            8 => self.confirm_calls.push(room.call(from, &Confirm {})),
            9 => room.transfer(from, RoomName::new(command.text).unwrap_or(other_room()), command.blob)?,
            10 => room.kick(from, command.text),
            11 => drop(room.after(Duration::from_millis(command.g), command.g)),
            12 => room.set_hidden(from, flag)?,
            13 if room.name() == OTHER_ROOM => room.close(),
            14 => {
                let past = room.as_seen_by(from);
                past.raycast(Monster::KIND, Hitbox::capsule(0.5, 2.0), Vec3::ZERO, vector, command.single);
                let plank = Hitbox::cuboid(vector).at(vector, command.rotation).turned_by(Monster::FACING);
                past.raycast(Monster::KIND, plank, Vec3::ZERO, vector, command.single);
                past.overlap(Monster::KIND, plank, vector, command.single).count();
                assert!(past.get(monster, Monster::FACING).is_none_or(Quat::is_normalized));
                assert_eq!(
                    past.get(monster, Monster::TUMBLE).is_some(),
                    room.kind(monster) == Some(Monster::KIND)
                );
                assert!(past.position(monster).is_none_or(Vec3::is_finite) && past.age().as_millis() <= 201);
            }
            // The monsters all take a step, which lets the server send deltas.
            15 => room.for_each(Monster::KIND, |room, monster| {
                let _ =
                    room.set_position(monster, room.position(monster).unwrap_or_default() + vector / 16.0);
            }),
            16 => {
                for viewer in [room.players().first().copied().unwrap_or(from), command.player] {
                    room.set_hidden_from(monster, viewer, flag)?;
                    room.set_hidden_from(from, viewer, flag)?;
                    reached("hidden");
                }
            }
            17 => match room.players().iter().find(|&&player| room.is_bot(player)) {
                Some(&bot) if !flag => room.kick(bot, command.text),
                _ if room.players().len() < 8 => {
                    let bot = room.add_bot().expect("the room is small");
                    reached("bot");
                    room.set_position(bot, vector)?;
                }
                _ => {}
            },
            18 => {
                room.set_viewpoint(from, vector)?;
                reached("viewpoint");
            }
            19 => room.rewind_field(Monster::TUMBLE)?,
            20 => {
                let cargo = room.spawn(Cargo::KIND, vector / 16.0)?;
                room.set_owner(cargo, Some(from))?;
                room.set(cargo, Cargo::PARENT, Some(monster))?;
            }
            21 => {
                let parent = room.entities(Cargo::KIND).last().unwrap_or(entity);
                room.set(from, PLAYER_PARENT, flag.then_some(parent))?;
                reached("mounted");
            }
            22 => {
                room.list_mut(monster, deck())?.push(Card { suit: Suit::Spades, rank: command.c as u8 })?;
                room.map_mut(monster, bets())?.insert(Suit::Hearts, command.e as u8)?;
                reached("edited");
            }
            23 => {
                let mut deck = room.list_mut(monster, deck())?;
                deck.set(0, Card { suit: Suit::Clubs, rank: 1 })?;
                deck.insert(command.e as usize, Card { suit: Suit::Hearts, rank: 2 })
                    .or_else(|_| deck.remove(0))?;
            }
            24 => {
                room.list_mut(monster, deck())?.clear();
                room.map_mut(monster, bets())?.remove(&Suit::Hearts);
            }
            25 => {
                let client = room.client_id(from).filter(|_| flag).unwrap_or(ClientId(command.g));
                let _ = room.post(Recipient::Client(client), command);
            }
            26 => {
                let _ =
                    if flag { room.join_topic(command.text).is_ok() } else { room.leave_topic(command.text) };
                let _ = room.post(Recipient::Topic(command.text), command);
            }
            27 => {
                let to = GroupDestination::new(RoomName::new(command.text).unwrap_or(other_room()));
                let mut members = if flag { room.players().into() } else { vec![from, command.player] };
                // The targets check that the well-behaved client stays in its room.
                members.retain(|&member| room.client_id(member) != Some(GOOD_CLIENT_ID));
                let _ =
                    room.transfer_group(&members, to.user_data(command.blob), |_: &mut Self, _, outcome| {
                        reached(if outcome.is_ok() { "group left" } else { "group stayed" });
                    });
            }
            _ => {}
        }
        Ok(())
    }
}

/// Checks that every parent exists, and that no entity has too many ancestors or is its own.
fn check_hierarchy(room: &Room) {
    let parent_of = |&id: &EntityId| room.get(id, Cargo::PARENT).or(room.get(id, PLAYER_PARENT))?;
    for child in room.entities(Cargo::KIND).chain(room.entities(Player::KIND)) {
        for (depth, id) in std::iter::successors(Some(child), parent_of).enumerate() {
            assert!(depth <= MAX_PARENT_DEPTH && room.position(id).is_some_and(Vec3::is_finite));
        }
    }
}

pub(crate) fn other_room() -> RoomName {
    RoomName::new(OTHER_ROOM).unwrap()
}

/// Sends a received message to everyone, and checks that the writer accepts every value that the reader accepted.
fn echo<M: Message>(room: &mut Room, message: &M) -> Result<(), Refusal> {
    encode(message, &mut Vec::new()).expect("what was read can be written");
    Ok(room.send(To::Everyone, message)?)
}

impl Game for Sandbox {
    fn joins_as_spectator(&mut self, _: &mut Room, _: ClientId, user_data: &[u8]) -> bool {
        user_data.starts_with(SPECTATOR)
    }

    fn join(&mut self, _: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        reached("join");
        match joiner.user_data {
            [b'!', why @ ..] => Err(String::from_utf8_lossy(why).into()),
            _ => Ok(()),
        }
    }

    fn resume(&mut self, _: &mut Room, _: PlayerId) {
        reached("resume");
    }

    fn allow_move(&mut self, _: &mut Room, _: PlayerId, to: Vec3) -> Result<Vec3, Refusal> {
        reached("move");
        Ok(to)
    }

    fn input(&mut self, room: &mut Room, player: PlayerId, input: Incoming<'_>) -> Result<(), Refusal> {
        let input = input.read::<C_Ranged>()?.ok_or(Refusal::Unknown)?;
        reached("input");
        assert!(room.as_seen_by(player).position(player).is_some_and(Vec3::is_finite));
        room.set_predicted(player, &ConfirmResult { value: input.small > 0 }).unwrap();
        room.set_position(player, input.place).or(Err(Refusal::NotAllowed))
    }

    fn allow_effect(&mut self, _: &mut Room, _: PlayerId, _: &str, _: Vec3) -> Result<(), Refusal> {
        reached("effect");
        Ok(())
    }

    fn allow_spawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        reached("spawn");
        assert!(!room.is_spectator(player), "a spectator has spawned an entity");
        assert_eq!((room.kind(entity), room.owner(entity)), (Some(Monster::KIND), Some(player)));
        self.client_spawns.retain(|&(_, spawned)| room.kind(spawned).is_some());
        self.client_spawns.push((player, entity));
        let own = self.client_spawns.iter().filter(|&&(spawner, _)| spawner == player).count();
        assert!(own <= 2 && self.client_spawns.len() <= 3, "a quota was exceeded");
        Ok(())
    }

    fn allow_set(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        update: FieldUpdate,
    ) -> Result<(), Refusal> {
        if room.kind(entity) == Some(Cargo::KIND) {
            reached("cargo");
            assert_eq!(room.owner(entity), Some(player));
            assert!(update.get(Cargo::FACING).is_none_or(Quat::is_normalized));
            return Ok(());
        }
        reached("set");
        assert_eq!((room.kind(entity), room.owner(entity)), (Some(Monster::KIND), Some(player)));
        assert!(update.get(Monster::SEED).is_none() && update.get(Monster::HP).is_none_or(|hp| hp <= 1000));
        assert!(room.get(entity, Monster::GAPS).is_some(), "a client has set a number that the enum lacks");
        if update.get(Monster::ANGRY) == Some(true) {
            room.despawn(entity)?;
        }
        Ok(())
    }

    fn allow_despawn(&mut self, room: &mut Room, player: PlayerId, entity: EntityId) -> Result<(), Refusal> {
        reached("despawn");
        assert_eq!((room.kind(entity), room.owner(entity)), (Some(Monster::KIND), Some(player)));
        Ok(())
    }

    fn allow_owner(
        &mut self,
        room: &mut Room,
        player: PlayerId,
        entity: EntityId,
        owner: Option<PlayerId>,
    ) -> Result<(), Refusal> {
        reached("owner");
        assert!(
            room.kind(entity) == Some(Monster::KIND) && [room.owner(entity), owner].contains(&Some(player))
        );
        Ok(())
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        if let Some(command) = message.read::<Exact<'_>>()? {
            reached("order");
            self.run_command(room, from, &command).or(Err(Refusal::Game(command.c)))
        } else if let Some(ranged) = message.read::<C_Ranged>()? {
            reached("ranged");
            echo(room, &ranged)
        } else if let Some(nested) = message.read::<S_Nested<'_>>()? {
            reached("nested");
            echo(room, &nested)
        } else {
            echo(room, &message.read::<Hollow<'_>>()?.ok_or(Refusal::Unknown)?)
        }
    }

    fn call(&mut self, room: &mut Room, _: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        if let Some((deal, responder)) = request.read::<Deal<'_>>()? {
            reached("call");
            let result = DealResult { hand: vec![], seat: vec![], odds: None, dealer: deal.table.into() };
            return Ok(room.answer(responder, &result)?);
        }
        self.folds.push(request.read::<Fold>()?.ok_or(Refusal::Unknown)?.1);
        Ok(())
    }

    fn tick(&mut self, room: &mut Room) {
        check_hierarchy(room);
        for responder in self.folds.drain(..) {
            room.answer(responder, &()).ok();
        }
        self.confirm_calls.retain_mut(|call| {
            let Some(outcome) = call.try_take() else { return true };
            reached(if outcome.is_ok() { "answer" } else { "no answer" });
            false
        });
    }

    fn timer(&mut self, room: &mut Room, _: u64) {
        room.play_effect(EFFECT, Vec3::ZERO).ok();
    }

    fn sector(&mut self, room: &mut Room, sector: Sector, change: SectorChange) {
        if change == SectorChange::Loaded {
            room.add_spawner(sector, Monster::KIND, 2).unwrap();
        }
    }
}
