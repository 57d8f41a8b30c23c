//! Generates the base class of a game whose server is in C#, for the package `Roomcast.Server`.
//!
//! The class has a virtual method for each packet and call that a client can send. Each method has a parameter of its
//! own generated type, so methods with the same name are overloads, and no name in a schema can cause a collision.

use crate::Definition;
use crate::code::Code;
use crate::csharp::{HEADER_PREFIX, escape_namespace, literal};
use crate::model::{Direction, Model, Relay, Role};
use crate::names::TypeNames;

/// The schema's bytes on one line of the generated code.
const BYTES_PER_LINE: usize = 48;

pub(crate) fn generate(definition: &Definition, namespace: &str) -> String {
    let Definition { model, source, bytes, .. } = definition;
    let mut names = TypeNames::new(model);
    let class = names.scope.reserve("GameBase");
    let mut handlers = Vec::new();
    let mut message_cases = String::new();
    let mut call_cases = String::new();
    for (record, name) in model.records.iter().zip(&names.records) {
        let stem = name.strip_prefix("C_").filter(|stem| !stem.is_empty()).unwrap_or(name);
        match record.role {
            Role::Message { to: Direction::Client, .. } | Role::Call { to: Direction::Client, .. } => {}
            Role::Message { id, relay, .. } => {
                let (prefix, summary, default) = match relay {
                    Relay::To(_) => ("Allow", "Called before the room relays a player's message", "None"),
                    _ => ("On", "Handles a player's message", "Unknown"),
                };
                handlers.push(format!(
                    "/// <summary>{summary}. The sender receives a refusal that this returns.</summary>
                    protected virtual Rc::Refusal {prefix}{stem}(Rc::PlayerId from, {name} message) => Rc::Refusal.{default};"
                ));
                message_cases += &format!(
                    "{id} => request.TryRead(out {name} message) ? {prefix}{stem}(request.From, message) : Rc::Refusal.Malformed,\n"
                );
            }
            Role::Call { id, result, .. } => {
                let result = result.map_or("Rc::NoResult", |index| &names.records[index]);
                handlers.push(format!(
                    "/// <summary>Answers a player's call with a result, a refusal or a task.</summary>
                    protected virtual Server::Reply<{result}> On{stem}(Rc::PlayerId from, {name} call) => Rc::Refusal.Unknown;"
                ));
                call_cases += &format!(
                    "{id} => request.TryRead(out {name} call) ? request.Answer(On{stem}(request.From, call)) : Rc::Refusal.Malformed,\n"
                );
            }
            Role::Struct | Role::Item | Role::Result => {}
        }
    }
    let hex =
        |line: &[u8]| format!("\"{}\"u8", line.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    // A long chain of `+` would overflow the compiler's stack, so a large schema gets longer lines.
    let lines: Vec<_> = bytes.chunks(BYTES_PER_LINE.max(bytes.len() / 256)).map(hex).collect();

    let mut code = Code::default();
    code.add(format!(
        "{HEADER_PREFIX}{source}, for the server. Edit the schema, not this file.

        using Rc = global::Roomcast;
        using Server = global::Roomcast.Server;

        namespace {}
        {{
        /// <summary>The base class of the game's rules. Override the handlers and the hooks that the game needs.</summary>
        public abstract class {class} : Server::Game
        {{
        /// <summary>The schema, with the rules that only the server applies.</summary>
        public static Server::ServerSchema Schema {{ get; }} = new(
        Protocol.Schema,
        {},
        {}
        );",
        escape_namespace(namespace),
        literal(&format!("{}.xml", model.name)),
        lines.join(" +\n")
    ));
    if let Some(state) = model.room_state.map(|index| &names.records[index]) {
        code.paragraph(state_members(state));
    }
    for handler in handlers {
        code.paragraph(handler);
    }
    for (method, cases) in [("DispatchMessage", message_cases), ("DispatchCall", call_cases)] {
        code.paragraph(format!(
            "/// <inheritdoc/>
            protected sealed override Rc::Refusal {method}(Server::Request request) => request.Id switch
            {{
            {cases}_ => Rc::Refusal.Unknown,
            }};"
        ));
    }
    members_for_other_senders(model, &names, &mut code);
    code.add("}\n}");
    code.finish()
}

/// Writes the handlers of what other rooms post, and of a backend's calls. The message is their first parameter, so none
/// has the signature of a handler for players.
fn members_for_other_senders(model: &Model, names: &TypeNames, code: &mut Code) {
    let mut topic_cases = String::new();
    let mut direct_cases = String::new();
    let mut backend_cases = String::new();
    for (record, name) in model.records.iter().zip(&names.records) {
        match record.role {
            Role::Message { id, to, .. } => {
                code.paragraph(format!(
                    "/// <summary>Handles a message on a topic that the room has joined. No client receives it unless you send it on.</summary>
                    protected virtual void OnTopicMessage({name} message, string topic) {{ }}"
                ));
                topic_cases += &format!(
                    "if (request.Id == {id} && request.TryRead(out {name} message{id})) OnTopicMessage(message{id}, topic);\n"
                );
                if to != Direction::Server {
                    code.paragraph(format!(
                        "/// <summary>Called with a message that a room has posted to a player here. Return false to keep it from the player.</summary>
                        protected virtual bool AllowDirectMessage({name} message, Rc::PlayerId player) => true;"
                    ));
                    direct_cases += &format!(
                        "{id} => request.TryRead(out {name} message) && AllowDirectMessage(message, player),\n"
                    );
                }
            }
            Role::Call { id, result, .. } => {
                let result = result.map_or("Rc::NoResult", |index| &names.records[index]);
                code.paragraph(format!(
                    "/// <summary>Answers your backend's call with a result, a refusal or a task. No client can reach this method.</summary>
                    protected virtual Server::Reply<{result}> OnBackendCall({name} call) => Rc::Refusal.Unknown;"
                ));
                backend_cases += &format!(
                    "{id} => request.TryRead(out {name} call) ? request.Answer(OnBackendCall(call)) : Rc::Refusal.Malformed,\n"
                );
            }
            Role::Struct | Role::Item | Role::Result => {}
        }
    }
    code.paragraph(format!(
        "/// <inheritdoc/>
        protected sealed override void DispatchTopicMessage(Server::Request request, string topic)
        {{
        {topic_cases}}}

        /// <inheritdoc/>
        protected sealed override bool DispatchDirectMessage(Server::Request request, Rc::PlayerId player) => request.Id switch
        {{
        {direct_cases}_ => false,
        }};

        /// <inheritdoc/>
        protected sealed override Rc::Refusal DispatchBackendCall(Server::Request request) => request.Id switch
        {{
        {backend_cases}_ => Rc::Refusal.Unknown,
        }};"
    ));
}

/// Returns the members with which a game saves its own state, and reads it again.
fn state_members(state: &str) -> String {
    format!(
        "/// <summary>What <c>OnSave</c> last returned before the room opened, or null if the room has no saved state.</summary>
        protected {state}? SavedState => DecodeState<{state}>();

        /// <summary>
        /// Returns the game's own state, which is committed together with the players and the entities. It is called
        /// before each commit. It cannot use the room, and must change nothing, because a replay does not call it.
        /// </summary>
        protected abstract {state} OnSave();

        /// <inheritdoc/>
        protected sealed override void DispatchSave() => EncodeState(OnSave());"
    )
}
