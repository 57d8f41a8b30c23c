//! Lets a client that runs outside the simulator, such as the C# client, use the simulator's links and clock.

use super::{SimClient, Simulator};

#[doc(hidden)]
impl Simulator {
    /// Adds a link for a client that the caller runs.
    pub fn connect_external(&mut self) -> SimClient {
        self.add_peer(None)
    }

    /// Sends a datagram from an external client.
    pub fn send_external(&mut self, client: SimClient, datagram: &[u8]) {
        self.peers[client.0].send(self.now, datagram, &mut self.to_server);
    }

    /// Takes the next datagram that has arrived for an external client.
    pub fn receive_external(&mut self, client: SimClient) -> Option<Vec<u8>> {
        self.peers[client.0].received.pop_front()
    }
}
