//! The registries that the user's own package managers use.
//!
//! A session must neither add a host to the answer nor get its code run for it. So the package
//! managers run behind a boundary of their own, in which all that the session can write is hidden.
//! That also covers the indirect ways in, such as an editable install or a linked settings file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use zapbox_base::{Clock, Host, HostRule};
use zapbox_gate::lock;
use zapbox_guards::network::{RegistryLogin, RegistrySource};
use zapbox_sandbox::Kernel;

use super::cache::Cache;
use super::managers::{MANAGERS, Manager};
use super::query::ProgramQuery;
use super::{Owner, logins};

/// A connection to a host that no other package manager names waits meanwhile.
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// A scratch folder of this age was left by a session that ended before its answer came.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Registries {
    pub owner: Owner,
    pub project: PathBuf,
    pub clock: Clock,
    /// Where the answers are kept.
    pub folder: PathBuf,
    pub kernel: Kernel,
    pub answers: Arc<(Mutex<Answers>, Condvar)>,
}

#[derive(Default)]
pub struct Answers {
    asked: Vec<&'static str>,
    awaited: usize,
    hosts: Vec<HostRule>,
}

impl RegistrySource for Registries {
    fn hosts(&self, host: &Host, port: u16, program: Option<&Path>) -> Vec<HostRule> {
        let (answers, answered) = &*self.answers;
        let mut answers = lock(answers);
        for manager in MANAGERS.iter().filter(|it| self.is_wanted(it, program)) {
            if !answers.asked.contains(&manager.program) {
                answers.asked.push(manager.program);
                let this = self.clone();
                let asking = thread::Builder::new().spawn(move || this.ask(manager));
                answers.awaited += usize::from(asking.is_ok());
            }
        }
        let names = |answers: &Answers| answers.hosts.iter().any(|it| it.covers(host, port));
        let is_open = |answers: &mut Answers| answers.awaited > 0 && !names(answers);
        let waited = answered.wait_timeout_while(answers, QUERY_TIMEOUT, is_open);
        waited.map_or(Vec::new(), |(answers, _)| answers.hosts.clone())
    }

    fn owners_logins(&self) -> Vec<RegistryLogin> {
        logins::of_owner(&self.owner)
    }

    fn projects_logins(&self) -> Vec<RegistryLogin> {
        logins::of_project(&self.project)
    }
}

impl Registries {
    /// A session can feign either sign, which only gets the owner's own program asked.
    fn is_wanted(&self, manager: &Manager, program: Option<&Path>) -> bool {
        let name = program.and_then(Path::file_name).unwrap_or_default();
        let shows = |sign: &&str| {
            name.as_encoded_bytes().starts_with(sign.as_bytes())
                || self.project.join(sign).is_file()
        };
        manager.only_for.is_empty() || manager.only_for.iter().any(shows)
    }

    /// A package manager that fails names nothing.
    fn ask(&self, manager: &Manager) {
        let hosts = self.named_by(manager).unwrap_or_default();
        let mut answers = lock(&self.answers.0);
        answers.hosts.extend(hosts);
        answers.awaited -= 1;
        self.answers.1.notify_all();
    }

    fn named_by(&self, manager: &Manager) -> Option<Vec<HostRule>> {
        let (env, writable) = (self.environment(), &self.owner.writable);
        let (_, path) = env.iter().find(|(name, _)| name == "PATH")?;
        let program = writable.safe_program(manager.program.as_ref(), Some(path))?;
        fs::create_dir_all(&self.folder).ok()?;
        let temp = tempfile::tempdir_in(&self.folder).ok()?;
        let query = ProgramQuery {
            program: &program,
            home: &self.owner.home,
            env: &env,
            temp: temp.path(),
            deadline: Instant::now() + QUERY_TIMEOUT,
            confined: None,
        };
        let cache = Cache::of(manager, &query, &self.folder, |file| {
            writable.could_change(file)
        });
        cache.read(self.clock.now()).or_else(|| {
            self.remove_abandoned();
            let hidden = writable.folders().cloned().collect();
            let urls = query.confine(hidden, self.kernel, manager.ask)??;
            let hosts = Vec::from_iter(urls.iter().filter_map(|url| HostRule::for_url(url)));
            cache.write(&hosts, temp.path());
            Some(hosts)
        })
    }

    fn remove_abandoned(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|it| it.modified());
            if changed.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                // This fails for the answers, which are files.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// The user's variables, with a PATH that stays outside the session and with no proxy.
    fn environment(&self) -> Vec<(OsString, OsString)> {
        let Owner { env, writable, .. } = &self.owner;
        let mut env = env.clone();
        env.set("PATH", writable.safe_path(env.get("PATH")));
        let is_proxy = |name: &OsString| name.to_string_lossy().to_lowercase().ends_with("_proxy");
        env.0.retain(|(name, _)| !is_proxy(name));
        env.0
    }
}
