//! Answers questions about the descriptions of schemas, so that the C# tests can compare their own answers. Bytes and text
//! are in hexadecimal.
//!
//! - `describe XML` returns a schema's description.
//! - `random SEED` grows a random schema, and returns the description of each version.
//! - `messages FROM TO` returns random messages of that schema, each as `NAME:SENT:READ`. `READ` is `-` if the receiver must
//!   read nothing.
//! - `judge VERSION CLIENT VERSION SERVER` returns the verdict of a Rust client.

#[path = "../../../../tests/growth/random_schema.rs"]
#[allow(dead_code, reason = "the Rust tests use the rest")]
mod random_schema;

use random_schema::{Content, RandomSchema, VERSIONS};
use roomcast::Rng;
use roomcast::schema::Definition;
use roomcast_wire::description::{Description, check_peers};
use roomcast_wire::limits::MAX_DETAIL_BYTES;

use crate::Fallible;

pub fn run() -> Fallible<()> {
    let mut rng = Rng::new(0);
    let mut random = RandomSchema::new(&mut rng);
    for line in std::io::stdin().lines() {
        let answer = match line?.split(' ').collect::<Vec<_>>()[..] {
            ["describe", xml] => describe(&hex::decode(xml)?)?,
            ["random", seed] => {
                rng = Rng::new(seed.parse()?);
                random = RandomSchema::new(&mut rng);
                let versions = (1..=VERSIONS).map(|version| describe(random.xml(version).as_bytes()));
                versions.collect::<Fallible<Vec<_>>>()?.join(" ")
            }
            ["messages", from, to] => messages(&random, from.parse()?, to.parse()?, &mut rng),
            ["judge", own_version, own, version, theirs] => {
                let client = (own_version.parse()?, &hex::decode(own)?[..]);
                let verdict = judge(client, (version.parse()?, &hex::decode(theirs)?));
                hex::encode(&verdict[..verdict.floor_char_boundary(MAX_DETAIL_BYTES)])
            }
            ref words => return Err(format!("unknown command: {words:?}").into()),
        };
        println!("{answer}");
    }
    Ok(())
}

fn describe(xml: &[u8]) -> Fallible<String> {
    Ok(hex::encode(Definition::parse("game.xml", xml)?.schema().description))
}

fn messages(random: &RandomSchema, from: u32, to: u32, rng: &mut Rng) -> String {
    let mut cases = Vec::new();
    for packet in random.packets.iter().cycle().take(18).filter(|packet| packet.since <= from) {
        let value = random.values(&packet.fields, from, rng);
        let encode = |to| random.encode(Content::Fields(&packet.fields), &value, from, to).map(hex::encode);
        let read = (packet.since <= to).then(|| encode(to)).flatten().unwrap_or("-".into());
        cases.push(format!("{}:{}:{read}", packet.name, encode(from).unwrap()));
    }
    cases.join(" ")
}

fn judge(client: (u32, &[u8]), server: (u32, &[u8])) -> String {
    match (Description::read(client.1), Description::read(server.1)) {
        (Ok(own), Ok(theirs)) => {
            check_peers(("client", client.0, &own), ("server", server.0, &theirs)).err().unwrap_or_default()
        }
        _ => "the client cannot read the description of the schema".into(),
    }
}
