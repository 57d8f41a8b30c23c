//! The `token` target: connect tokens, the private token with its user data, and keys and names as text.

use roomcast::{Client, ClientId, ConnectToken, PrivateKey, RoomName, TokenRequest};

use crate::reached;
use crate::schemas::CURRENT;
use crate::script::verbs;
use crate::test_server::{GOOD_CLIENT, KEY, SERVER, TestServer, transmit};

verbs! {
    /// The bytes are a connect token, which is padded to its length.
    Public,
    /// The bytes are the plaintext of a private token, as a faulty token service might write it. It is encrypted with
    /// the real key.
    Private,
    /// The bytes are a key file, a room's name or the directory's URL.
    Text,
}

/// Runs the `token` target. An accepted value is the same after it is written and read again, and both a client and a
/// server can run with it.
pub fn token(input: &[u8]) {
    let Some((&verb, bytes)) = input.split_first() else { return };
    match Verb::from_byte(verb) {
        Some(Verb::Public) => public(bytes),
        Some(Verb::Private) => private(bytes),
        Some(Verb::Text) => text(bytes),
        None => {}
    }
}

fn public(bytes: &[u8]) {
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().max(ConnectToken::BYTES), 0);
    let Ok(token) = ConnectToken::from_bytes(&padded) else { return };
    reached("public");
    assert_eq!(
        ConnectToken::from_bytes(&token.to_bytes()).map(|again| again.to_bytes()),
        Ok(token.to_bytes())
    );

    // If no server answers, the client must stop trying, whatever the token contains.
    let mut now = Default::default();
    let timeout = token.timeout();
    let addresses = token.addresses().len();
    let mut client = Client::new(*CURRENT, token, now, [1; 32]);
    for _ in 0..=addresses {
        transmit(&mut client, now);
        now += timeout;
    }
    assert!(client.ending().is_some());
}

fn private(plain: &[u8]) {
    let mut server = TestServer::new();
    let token = server.token(&TokenRequest::new(ClientId(1), [SERVER])).with_private_part(&KEY, plain);
    let mut client = Client::new(*CURRENT, token, server.now, [1; 32]);
    for _ in 0..3 {
        server.serve(&mut client, GOOD_CLIENT, |_| {});
    }
    server.tick();
    server.finish();
}

fn text(bytes: &[u8]) {
    if let Ok(key) = PrivateKey::from_hex(bytes) {
        reached("key");
        assert_eq!(PrivateKey::from_hex(key.to_hex()).map(|again| again.to_bytes()), Ok(key.to_bytes()));
    }
    if let Ok(Ok(name)) = str::from_utf8(bytes).map(RoomName::new) {
        assert_eq!(name.as_str().as_bytes(), bytes);
    }
    if let Ok(Ok(url)) = str::from_utf8(bytes).map(str::parse::<roomcast::internals::DirectoryUrl>) {
        let shown = url.to_string();
        assert!(shown.rsplit_once('@').is_none_or(|(head, _)| head.ends_with("://***")), "{shown}");
    }
}
