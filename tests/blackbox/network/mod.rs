//! What a session reaches over the network.

mod hosts;
pub mod lend_ssh;
mod proxy;
mod push;
mod sockets;
