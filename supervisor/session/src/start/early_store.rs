//! Opens the store on another core while the session is being planned.

use std::thread::{self, JoinHandle};

use zapbox_base::Context;
use zapbox_store::Store;

use crate::{Error, open_store};

pub struct EarlyStore(Option<JoinHandle<Option<Result<Store, Error>>>>);

impl EarlyStore {
    /// Makes no state folder where there is none, since the plan may yet be refused.
    pub fn begin(context: Context) -> EarlyStore {
        let open = move || context.folders.state.exists().then(|| open_store(&context));
        EarlyStore(thread::Builder::new().spawn(open).ok())
    }

    /// Leaves no thread behind.
    pub fn finish(mut self, context: &Context) -> Result<Store, Error> {
        self.join().unwrap_or_else(|| open_store(context))
    }

    fn join(&mut self) -> Option<Result<Store, Error>> {
        self.0.take()?.join().ok()?
    }
}

impl Drop for EarlyStore {
    /// A start that fails does not exit in the middle of a migration.
    fn drop(&mut self) {
        self.join();
    }
}
