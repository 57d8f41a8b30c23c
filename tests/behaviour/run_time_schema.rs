//! A server that loads its schema at run time, with clients that use the generated code.

#![cfg(feature = "schema")]

use roomcast::codec::Encoded;
use roomcast::schema::Definition;
use roomcast::table::AnyValue;
use roomcast::{App, Event, Game, PlayerId, Refusal, Request, Room, Simulator, To};

use crate::sandbox::{self, Chat, Player};
use crate::support::{gather, pick, settle};

/// Answers every call with its own arguments.
struct Echo;

impl Game for Echo {
    fn call(&mut self, room: &mut Room, _: PlayerId, request: Request<'_>) -> Result<(), Refusal> {
        Ok(room.answer(request.responder(), &Encoded(request.bytes()))?)
    }
}

#[test]
fn a_room_sends_and_sets_fields_by_id() {
    let definition = Definition::load("schemas/sandbox.xml").unwrap();
    let schema = definition.schema();
    let sim = &mut Simulator::new(App::new(schema, |_| Echo), 1);
    let token = sim.token(&sim.request(roomcast::ClientId(1)));
    let ada = sim.connect_with(sandbox::SCHEMA, token);
    settle(sim);
    let player = sim.player(ada);
    let name = sim.client(ada).room().unwrap().to_owned();
    let (_, room) = sim.game::<Echo>(&name).unwrap();

    room.set(player, schema.find_field("Player", "wins").unwrap(), AnyValue::Int(3)).unwrap();
    assert_eq!(room.get(player, schema.find_field::<u16>("Player", "wins").unwrap()), Some(3));
    assert!(schema.find_field::<f32>("Player", "wins").is_none() && schema.find_kind("player").is_none());
    room.send_by_id(To::Everyone, definition.message_type("Chat").unwrap(), &Encoded(b"\x02hi")).unwrap();
    settle(sim);
    assert_eq!(sim.client(ada).get(player, Player::WINS), Some(3));
    let is_hi = |event| match event {
        Event::Message(mail) => Some(mail.read() == Ok(Some(Chat { text: "hi" }))),
        _ => None,
    };
    assert_eq!(pick(sim, ada, is_hi), [true]);
}

#[test]
fn a_room_calls_and_answers_by_id() {
    let xml = r#"<call name="Twice" to="either" timeout-ms="700"><byte/><result><byte/></result></call>"#;
    let definition = Definition::parse("echo.xml", xml.as_bytes()).unwrap();
    let twice = definition.call_type("Twice").unwrap();
    assert_eq!((twice.timeout.as_millis(), definition.message_type("Twice")), (700, None));
    let sim = &mut Simulator::new(App::new(definition.schema(), |_| Echo), 1);
    let [ada] = gather(sim);
    let player = sim.player(ada);
    let mut from_client = sim.client_mut(ada).call(&Twice(5));
    let mut from_room = sim.game::<Echo>("lobby").unwrap().1.call_by_id::<u8>(player, twice, &4u8);
    sim.run(twice.timeout / 2);
    let Some(Event::Call(call)) = sim.take_events(ada).pop() else { panic!("no call arrived") };
    let (Twice(number), responder) = call.read().unwrap().unwrap();
    sim.client_mut(ada).answer(responder, &(2 * number)).unwrap();
    settle(sim);
    assert_eq!((from_client.try_take(), from_room.try_take()), (Some(Ok(5)), Some(Ok(8))));
}

struct Twice(u8);

impl roomcast::Call for Twice {
    const ID: u16 = 1;
    type Output = u8;
}

impl roomcast::codec::Encode for Twice {
    fn encode(&self, writer: &mut roomcast::codec::Writer<'_>) -> Result<(), roomcast::InvalidValue> {
        writer.write(&self.0)
    }
}

impl roomcast::codec::Decode<'_> for Twice {
    fn decode(reader: &mut roomcast::codec::Reader<'_>) -> Result<Self, roomcast::Malformed> {
        reader.read().map(Self)
    }
}
