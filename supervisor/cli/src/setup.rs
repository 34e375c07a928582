//! `zapbox setup`: each step keeps what is there, unless a flag says otherwise.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use zapbox_base::Context;
use zapbox_chat::readiness;
use zapbox_chat::tables::chat_link;
use zapbox_chat::telegram::DEFAULT_API_URL;
use zapbox_config::Config;
use zapbox_config::agents::AgentProfiles;
use zapbox_session::open_store;
use zapbox_store::Store;

use crate::config::confirm;
use crate::medium::Done;
use crate::out::{say, shown};
use crate::platform::Platform;
use crate::service::Service;
use crate::{medium, out, projects_root};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  zapbox setup\n  zapbox setup --projects-root ~/code --telegram --service < token.txt"
)]
pub struct Setup {
    /// The folder that holds your projects; it is made if it is absent
    #[arg(long, value_name = "DIR")]
    projects_root: Option<PathBuf>,
    /// Connect a Telegram bot; its token is read from a hidden prompt, or from stdin
    #[arg(long)]
    telegram: bool,
    /// The Bot API server, if you run your own [default: the connected bot's, else Telegram's]
    #[arg(long, value_name = "URL", requires = "telegram")]
    api_url: Option<String>,
    /// Install the service that keeps `zapbox serve` running
    #[arg(long)]
    service: bool,
    /// Ask nothing, and accept what is offered: a projects root, and the service if there is a bot
    #[arg(long)]
    yes: bool,
    /// Catches a token, which clap's own refusal would repeat.
    #[arg(hide = true)]
    stray: Vec<OsString>,
}

impl Setup {
    pub fn execute(&self, context: &Context) -> Done {
        out::carry_on();
        medium::refuse_stray(&self.stray)?;
        let store = open_store(context)?;
        // Before the service, whose PATH leaves out what the root makes writable.
        self.root(context)?;
        report_agents(context)?;
        self.connect(context, &store)?;
        self.install(context, &store)?;
        say("`zapbox doctor` checks this machine, and `zapbox selftest` tries each promise");
        Ok(())
    }

    fn is_interactive(&self) -> bool {
        !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    fn agrees(&self, question: &str) -> bool {
        self.is_interactive() && confirm(question) == Some(true)
    }

    fn root(&self, context: &Context) -> Done {
        let usual = projects_root::usual_root(context);
        let present = Config::load(context)?.projects_root;
        let chosen = match (&self.projects_root, present.first()) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(_)) => {
                present
                    .iter()
                    .for_each(|root| report("projects root", shown(root)));
                return Ok(());
            }
            (None, None) if self.is_interactive() => ask_root(usual)?,
            (None, None) => self.yes.then(|| usual.into()),
        };
        match chosen {
            Some(root) => report("projects root", projects_root::set_root(context, &root)?),
            None => report("projects root", "not set; --projects-root DIR sets it"),
        }
        Ok(())
    }

    fn connect(&self, context: &Context, store: &Store) -> Done {
        let present = chat_link::get(store)?;
        let question =
            "Connect Telegram, to answer from your phone? Make a bot with @BotFather first.";
        if self.telegram || (present.is_none() && self.agrees(question)) {
            let api_url = (self.api_url.clone()).or(present.map(|link| link.api_url));
            let api_url = api_url.as_deref().unwrap_or(DEFAULT_API_URL);
            medium::connect_bot(context, store, api_url, false, self.is_interactive())?;
        }
        match chat_link::get(store)? {
            Some(link) => report("telegram", medium::describe(&link)),
            None => report("telegram", "not connected; --telegram connects a bot"),
        }
        Ok(())
    }

    fn install(&self, context: &Context, store: &Store) -> Done {
        let service = Service::find(context, Platform::HERE)?;
        let is_offered = !service.is_installed() && chat_link::get(store)?.is_some();
        let question = "Install the service, so that the chat can start agents at any time?";
        if self.service || (is_offered && (self.yes || self.agrees(question))) {
            service.install()?;
        }
        match service.is_installed() {
            true => report("service", shown(&service.file)),
            false => report("service", "not installed; --service installs it"),
        }
        Ok(())
    }
}

fn ask_root(usual: &str) -> io::Result<Option<PathBuf>> {
    say(
        "the chat starts agents in a projects root. Every session may then write all of it, and start nowhere else",
    );
    write!(
        io::stderr(),
        "zapbox: Projects root (a folder, y for {usual}, or Enter for none): "
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(match answer.trim().to_lowercase().as_str() {
        "" | "n" | "no" | "none" => None,
        "y" | "yes" => Some(usual.into()),
        _ => Some(answer.trim().into()),
    })
}

fn report_agents(context: &Context) -> Done {
    let profiles = AgentProfiles::configured(context)?;
    let installed =
        (profiles.entries.iter()).filter_map(|it| Some((&it.agent.name, it.program()?)));
    let (installed, in_chat) = (Vec::from_iter(installed), readiness::agents(context)?);
    if installed.is_empty() {
        let none = "none on your PATH; `zapbox doctor` says how to install one";
        report("agents", none);
    }
    for (name, program) in installed {
        report(name, shown(&program));
        let readiness = in_chat.iter().find(|it| it.agent == *name);
        if let Some(problem) = readiness.and_then(|it| it.problem.as_ref()) {
            report("", format!("for the chat: {problem}"));
        }
    }
    Ok(())
}

fn report(subject: &str, state: impl std::fmt::Display) {
    out::line(format_args!("{subject:13}  {state}"));
}
