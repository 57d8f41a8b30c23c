//! The simulator, for the unit tests of a C# game. The clients run in C#, and use its links and its clock.

use std::convert::Infallible;
use std::error::Error;

use roomcast::host::{Access, JoinError, ReservationRequest};
use roomcast::{
    App as NativeApp, ClientId, Conditions, Config, Room, RoomName, Schema as NativeSchema, SimClient,
    Simulator as NativeSimulator,
};

use crate::callbacks::{Hook, HookKind};
use crate::game::ManagedGame;
use crate::mirrored::{Refusal, TimeSpan};
use crate::options::EncodedOptions;
use crate::reply;
use crate::scope::write_some;
use crate::types::Bytes;

/// Returns null after an error, and the reply then holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_new(app: Box<NativeApp>, seed: u64, tick_rate: u16) -> *mut NativeSimulator {
    // A test shows the game's mistakes. If the process already has a logger, that one stays.
    drop(tracing_subscriber::fmt().with_target(false).without_time().with_writer(std::io::stderr).try_init());
    let config = Config::default().tick_rate(tick_rate);
    let simulator =
        reply::or_panic(|| config.check().map(|()| NativeSimulator::with_config(*app, config.clone(), seed)));
    simulator.map_or(std::ptr::null_mut(), |simulator| Box::into_raw(Box::new(simulator)))
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_free(simulator: Box<NativeSimulator>) {
    drop(simulator);
}

/// Adds the link of the next client. Clients are numbered from 0. The reply holds the client's connect token, or the
/// cause of an error.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_connect(
    simulator: &mut NativeSimulator,
    room: Bytes,
    client_id: u64,
    user_data: Bytes,
) -> bool {
    let token = reply::or_panic(|| {
        RoomName::new(&room.text()).map(|room| {
            let token = simulator
                .token(&simulator.request(ClientId(client_id)).room(room).user_data(user_data.get()));
            simulator.connect_external();
            token.to_bytes()
        })
    });
    token.map(|token| reply::rc_set_reply(Bytes::new(&token))).is_some()
}

/// Reserves a place in a new private room. If the store is still being asked, it sets `is_loading`, and must be repeated.
/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_create_room(
    simulator: &mut NativeSimulator,
    schema: &NativeSchema,
    room: Bytes,
    client_id: u64,
    options: &EncodedOptions,
    is_loading: &mut bool,
) -> bool {
    let reserve = || -> Result<bool, Box<dyn Error>> {
        let request = ReservationRequest {
            client_id: ClientId(client_id),
            room: RoomName::new(&room.text())?,
            access: Access::CreatePrivate,
            is_schema_known: true,
            address: None,
            deadline: simulator.now() + simulator.core().config().max_token_lifetime,
        };
        match simulator.core_mut().reserve_with_options(request, options.decode(schema)?.as_ref()) {
            Ok(_) => Ok(false),
            Err(JoinError::Loading) => Ok(true),
            Err(error) => Err(error.into()),
        }
    };
    write_some(is_loading, reply::or_panic(reserve))
}

/// Starts a backend's call, and returns its number. It returns `false` if the room is not open.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_call_room(
    simulator: &mut NativeSimulator,
    room: Bytes,
    id: u16,
    arguments: Bytes,
    number: &mut u32,
) -> bool {
    let call =
        || RoomName::new(&room.text()).map(|room| simulator.core_mut().call_room(room, id, arguments.get()));
    write_some(number, reply::or_panic(call).flatten())
}

/// Returns whether a backend's call has ended. If it was not refused, the reply holds its result.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_take_answer(
    simulator: &mut NativeSimulator,
    number: u32,
    refusal: &mut Refusal,
) -> bool {
    let answer =
        simulator.core_mut().take_backend_answers().into_iter().find(|answer| answer.number == number);
    let Some(answer) = answer else { return false };
    match answer.result {
        Ok(result) => reply::rc_set_reply(Bytes::new(&result)),
        Err(refused) => *refusal = refused.into(),
    }
    true
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_set_link(
    simulator: &mut NativeSimulator,
    client: u32,
    latency: TimeSpan,
    jitter: TimeSpan,
    loss: f32,
    duplication: f32,
) {
    let conditions = Conditions::default().latency(latency.into()).jitter(jitter.into());
    simulator.set_link(SimClient(client as usize), conditions.loss(loss).duplication(duplication));
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_send(simulator: &mut NativeSimulator, client: u32, datagram: Bytes) {
    simulator.send_external(SimClient(client as usize), datagram.get());
}

/// If a datagram has arrived for the client, the reply holds it.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_receive(simulator: &mut NativeSimulator, client: u32) -> bool {
    let datagram = simulator.receive_external(SimClient(client as usize));
    datagram.map(|datagram| reply::rc_set_reply(Bytes::new(&datagram))).is_some()
}

/// Runs for one millisecond. After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_step(simulator: &mut NativeSimulator) -> bool {
    reply::or_panic(|| {
        simulator.step();
        Ok::<_, Infallible>(())
    })
    .is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_drain(simulator: &mut NativeSimulator) {
    simulator.drain();
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_set_store_latency(simulator: &mut NativeSimulator, latency: TimeSpan) {
    simulator.set_store_latency(latency.into());
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_set_store_down(simulator: &mut NativeSimulator, is_down: bool) {
    simulator.set_store_down(is_down);
}

#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_crash(simulator: &mut NativeSimulator) {
    simulator.crash();
}

/// After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_hand_over(simulator: &mut NativeSimulator, room: Bytes) -> bool {
    let hand_over = || {
        let name = room.text();
        find_game(simulator, &name)?;
        simulator.hand_over(&name);
        Ok::<_, String>(())
    };
    reply::or_panic(hand_over).is_some()
}

/// Runs the hook `Visit` in a room. After an error, the reply holds the cause.
#[unsafe(no_mangle)]
pub extern "C" fn rc_simulator_visit(simulator: &mut NativeSimulator, room: Bytes) -> bool {
    let visit = || {
        let (game, room) = find_game(simulator, &room.text())?;
        Ok::<_, String>(game.run(room, Hook { kind: HookKind::Visit, ..Hook::default() }))
    };
    reply::or_panic(visit).is_some()
}

fn find_game<'a>(
    simulator: &'a mut NativeSimulator,
    name: &str,
) -> Result<(&'a mut ManagedGame, &'a mut Room), String> {
    simulator.game(name).ok_or_else(|| format!("the room {name:?} is not open"))
}
