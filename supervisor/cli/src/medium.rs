//! `zapbox medium`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use clap::{Args, Subcommand, ValueEnum};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_base::time::timestamp;
use zapbox_chat::code::{self, Code};
use zapbox_chat::tables::{ChatLink, chat_link};
use zapbox_chat::telegram::{DEFAULT_API_URL, Token, TokenError, connect};
use zapbox_config::Config;
use zapbox_session::open_store;
use zapbox_store::Store;

use crate::config::confirm;
use crate::out::say;
use crate::secret_file::open_secret_file;
use crate::{out, projects_root};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  zapbox medium connect telegram
  zapbox medium list")]
pub enum MediumCommand {
    /// Connect a bot, so that probes reach your phone
    #[command(
        after_help = "Make a bot with @BotFather first. Its token is read from a hidden prompt, or from stdin.

Examples:
  zapbox medium connect telegram
  zapbox medium connect telegram < token.txt"
    )]
    Connect(Connect),
    /// Show the connected bot and its link
    #[command(after_help = "Examples:
  zapbox medium list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget the bot, its token and its link
    #[command(after_help = "Examples:
  zapbox medium disconnect")]
    Disconnect,
    /// Make a new link code, to link another chat or to replace a code that has expired
    #[command(after_help = "Examples:
  zapbox medium rotate-link-code")]
    RotateLinkCode,
}

#[derive(Args)]
pub struct Connect {
    /// The chat service
    medium: Chat,
    /// The Bot API server, if you run your own
    #[arg(long, value_name = "URL", default_value = DEFAULT_API_URL)]
    api_url: String,
    /// Remove the bot's webhook, which cuts off whatever receives it
    #[arg(long)]
    delete_webhook: bool,
    /// Catches a token, which clap's own refusal would repeat.
    #[arg(hide = true)]
    stray: Vec<OsString>,
}

#[derive(Clone, ValueEnum)]
enum Chat {
    Telegram,
}

/// Returns the exit status.
pub fn execute(context: &Context, command: MediumCommand) -> u8 {
    let result = (open_store(context).map_err(Into::into)).and_then(|store| match command {
        MediumCommand::Connect(it) => {
            refuse_stray(&it.stray)?;
            connect_bot(context, &store, &it.api_url, it.delete_webhook, true)?;
            explain_start(context)
        }
        MediumCommand::List { json } => list(&store, json),
        MediumCommand::Disconnect => disconnect(&store),
        MediumCommand::RotateLinkCode => rotate(context, &store),
    });
    result.inspect_err(|error| say(error)).is_err().into()
}

pub type Done = Result<(), crate::Error>;

pub fn refuse_stray(stray: &[OsString]) -> Done {
    if !stray.is_empty() {
        return Err(
            "a token is never taken as an argument, where other programs and your shell's history \
             can read it; run this again without it, and paste it at the prompt"
                .into(),
        );
    }
    Ok(())
}

/// Reads the token. `may_wait`: at a terminal, wait for the link code to be used.
pub fn connect_bot(
    context: &Context,
    store: &Store,
    api_url: &str,
    delete_webhook: bool,
    may_wait: bool,
) -> Done {
    let token = read_token()?;
    let link = connect::connect(store, api_url, &token, delete_webhook)?;
    say(format!("connected to @{}", link.bot_name));
    if link.binding.is_none() {
        return invite(context, store, &link, may_wait);
    }
    report(store, &link);
    say("the link is kept; to link another chat, run `zapbox medium rotate-link-code`");
    Ok(())
}

/// For `serve`. The same token as last time needs no network, so an outage cannot stop a restart.
pub fn connect_from_file(context: &Context, store: &Store, api_url: &str, path: &Path) -> Done {
    let token = Token::read(open_secret_file(context, path)?)
        .map_err(|cause| format!("{path:?}: {cause}"))?;
    let link = match connect::saved(store, api_url, &token)? {
        Some(link) => link,
        None => connect::connect(store, api_url, &token, false)?,
    };
    if link.binding.is_none() {
        invite(context, store, &link, false)?;
    }
    Ok(())
}

/// Says what `/start` needs, and offers to set `projects_root` if a person is there.
fn explain_start(context: &Context) -> Done {
    // The bot is connected all the same, and `zapbox run` reports a broken file.
    let has_root = Config::load(context).is_ok_and(|config| !config.projects_root.is_empty());
    say("to start agents from the chat, /start needs `projects_root` and a running `zapbox serve`");
    if has_root {
        return Ok(());
    }
    let root = projects_root::usual_root(context);
    let question = format!(
        "Set projects_root to {root}? Every session may then write all of it, and start nowhere else."
    );
    if io::stderr().is_terminal() && confirm(question) == Some(true) {
        projects_root::set_root(context, root.as_ref())?;
        say(format!("projects_root is {root}"));
    } else {
        say(format!(
            "`zapbox config set projects_root {root}` sets the first"
        ));
    }
    Ok(())
}

fn read_token() -> Result<Token, TokenError> {
    if io::stdin().is_terminal() {
        let prompt = "The bot's token, from @BotFather (hidden): ";
        Token::parse(&rpassword::prompt_password(prompt)?)
    } else {
        Token::read(io::stdin())
    }
}

fn rotate(context: &Context, store: &Store) -> Done {
    let link = chat_link::get(store)?.ok_or(zapbox_chat::Error::NotConnected)?;
    if link.binding.is_some() {
        say("the present link stays until the new code is used");
    }
    invite(context, store, &link, true)
}

/// Shows a new code and, if a person is looking, waits for it to be used.
fn invite(context: &Context, store: &Store, link: &ChatLink, may_wait: bool) -> Done {
    out::carry_on();
    let code = Code::issue(store)?;
    let private = connect::private_link(&link.bot_name, &code);
    let is_terminal = io::stdout().is_terminal();
    print_qr_code(&private, is_terminal && out::wants_colour())?;
    out::line(format_args!(
        "Scan that, or open  {private}\nFor a group, open   {}\nOr send this to @{}:\n/link {code}",
        connect::group_link(&link.bot_name, &code),
        link.bot_name,
    ));
    say(format!(
        "the code works once, for {} minutes, and whoever sends it can answer your probes",
        code::LIFETIME.as_secs() / 60
    ));
    if is_terminal && may_wait {
        say("waiting for it (Ctrl-C leaves the code valid)");
        report(store, &code::wait_for_link(&context.folders, store)?);
    } else {
        say("`zapbox serve` completes the link");
    }
    Ok(())
}

/// The light modules are drawn, and if coloured in white on black, whatever the terminal's theme.
fn print_qr_code(text: &str, is_coloured: bool) -> Done {
    let picture = QrCode::with_error_correction_level(text, EcLevel::L)?
        .render()
        .dark_color(Dense1x2::Light)
        .light_color(Dense1x2::Dark)
        .build();
    for line in picture.lines() {
        match is_coloured {
            true => out::line(format_args!("\x1b[97;40m{line}\x1b[0m")),
            false => out::line(line),
        }
    }
    Ok(())
}

fn report(store: &Store, link: &ChatLink) {
    say(state(link));
    match connect::missing_right(store, link) {
        Ok(None) => {}
        Ok(Some(missing)) => say(missing),
        Err(error) => say(format!("cannot check the bot's rights: {error}")),
    }
}

/// The bot, and whom it is linked to.
pub fn describe(link: &ChatLink) -> String {
    format!("@{}, {}", link.bot_name, state(link))
}

fn state(link: &ChatLink) -> String {
    let Some(to) = &link.binding else {
        return "not linked".to_owned();
    };
    let place = match (to.chat == to.owner, to.has_topics) {
        (true, _) => "a private chat".to_owned(),
        (false, true) => format!("the forum group {}", to.chat),
        (false, false) => format!("the group {}", to.chat),
    };
    format!("linked to {} (id {}) in {place}", to.owner_name, to.owner)
}

fn list(store: &Store, as_json: bool) -> Done {
    let link = chat_link::get(store)?;
    let expiry = |link: &ChatLink| (link.code_expires.filter(|_| link.awaits_code)).map(timestamp);
    if as_json {
        // Telegram's ids are numbers in the JSON.
        let id = |id: &str| id.parse::<i64>().map_or_else(|_| json!(id), Value::from);
        out::json(Value::from_iter(link.iter().map(|link| {
            let binding = link.binding.as_ref();
            json!({
                "medium": "telegram",
                "bot": link.bot_name,
                "api_url": link.api_url,
                "linked": binding.is_some(),
                "chat": binding.map(|binding| id(&binding.chat)),
                "owner": binding.map(|binding| id(&binding.owner)),
                "forum": binding.map(|binding| binding.has_topics),
                "code_expires": expiry(link),
            })
        })));
        return Ok(());
    }
    let Some(link) = link else {
        say(zapbox_chat::Error::NotConnected);
        return Ok(());
    };
    let state = state(&link);
    out::line(format_args!("telegram  @{}  {state}", link.bot_name));
    match (expiry(&link), &link.binding) {
        (Some(time), _) => out::line(format_args!("  a link code is valid until {time}")),
        (None, None) => out::line("  `zapbox medium rotate-link-code` makes a new link code"),
        (None, Some(_)) => {}
    }
    Ok(())
}

fn disconnect(store: &Store) -> Done {
    say(match chat_link::disconnect(store)? {
        true => "disconnected, and the token is removed; only @BotFather can revoke it",
        false => "no chat was connected",
    });
    Ok(())
}
