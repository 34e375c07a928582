//! Sending and editing.

use serde_json::Value;

use super::chat::{Button, ChatKind, Message};
use super::html::{self, Parsed};
use super::refusal::Refusal;
use super::schema::{integer, string};
use super::world::{BOT, World};

const NOT_MODIFIED: &str = "message is not modified: specified new message content and reply \
    markup are exactly the same as a current content and reply markup of the message";

impl World {
    pub fn send_message(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let (parsed, keyboard) = (text(parameters)?, keyboard(parameters)?);
        let chat = self.write_to(parameters)?;
        let thread = self.thread(chat, parameters["message_thread_id"].as_i64())?;
        let reply = &parameters["reply_parameters"];
        let asked = reply["message_id"].as_i64();
        let reply_to = asked.filter(|&id| self.message(chat, id).is_some());
        if reply_to != asked && reply["allow_sending_without_reply"] != true {
            return Err(Refusal::bad("message to be replied not found"));
        }
        let mut message = Message {
            keyboard,
            reply_to,
            silent: parameters["disable_notification"] == true,
            ..self.draft(chat, BOT, thread)
        };
        set_text(&mut message, parsed, parameters);
        let described = self.describe(&message);
        self.messages.push(message);
        Ok(described)
    }

    /// Either kind of edit. One that brings no buttons removes those that were there.
    pub fn edit_message(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let parsed = (parameters.get("text").map(|_| text(parameters))).transpose()?;
        let keyboard = keyboard(parameters)?;
        let place = (
            self.write_to(parameters)?,
            integer(parameters, "message_id"),
        );
        let message = (self.messages.iter_mut())
            .find(|message| (message.chat, message.id) == place)
            .ok_or_else(|| Refusal::bad("message to edit not found"))?;
        if message.from != BOT {
            return Err(Refusal::malformed("message can't be edited"));
        }
        let same_text = parsed.is_none() || message.markup == string(parameters, "text");
        if same_text && message.keyboard == keyboard {
            return Err(Refusal::bad(NOT_MODIFIED));
        }
        if let Some(parsed) = parsed {
            require(
                message.file.is_none(),
                "there is no text in the message to edit",
            )?;
            message.earlier.push(message.text.clone());
            set_text(message, parsed, parameters);
        }
        message.keyboard = keyboard;
        message.edits += 1;
        let message = message.clone();
        Ok(self.describe(&message))
    }

    /// The id of the request's chat, if the bot may write there now.
    pub fn write_to(&mut self, parameters: &Value) -> Result<i64, Refusal> {
        let unlimited = self.unlimited;
        let chat = self.chat(integer(parameters, "chat_id"))?;
        chat.admit()?;
        if !unlimited {
            chat.allowance.spend(chat.kind)?;
        }
        Ok(chat.id)
    }

    /// Outside a forum the thread is silently ignored.
    pub fn thread(&self, chat: i64, asked: Option<i64>) -> Result<Option<i64>, Refusal> {
        let chat = &self.chats[&chat];
        let Some(thread) = asked.filter(|_| chat.kind == ChatKind::Forum) else {
            return Ok(None);
        };
        match chat.topics.get(&thread) {
            None => Err(Refusal::bad("message thread not found")),
            Some(topic) if topic.closed => Err(Refusal::bad("TOPIC_CLOSED")),
            Some(_) => Ok(Some(thread)),
        }
    }
}

fn set_text(message: &mut Message, parsed: Parsed, parameters: &Value) {
    message.text = parsed.text;
    message.code = parsed.code;
    message.markup = string(parameters, "text").to_owned();
    message.previews = parameters["link_preview_options"]["is_disabled"] != true;
}

fn text(parameters: &Value) -> Result<Parsed, Refusal> {
    let markup = string(parameters, "text");
    require(!markup.is_empty(), "message text is empty")?;
    require(markup.len() <= 32_768, "text is too long")?;
    let mut parsed = match string(parameters, "parse_mode") {
        "" => Parsed {
            text: markup.to_owned(),
            code: Vec::new(),
        },
        "HTML" => html::parse(markup)
            .map_err(|cause| Refusal::malformed(&format!("can't parse entities: {cause}")))?,
        _ => return Err(Refusal::malformed("unsupported parse_mode")),
    };
    parsed.text = html::alter(&parsed.text)
        .trim_matches([' ', '\n'])
        .to_owned();
    require(!parsed.text.is_empty(), "text must be non-empty")?;
    require(parsed.text.chars().count() <= 4096, "message is too long")?;
    Ok(parsed)
}

fn keyboard(parameters: &Value) -> Result<Vec<Vec<Button>>, Refusal> {
    let rows = items(&parameters["reply_markup"]["inline_keyboard"]);
    rows.map(|row| items(row).map(button).collect()).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn button(button: &Value) -> Result<Button, Refusal> {
    let (label, data) = (string(button, "text"), string(button, "callback_data"));
    let styles = ["", "danger", "success", "primary"];
    require(!label.is_empty(), "button text is empty")?;
    require((1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?;
    require(
        styles.contains(&string(button, "style")),
        "invalid button style",
    )?;
    Ok(Button {
        label: html::alter(label),
        data: data.to_owned(),
    })
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    holds
        .then_some(())
        .ok_or_else(|| Refusal::malformed(otherwise))
}
