//! The registries that the user's own package managers use.
//!
//! A session must neither add a host to the answer nor get its code run for it. So the package
//! managers run behind a boundary of their own, in which all that the session can write is hidden.
//! That also covers the indirect ways in, such as an editable install or a linked settings file.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use zapbox_base::{Clock, Environment, HostRule, WritableFolders};
use zapbox_sandbox::Kernel;

use super::cache::Cache;
use super::managers::{MANAGERS, Manager};
use super::query::ProgramQuery;

/// For all of them together. A connection waits meanwhile.
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Registries {
    pub home: PathBuf,
    /// The owner's variables.
    pub env: Environment,
    pub clock: Clock,
    /// Where the answers are kept.
    pub folder: PathBuf,
    /// All that the session can write.
    pub writable: WritableFolders,
    pub kernel: Kernel,
}

impl Registries {
    /// Slow unless the answers are cached. A package manager that fails names nothing.
    pub fn hosts(&self) -> Vec<HostRule> {
        let env = self.environment();
        let deadline = Instant::now() + QUERY_TIMEOUT;
        thread::scope(|scope| {
            let env = &env;
            let asked: Vec<_> = MANAGERS
                .iter()
                .map(|manager| {
                    thread::Builder::new()
                        .spawn_scoped(scope, move || self.named_by(manager, env, deadline))
                })
                .collect();
            asked
                .into_iter()
                .filter_map(|thread| thread.ok()?.join().ok()?)
                .flatten()
                .collect()
        })
    }

    fn named_by(
        &self,
        manager: &Manager,
        env: &[(OsString, OsString)],
        deadline: Instant,
    ) -> Option<Vec<HostRule>> {
        let (_, path) = env.iter().find(|(name, _)| name == "PATH")?;
        let program = self
            .writable
            .safe_program(manager.program.as_ref(), Some(path))?;
        fs::create_dir_all(&self.folder).ok()?;
        let temp = tempfile::tempdir_in(&self.folder).ok()?;
        let query = ProgramQuery {
            program: &program,
            home: &self.home,
            env,
            temp: temp.path(),
            deadline,
            confined: None,
        };
        let cache = Cache::of(manager, &query, &self.folder, |file| {
            self.writable.could_change(file)
        });
        cache.read(self.clock.now()).or_else(|| {
            let urls = query.confine(
                self.writable.folders().cloned().collect(),
                self.kernel,
                manager.ask,
            )??;
            let hosts: Vec<_> = urls
                .iter()
                .filter_map(|url| HostRule::for_url(url))
                .collect();
            cache.write(&hosts, temp.path());
            Some(hosts)
        })
    }

    /// The user's variables, with a PATH that stays outside the session and with no proxy.
    fn environment(&self) -> Vec<(OsString, OsString)> {
        let mut env = self.env.clone();
        env.set("PATH", self.writable.safe_path(self.env.get("PATH")));
        let is_proxy = |name: &OsString| name.to_string_lossy().to_lowercase().ends_with("_proxy");
        env.0.retain(|(name, _)| !is_proxy(name));
        env.0
    }
}
