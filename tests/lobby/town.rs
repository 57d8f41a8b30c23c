//! A game with a town and dungeons, which logs what other rooms tell it.

use std::cell::RefCell;
use std::time::Duration;

use roomcast::{
    App, ClientId, Game, Incoming, Joiner, PlayerId, Recipient, Refusal, Request, Room, RoomOptions,
    SavedState, SimClient, Simulator,
};

use crate::protocol::{Chat, Count, CountResult, Dungeon, Map, Notes, SCHEMA};

pub const SECOND: Duration = Duration::from_secs(1);
pub const TICK: Duration = Duration::from_millis(34);

thread_local!(static LOG: RefCell<Vec<String>> = RefCell::default());

pub fn log(line: String) {
    LOG.with_borrow_mut(|log| log.push(line));
}

pub fn take_log() -> Vec<String> {
    LOG.take()
}

pub struct Town;

pub fn app() -> App {
    let app = App::new(SCHEMA, |room| {
        if let Some(Dungeon { size, .. }) = room.options().and_then(RoomOptions::read) {
            room.set_max_players(size.into());
            room.set_max_spectators(4);
        }
        room.join_topic("global").unwrap();
        Town
    });
    app.allow_create(|_, options| match options.read() {
        Some(Dungeon { map: Map::Forest, size: 8 }) => Err("the forest is too small for eight".into()),
        Some(Dungeon { size: 7, .. }) => panic!("seven"),
        _ => Ok(()),
    })
}

impl Game for Town {
    fn allow_group(&mut self, _: &mut Room, clients: &[ClientId], user_data: &[u8]) -> Result<(), String> {
        if user_data == b"rowdy" { Err(format!("not the {} of you", clients.len())) } else { Ok(()) }
    }

    fn join(&mut self, room: &mut Room, joiner: &Joiner<'_>) -> Result<(), String> {
        if !joiner.user_data.is_empty() {
            log(format!(
                "{} joins {} with {:?}",
                joiner.client_id,
                room.name(),
                str::from_utf8(joiner.user_data).unwrap()
            ));
        }
        Ok(())
    }

    fn message(&mut self, room: &mut Room, from: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        let chat: Chat<'_> = message.read()?.ok_or(Refusal::Unknown)?;
        if chat.text == "dungeon" {
            let to = roomcast::GroupDestination::new("d".parse().unwrap()).user_data(b"key");
            return Ok(
                room.transfer_group(&[from], to, |_: &mut Self, _, result| log(format!("{result:?}")))?
            );
        }
        let whisper = chat.text.split_once(':').and_then(|(to, _)| to.parse().ok());
        Ok(room
            .post(whisper.map_or(Recipient::Topic("global"), |id| Recipient::Client(ClientId(id))), &chat)?)
    }

    fn topic_message(&mut self, room: &mut Room, topic: &str, message: Incoming<'_>) {
        let chat: Chat<'_> = message.read().unwrap().unwrap();
        log(format!("{} hears {:?} on {topic}", room.name(), chat.text));
        if chat.text == "echo" {
            let _ = room.post(Recipient::Topic(topic), &chat);
        }
    }

    fn allow_direct_message(&mut self, _: &mut Room, _: PlayerId, message: Incoming<'_>) -> bool {
        !message.read::<Chat<'_>>().unwrap().unwrap().text.contains("spam")
    }

    fn backend_call(&mut self, room: &mut Room, request: Request<'_>) -> Result<(), Refusal> {
        let (Count { later }, responder) = request.read()?.ok_or(Refusal::Unknown)?;
        if room.is_locked() {
            return Err(Refusal::Game(7));
        }
        let result = CountResult { players: room.players().len() as u32 };
        log(format!("the backend counts {}", result.players));
        if later {
            Ok(room.when_saved(move |_: &mut Self, room, _| room.answer(responder, &result).unwrap())?)
        } else {
            Ok(room.answer(responder, &result)?)
        }
    }

    fn save(&self, state: &mut SavedState<'_>) {
        state.write(&Notes { visits: 1 });
    }
}

pub fn dungeon(map: Map, size: u8) -> RoomOptions {
    RoomOptions::new(&SCHEMA, &Dungeon { map, size }).unwrap()
}

pub fn room<'a>(sim: &'a mut Simulator, name: &str) -> &'a mut Room {
    sim.game::<Town>(name).unwrap().1
}

pub fn settle(sim: &mut Simulator, client: SimClient) -> SimClient {
    assert!(
        sim.run_until(|sim| sim.client(client).player().is_some() || sim.client(client).ending().is_some())
    );
    client
}

pub fn enter(sim: &mut Simulator, name: &str, id: u64) -> SimClient {
    let client = sim.connect(name, ClientId(id), &[]);
    settle(sim, client)
}

pub fn create(sim: &mut Simulator, name: &str, id: u64, options: &RoomOptions) -> SimClient {
    let client = sim.create_room(name, ClientId(id), options).unwrap();
    settle(sim, client)
}
