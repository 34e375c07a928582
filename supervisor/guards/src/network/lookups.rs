//! Looks a name up once for all the connections that a program opens together.
//!
//! An installer opens dozens at once. A resolver drops some of so many queries, and the C library
//! waits five seconds for each.

use std::collections::HashMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use zapbox_gate::lock;

const KEPT_FOR: Duration = Duration::from_secs(10);

type Answer = Result<Vec<SocketAddr>, String>;
type Lookup = Arc<OnceLock<(Answer, Instant)>>;

#[derive(Default)]
pub struct Lookups(Mutex<HashMap<String, Lookup>>);

impl Lookups {
    /// A failure goes only to those that were waiting for it.
    pub fn addresses(&self, name: &str, port: u16) -> Answer {
        let is_fresh =
            |(answer, time): &(Answer, Instant)| answer.is_ok() && time.elapsed() < KEPT_FOR;
        let mut all = lock(&self.0);
        all.retain(|_, lookup| lookup.get().is_none_or(is_fresh));
        let lookup = Arc::clone(all.entry(name.to_owned()).or_default());
        drop(all);
        let (answer, _) = lookup.get_or_init(|| {
            let found = (name, 0).to_socket_addrs().map(Vec::from_iter);
            (found.map_err(|cause| cause.to_string()), Instant::now())
        });
        let mut found = answer.clone()?;
        found.iter_mut().for_each(|address| address.set_port(port));
        Ok(found)
    }
}
