//! Grows random schemas, and connects a client of every version to a server of every version.

use roomcast::codec::{Encode, Encoded, Writer};
use roomcast::schema::Definition;
use roomcast::table::{AnyValue, ItemCodec};
use roomcast::{
    App, Client, EntityId, Event, Game, Incoming, InvalidValue, Label, ListField, Message, PlayerId, Refusal,
    Rng, Room, Schema, SimClient, Simulator, Team, To, Vec3,
};

use crate::random_schema::{Content, Field, RandomSchema, Type, VERSIONS, Value};
use crate::{SECOND, connect, lossy, parse};

#[derive(Default)]
struct Inbox(Vec<(u16, Vec<u8>)>);

impl Game for Inbox {
    fn message(&mut self, _: &mut Room, _: PlayerId, message: Incoming<'_>) -> Result<(), Refusal> {
        self.0.push((message.id(), message.bytes().into()));
        Ok(())
    }
}

struct Raw<const ID: u16>(Vec<u8>);

impl<const ID: u16> Message for Raw<ID> {
    const ID: u16 = ID;
}

impl<const ID: u16> Encode for Raw<ID> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        Encoded(&self.0).encode(writer)
    }
}

fn send(client: &mut Client, id: u16, bytes: Vec<u8>) {
    let sent = match id {
        1 => client.send(&Raw::<1>(bytes)),
        2 => client.send(&Raw::<2>(bytes)),
        3 => client.send(&Raw::<3>(bytes)),
        4 => client.send(&Raw::<4>(bytes)),
        5 => client.send(&Raw::<5>(bytes)),
        _ => client.send(&Raw::<6>(bytes)),
    };
    sent.unwrap();
}

struct Version {
    number: u32,
    definition: Definition,
    schema: Schema,
}

impl Version {
    fn raw_list(&self, kind: &str, field: &Field) -> ListField<Encoded<Vec<u8>>> {
        let codec = ItemCodec::new(|writer, item| writer.write(item), |reader| reader.read());
        ListField::new(self.schema.collection(kind, &field.name), codec)
    }
}

struct Pair<'a> {
    random: &'a RandomSchema,
    server: &'a Version,
    client: &'a Version,
    rng: &'a mut Rng,
    sim: Simulator,
    peer: SimClient,
    /// The numbers of comparisons in which the reader had to read something, and nothing.
    outcomes: &'a mut [usize; 2],
}

fn any_value(ty: &Type, value: &Value) -> AnyValue {
    match (ty, value) {
        (Type::Long, &Value::Int(number)) => AnyValue::Long(number as u64),
        (_, &Value::Int(number)) => AnyValue::Int(number),
        (_, Value::Text(text)) => AnyValue::Text(Label::new(text).unwrap()),
        (_, Value::Many(_)) => panic!("a {ty:?} is not one value"),
    }
}

impl Pair<'_> {
    fn room(&mut self) -> &mut Room {
        self.sim.game::<Inbox>("lobby").unwrap().1
    }

    fn check_messages(&mut self) {
        let Self { random, server, client, .. } = *self;
        let mut expected = [Vec::new(), Vec::new()];
        for packet in random.packets.iter().cycle().take(18) {
            for (is_upstream, (from, to)) in [(false, (server, client)), (true, (client, server))] {
                let Some(ty) = from.definition.message_type(&packet.name) else { continue };
                let content = Content::Fields(&packet.fields);
                let value = random.values(&packet.fields, from.number, self.rng);
                let sent = random.encode(content, &value, from.number, from.number).unwrap();
                if is_upstream {
                    send(self.sim.client_mut(self.peer), ty.id, sent);
                } else {
                    self.room().send_by_id(To::Everyone, ty, &Encoded(sent)).unwrap();
                }
                let id = to.definition.message_type(&packet.name).map(|ty| ty.id);
                let read = id.zip(random.encode(content, &value, from.number, to.number));
                self.outcomes[usize::from(read.is_none())] += 1;
                expected[usize::from(is_upstream)].extend(read);
            }
        }
        self.sim.run(3 * SECOND);
        let received = self.sim.take_events(self.peer).into_iter().filter_map(|event| match event {
            Event::Message(mail) => Some((mail.id(), mail.body.to_vec())),
            _ => None,
        });
        assert_eq!(received.collect::<Vec<_>>(), expected[0]);
        // What the server cannot read has an id that is not in its schema.
        let known = random.packets.iter().filter(|packet| packet.since <= server.number).count() as u16;
        let inbox = &mut self.sim.game::<Inbox>("lobby").unwrap().0.0;
        inbox.retain(|&(id, _)| id <= known);
        assert_eq!(*inbox, expected[1]);
    }

    fn check_state(&mut self) {
        let Self { random, server, client, .. } = *self;
        let player = self.sim.player(self.peer);
        for kind in random.kinds.iter().filter(|kind| kind.since <= server.number) {
            let room = self.room();
            let entity = match kind.name.as_str() {
                "Player" => room.avatar(player).unwrap(),
                name => {
                    let entity = room.spawn(server.schema.kind(name), Vec3::ONE).unwrap();
                    room.set_owner(entity, Some(player)).unwrap();
                    entity
                }
            };
            room.set_team(entity, Some(Team(1))).unwrap();
            let mut values = Vec::new();
            for _ in 0..4 {
                values = kind.fields.iter().map(|field| self.set(entity, &kind.name, field)).collect();
                self.sim.run(SECOND / 10);
            }
            self.sim.run(3 * SECOND);
            assert_eq!(self.sim.client(self.peer).kind(entity), client.schema.find_kind(&kind.name));
            for (field, value) in kind.fields.iter().zip(&values) {
                if kind.since.max(field.since) <= client.number {
                    self.check_field(entity, &kind.name, field, value);
                }
            }
        }
    }

    /// Gives a field a random value if the server has it. Returns the value, or otherwise the default.
    fn set(&mut self, entity: EntityId, kind: &str, field: &Field) -> Value {
        let Self { random, server, .. } = *self;
        if field.since > server.number {
            return random.default_of(field);
        }
        let value = random.value(&field.ty, server.number, self.rng);
        if let (Type::List(ty), Value::Many(items)) = (&field.ty, &value) {
            let mut list = self.room().list_mut(entity, server.raw_list(kind, field)).unwrap();
            list.clear();
            for item in items {
                list.push(Encoded(
                    random.encode(Content::One(ty), item, server.number, server.number).unwrap(),
                ))
                .unwrap();
            }
        } else {
            self.room()
                .set(entity, server.schema.field(kind, &field.name), any_value(&field.ty, &value))
                .unwrap();
        }
        value
    }

    fn check_field(&mut self, entity: EntityId, kind: &str, field: &Field, value: &Value) {
        let Self { random, server, client, .. } = *self;
        let peer = self.sim.client(self.peer);
        if let (Type::List(ty), Value::Many(items)) = (&field.ty, value) {
            let list = peer.list(entity, client.raw_list(kind, field)).unwrap();
            let read: Vec<_> = (0..list.len()).map(|index| list.get(index).map(|item| item.0)).collect();
            let encode = |item| random.encode(Content::One(ty), item, server.number, client.number);
            return assert_eq!(read, items.iter().map(encode).collect::<Vec<_>>());
        }
        let mut read = peer.get::<AnyValue>(entity, client.schema.field(kind, &field.name));
        let mut expected = Some(any_value(&field.ty, value));
        if let (&Type::Enum(index), &Value::Int(number)) = (&field.ty, value) {
            expected = random.known_number(index, number, client.number).map(AnyValue::Int);
            // An untyped reader sees the number of an unknown value, if it lies in a gap of its own enum.
            read.take_if(|read| expected.is_none() && *read == AnyValue::Int(number));
        }
        self.outcomes[usize::from(expected.is_none())] += 1;
        assert_eq!(read, expected, "{kind}.{}", field.name);
    }
}

#[test]
fn every_pair_of_versions_reads_the_right_values() {
    let mut outcomes = [0; 2];
    for seed in 0..25 {
        let rng = &mut Rng::new(seed);
        let random = &RandomSchema::new(rng);
        let version = |number| {
            let definition = parse(&random.xml(number));
            Version { number, schema: definition.schema(), definition }
        };
        let versions: Vec<_> = (1..=VERSIONS).map(version).collect();
        for (server, client) in
            versions.iter().flat_map(|server| versions.iter().map(move |client| (server, client)))
        {
            println!("seed {seed}, server {}, client {}", server.number, client.number);
            assert_eq!(
                server.definition.breaking_changes(&client.definition).is_empty(),
                client.number <= server.number
            );
            let mut sim = Simulator::new(App::new(server.schema, |_| Inbox::default()), seed);
            sim.set_conditions(lossy());
            let peer = connect(&mut sim, 1, client.schema);
            let mut pair = Pair { random, server, client, rng, sim, peer, outcomes: &mut outcomes };
            pair.check_messages();
            pair.check_state();
        }
    }
    assert!(outcomes[0] > 5000 && outcomes[1] > 500, "{outcomes:?}");
}
