//! `zapbox serve`: the one process that talks to the chat.

mod bundle_updates;
mod lifetime;
mod lock;
mod outage;
mod status_report;

use std::cell::RefCell;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::poll::PollFlags;
use zapbox_base::Context;
use zapbox_sandbox::Signals;
use zapbox_session::wait_for;
use zapbox_store::Store;

use self::lifetime::Lifetime;
use self::lock::ServeLock;
use self::outage::OutageReport;
use self::status_report::StatusReporter;
use crate::platform::Platform;
use crate::rate_limit::{RateLimit, RateLimiter, Share};
use crate::receive::Receiver;
use crate::send::{Capacity, Job, SendError, SendQueue, Sender};
use crate::tables::{ChatLink, chat_link, deliveries, spool};
use crate::{Error, UNFINISHED_WORK, block_on, step, telegram};

/// A pause that the chat asks for is reported if it is longer than this.
const NOTABLE_HOLD: Duration = Duration::from_secs(5);

/// Takes a line for whoever started `serve`.
pub type Log = fn(&str);

/// Serves until it is killed or, with `leave_when_idle`, until nothing needs it.
pub fn serve(
    context: &Context,
    store: &Store,
    leave_when_idle: bool,
    log: Log,
) -> Result<(), Error> {
    defer_signals().map_err(step("catch signals"))?;
    let lock = ServeLock::take(store, !leave_when_idle).map_err(step("lock the state folder"))?;
    let Some(lock) = lock else {
        return leave_when_idle.then_some(()).ok_or(Error::AlreadyServed);
    };
    // Now, before the installed file can be replaced. A failure is reported when a host is wanted.
    let _ = zapbox_session::own_command(&context.folders);
    deliveries::forget_old(store)?;
    spool::remove_undeliverable(store)?;
    bundle_updates::start(context.clone(), log).map_err(step("start updating bundles"))?;
    block_on(async {
        let mut server = Server {
            context,
            store,
            log,
            lifetime: Lifetime::begin(store, lock)?,
            queue: SendQueue::default(),
            reporter: StatusReporter::start(context, log),
        };
        loop {
            let next = match chat_link::with_token(store)? {
                Some((link, token)) => match &*link.platform {
                    telegram::Api::NAME => {
                        server.serve_link::<telegram::Api>(&link, &token).await?
                    }
                    _ => return Err(Error::UnknownPlatform(link.platform)),
                },
                None => server.await_link().await?,
            };
            if next == Next::Leave {
                return Ok(());
            }
        }
    })
}

/// Has each signal do what it does by default, but only once no `/undo` is halfway.
fn defer_signals() -> io::Result<()> {
    let signals = Signals::catch()?.listen()?;
    let watch = move || {
        while wait_for([Some((signals.as_fd(), PollFlags::POLLIN))], None).is_ok() {
            let _all_is_finished = UNFINISHED_WORK.blocking_write();
            signals
                .take()
                .for_each(|signal| drop(signals.suspend(signal, false)));
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

#[derive(PartialEq)]
enum Next {
    /// The bot or its token has changed.
    Reload,
    Leave,
}

struct Server<'a> {
    context: &'a Context,
    store: &'a Store,
    log: Log,
    lifetime: Lifetime<'a>,
    queue: SendQueue,
    reporter: Option<StatusReporter>,
}

impl Server<'_> {
    async fn serve_link<P: Platform>(
        &mut self,
        link: &ChatLink,
        token: &str,
    ) -> Result<Next, Error> {
        let (platform, failure) = (&P::open(link, token)?, &RefCell::default());
        (self.log)(&format!("serving @{}", link.bot_name));
        let receiver = Receiver {
            context: self.context,
            platform,
            bot: &link.bot_id,
            store: self.store,
            failure,
        };
        tokio::select! {
            failed = receiver.run(link.cursor.clone()) => failed.map(|never| match never {}),
            next = self.deliver(platform, (link, token), failure) => next,
        }
    }

    async fn await_link(&mut self) -> Result<Next, Error> {
        (self.log)(&format!("waiting, since {}", Error::NotConnected));
        while chat_link::with_token(self.store)?.is_none() {
            if self.wait_unlinked().await? {
                return Ok(Next::Leave);
            }
        }
        Ok(Next::Reload)
    }

    /// It returns only between messages: one that is cut off would be sent twice.
    async fn deliver<P: Platform>(
        &mut self,
        platform: &P,
        (first, token): (&ChatLink, &str),
        receiving: &RefCell<Option<String>>,
    ) -> Result<Next, Error> {
        let store = self.store;
        let mut sender = Sender::new(platform, store);
        let (mut limiter, mut outage) = (RateLimiter::default(), OutageReport::default());
        loop {
            let is_same = |(now, its_token): &(ChatLink, String)| {
                now.api_url == first.api_url && now.bot_id == first.bot_id && its_token == token
            };
            let Some((link, _)) = chat_link::with_token(store)?.filter(is_same) else {
                return Ok(Next::Reload);
            };
            outage.log(receiving.borrow().as_deref(), self.log);
            if let Some(reporter) = &mut self.reporter {
                reporter.report_changes(store)?;
            }
            let (Some(room), Some(binding)) = (link.room(), link.binding) else {
                if self.wait_unlinked().await? {
                    return Ok(Next::Leave);
                }
                continue;
            };

            if let Err(failure) = sender.settle_upload() {
                outage.sending = slow_down(&mut limiter, failure)?;
            }
            let limit = P::rate_limit(&room.chat);
            let until_spare = limiter.wait(limit, Share::Progress, Instant::now());
            let capacity = Capacity {
                has_spare: until_spare.is_zero(),
                edit_pause: limit.edit_pause(),
                is_uploading: sender.is_uploading(),
            };
            let survey = self.queue.survey::<P>(store, &room, capacity)?;
            if survey.has_news && !limiter.is_held(Instant::now()) {
                // A new probe does not pay for old failures.
                limiter.clear_failures();
                outage.sending = None;
            }
            outage.tell_terminals(store, &survey.due, receiving.borrow().as_deref())?;
            let has_work = survey.job.is_some() || capacity.is_uploading;
            if self.lifetime.may_leave(has_work)? {
                return Ok(Next::Leave);
            }
            let wait =
                (survey.job.as_ref()).map(|job| limiter.wait(limit, job.share(), Instant::now()));
            let (Some(job), Some(Duration::ZERO)) = (survey.job, wait) else {
                tokio::select! {
                    woken = self.lifetime.sleep(wait.into_iter().chain(survey.look_again).min()) => woken?,
                    () = sender.upload_ended() => {}
                }
                continue;
            };
            let result = sender.perform(&room, binding.has_topics, &job).await;
            outage.sending = self.pace_after(&mut limiter, limit, &job, result)?;
        }
    }

    /// Sets the pace after a job, and returns what went wrong, if that is worth telling.
    fn pace_after(
        &mut self,
        limiter: &mut RateLimiter,
        limit: RateLimit,
        job: &Job,
        result: Result<(), SendError>,
    ) -> Result<Option<String>, Error> {
        let now = Instant::now();
        Ok(match result {
            Ok(()) => {
                limiter.count(limit, now);
                limiter.clear_failures();
                if let Job::Post(post) = job {
                    self.queue.posts.note_turn(post);
                }
                None
            }
            Err(SendError::Refused(cause)) => {
                limiter.count(limit, now);
                self.queue.give_up(self.store, job)?;
                matches!(job, Job::Ask(..)).then_some(cause)
            }
            Err(failure) => slow_down(limiter, failure)?,
        })
    }

    /// Returns whether to leave. Notices are dropped, since whoever links a chat next may be somebody else.
    async fn wait_unlinked(&mut self) -> Result<bool, Error> {
        for notice in self.store.notices()? {
            self.store.remove_notice(notice.id)?;
        }
        if self.lifetime.may_leave(false)? {
            return Ok(true);
        }
        self.lifetime.sleep(None).await.map(|()| false)
    }
}

/// Makes the next message wait, and returns the cause if that is worth telling.
fn slow_down(limiter: &mut RateLimiter, failure: SendError) -> Result<Option<String>, Error> {
    match failure {
        SendError::Hold(time, cause) => {
            limiter.hold(time, Instant::now());
            Ok((time > NOTABLE_HOLD).then_some(cause))
        }
        SendError::Down(cause) | SendError::Refused(cause) => {
            limiter.fail(Instant::now());
            Ok(Some(cause))
        }
        SendError::Local(cause) => Err(cause),
    }
}
