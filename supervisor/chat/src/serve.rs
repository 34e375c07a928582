//! `zapbox serve`: the one process that talks to the chat.

use std::cell::RefCell;
use std::io::{self, Write};

use std::time::{Duration, Instant};

use zapbox_base::Context;
use zapbox_store::{ChatLink, Room, Store};

use crate::duty::Duty;
use crate::outbox::{Failure, Job, Outbox};
use crate::pace::{Pace, Share};
use crate::posts::Capacity;
use crate::report::Reporter;
use crate::telegram::{Api, Courier, Poller, limit};
use crate::trouble::Trouble;
use crate::turn::Turn;
use crate::{Error, block_on, step};

/// A pause that the chat asks for is reported if it is longer than this.
const NOTABLE_HOLD: Duration = Duration::from_secs(5);

/// Serves until it is killed or, with `leave_when_idle`, until nothing needs it.
pub fn serve(context: &Context, leave_when_idle: bool) -> Result<(), Error> {
    let state = &context.folders.state;
    let store = Store::open(state)?;
    let Some(turn) =
        Turn::take(state, &store, !leave_when_idle).map_err(step("lock the state folder"))?
    else {
        return if leave_when_idle {
            Ok(())
        } else {
            Err(Error::AlreadyServed)
        };
    };
    // Now, before the installed file can be replaced. A failure is reported when a host is wanted.
    let _ = zapbox_session::own_command(&context.folders);
    store.forget_old_deliveries()?;
    block_on(async {
        let mut server = Server {
            context,
            store: &store,

            duty: Duty::begin(&store, turn)?,
            outbox: Outbox::default(),
            reporter: Reporter::start(context),
        };
        while server.serve_link().await? == Next::Reload {}
        Ok(())
    })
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

    duty: Duty<'a>,
    outbox: Outbox,
    reporter: Option<Reporter>,
}

impl Server<'_> {
    async fn serve_link(&mut self) -> Result<Next, Error> {
        let store = self.store;
        let token = store.chat_token()?;
        let (Some(link), Some(_)) = (store.chat_link()?, &token) else {
            say(&format!("waiting, since {}", Error::NotConnected));
            return self.await_link().await;
        };
        let api = Api::open(store, &link)?;
        say(&format!("serving @{}", link.bot_name));
        let trouble = RefCell::default();
        let poller = Poller {
            context: self.context,
            api: &api,
            bot: link.bot_id,
            store,
            trouble: &trouble,
        };
        tokio::select! {
            failed = poller.run(link.offset) => failed.map(|never| match never {}),
            next = self.deliver(&api, (&link, &token), &trouble) => next,
        }
    }

    async fn await_link(&mut self) -> Result<Next, Error> {
        while self
            .store
            .chat_link()?
            .and(self.store.chat_token()?)
            .is_none()
        {
            if let Some(next) = self.rest_unlinked().await? {
                return Ok(next);
            }
        }
        Ok(Next::Reload)
    }

    /// It returns only between messages: one that is cut off would be sent twice.
    async fn deliver(
        &mut self,
        api: &Api,
        (first, token): (&ChatLink, &Option<String>),
        hearing: &RefCell<Option<String>>,
    ) -> Result<Next, Error> {
        let store = self.store;
        let mut courier = Courier::new(api, store);
        let (mut pace, mut trouble) = (Pace::default(), Trouble::default());
        loop {
            let link = store
                .chat_link()?
                .filter(|link| (&link.api_url, link.bot_id) == (&first.api_url, first.bot_id));
            let (Some(link), true) = (link, store.chat_token()? == *token) else {
                return Ok(Next::Reload);
            };
            trouble.log(hearing.borrow().as_deref());
            if let Some(reporter) = &mut self.reporter {
                reporter.look(store)?;
            }
            let (Some(room), Some(binding)) = (link.room(), link.binding) else {
                if let Some(next) = self.rest_unlinked().await? {
                    return Ok(next);
                }
                continue;
            };

            if let Err(failure) = courier.settle_upload().await {
                trouble.sending = slow_down(&mut pace, failure)?;
            }
            let capacity = Capacity {
                has_spare: pace
                    .wait(limit(room), Share::Progress, Instant::now())
                    .is_zero(),
                edit_pause: limit(room).edit_pause(),
                is_uploading: courier.is_uploading(),
            };
            let survey = self.outbox.survey(store, room, capacity)?;
            if survey.has_news && !pace.is_held(Instant::now()) {
                // A new probe does not pay for old failures.
                pace.forgive();
                trouble.sending = None;
            }
            trouble.report(store, &survey.due, hearing.borrow().as_deref())?;
            if self
                .duty
                .may_leave(survey.job.is_some() || capacity.is_uploading)?
            {
                return Ok(Next::Leave);
            }
            let wait = (survey.job.as_ref())
                .map(|job| pace.wait(limit(room), job.share(), Instant::now()));
            let (Some(job), Some(Duration::ZERO)) = (survey.job, wait) else {
                tokio::select! {
                    rested = self.duty.rest(wait.into_iter().chain(survey.look_again).min()) => rested?,
                    () = courier.upload_ended() => {}
                }
                continue;
            };
            let result = courier.carry(room, binding.is_forum, &job).await;
            trouble.sending = self.account(&mut pace, room, &job, result)?;
        }
    }

    /// Sets the pace after a job, and returns what went wrong, if that is worth telling.
    fn account(
        &mut self,
        pace: &mut Pace,
        room: Room,
        job: &Job,
        result: Result<(), Failure>,
    ) -> Result<Option<String>, Error> {
        let now = Instant::now();
        Ok(match result {
            Ok(()) => {
                pace.count(limit(room), now);
                pace.forgive();
                if let Job::Post(post) = job {
                    self.outbox.posts.note_turn(post);
                }
                None
            }
            Err(Failure::Refused(cause)) => {
                pace.count(limit(room), now);
                self.outbox.give_up(self.store, job)?;
                matches!(job, Job::Ask(..)).then_some(cause)
            }
            Err(failure) => slow_down(pace, failure)?,
        })
    }

    /// Notices are dropped, since whoever links a chat next may be somebody else.
    async fn rest_unlinked(&mut self) -> Result<Option<Next>, Error> {
        for notice in self.store.notices()? {
            self.store.remove_notice(notice.id)?;
        }
        if self.duty.may_leave(false)? {
            return Ok(Some(Next::Leave));
        }
        self.duty.rest(None).await.map(|()| None)
    }
}

/// Makes the next message wait, and returns the cause if that is worth telling.
fn slow_down(pace: &mut Pace, failure: Failure) -> Result<Option<String>, Error> {
    match failure {
        Failure::Hold(time, cause) => {
            pace.hold(time, Instant::now());
            Ok((time > NOTABLE_HOLD).then_some(cause))
        }
        Failure::Down(cause) | Failure::Refused(cause) => {
            pace.fail(Instant::now());
            Ok(Some(cause))
        }
        Failure::Local(cause) => Err(cause),
    }
}

/// Its terminal may be long gone, which is no reason to stop.
pub(crate) fn say(text: &str) {
    let _ = writeln!(io::stderr(), "zapbox: {text}");
}
