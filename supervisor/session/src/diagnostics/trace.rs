//! `ZAPBOX_LOG`: one line for each of zapbox's own `tracing` events.
//!
//! Those of libraries are left out at every level, since an HTTP client's can hold a token.

use std::fmt::{self, Write as _};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use zapbox_base::time::precise_timestamp;
use zapbox_base::{Clock, Environment, Shown};

use crate::Error;

struct Lines {
    level: LevelFilter,
    clock: Clock,
    write: Box<dyn Fn(&str) + Send + Sync>,
}

pub fn tracing_level(env: &Environment) -> Result<LevelFilter, Error> {
    let value = env.get("ZAPBOX_LOG").unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(LevelFilter::INFO),
        name => (name.parse()).map_err(|_| Error::BadLogLevel(Shown::text(value).to_string())),
    }
}

/// A process has one session, so there is no second call to honour.
pub fn start(level: LevelFilter, clock: &Clock, write: impl Fn(&str) + Send + Sync + 'static) {
    let (clock, write) = (clock.clone(), Box::new(write));
    let _ = tracing::subscriber::set_global_default(Lines {
        level,
        clock,
        write,
    });
}

impl Subscriber for Lines {
    fn enabled(&self, about: &Metadata) -> bool {
        *about.level() <= self.level && about.is_event() && about.target().starts_with("zapbox")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event) {
        let time = precise_timestamp(self.clock.now());
        let mut line = format!("{time} {:5}", event.metadata().level());
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| {
            let _ = write!(line, " {value:?}");
        });
        let line = line.replace(|c| !Shown::is_visible(c), "\u{fffd}") + "\n";
        (self.write)(&line);
    }

    // No span is enabled, so these have nothing to do.
    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
