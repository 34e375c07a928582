//! From a request to its result.

use serde_json::{Value, json};

use super::chat::{Chat, ChatKind, Message, Standing, Topic};
use super::files::File;
use super::messages::require;
use super::people::OWNER;
use super::refusal::Refusal;
use super::schema::{self, integer, string};
use super::updates;
use super::world::{BOT, Shared, World, merged, user};

pub(super) struct Call {
    pub token: String,
    pub method: String,
    pub parameters: Value,
    pub upload: Option<File>,
}

impl Call {
    /// The checks that come before any method, and before any planned fault.
    pub fn admit(&self, world: &World) -> Result<(), Refusal> {
        world.check_token(&self.token)?;
        schema::check(&self.method, &self.parameters)
    }

    pub fn perform(&self, shared: &Shared) -> Result<Value, Refusal> {
        match &*self.method {
            "getUpdates" => updates::get(shared, self),
            "sendDocument" => {
                shared.change(|world| world.send_document(&self.parameters, self.upload.as_ref()))
            }
            method => shared.change(|world| world.perform(method, &self.parameters)),
        }
    }
}

impl World {
    pub fn check_token(&self, token: &str) -> Result<(), Refusal> {
        let invalid = |status| Refusal::new(status, "Unauthorized: invalid token specified");
        let (id, _) = (token.split_once(':'))
            .filter(|_| token.len() <= 80 && !token.starts_with('0'))
            .ok_or_else(|| invalid(401))?;
        match id.parse::<u64>() {
            Err(_) => Err(invalid(421)),
            Ok(id) if id >= 1 << 54 => Err(invalid(401)),
            Ok(_) if token != self.token => Err(Refusal::new(401, "Unauthorized")),
            Ok(_) => Ok(()),
        }
    }

    fn perform(&mut self, method: &str, parameters: &Value) -> Result<Value, Refusal> {
        match method {
            "getMe" => Ok(merged(user(BOT), json!({"can_join_groups": true}))),
            "getWebhookInfo" => Ok(self.queue.webhook_info()),
            "deleteWebhook" => {
                (self.queue).delete_webhook(parameters["drop_pending_updates"] == true);
                Ok(json!(true))
            }
            "sendMessage" => self.send_message(parameters),
            "editMessageText" | "editMessageReplyMarkup" => self.edit_message(parameters),
            "answerCallbackQuery" => self.answer_query(parameters),
            "getFile" => self.get_file(parameters),
            schema::DOWNLOAD => (self.download(parameters).map(|bytes| json!(bytes.len())))
                .ok_or_else(|| Refusal::new(404, "Not Found")),
            "setMyCommands" => self.set_menu(parameters),
            "getChat" => self.get_chat(parameters),
            "getChatMember" => self.get_member(parameters),
            "createForumTopic" => self.create_topic(parameters),
            "reopenForumTopic" => self.reopen_topic(parameters),
            _ => unreachable!("{method} is in the schema and has no effect"),
        }
    }

    fn answer_query(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let too_old = "query is too old and response timeout expired or query ID is invalid";
        let text = string(parameters, "text");
        require(text.chars().count() <= 200, "MESSAGE_TOO_LONG")?;
        let query = (self.queries.iter_mut())
            .find(|query| query.id == string(parameters, "callback_query_id"))
            .ok_or_else(|| Refusal::malformed(too_old))?;
        if query.expired || query.answer.is_some() {
            return Err(Refusal::bad(too_old));
        }
        query.answer = Some(text.to_owned());
        Ok(json!(true))
    }

    fn set_menu(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let commands = parameters["commands"]
            .as_array()
            .expect("a checked parameter");
        require(commands.len() <= 100, "BOT_COMMANDS_TOO_MUCH")?;
        let checked = commands.iter().map(|command| {
            let name = string(command, "command");
            let is_plain = name
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
            require(
                is_plain && (1..=32).contains(&name.len()),
                "BOT_COMMAND_INVALID",
            )?;
            let length = string(command, "description").chars().count();
            require(
                (1..=256).contains(&length),
                "BOT_COMMAND_DESCRIPTION_INVALID",
            )?;
            Ok(name.to_owned())
        });
        self.menu = checked.collect::<Result<_, _>>()?;
        Ok(json!(true))
    }

    fn joined(&mut self, parameters: &Value) -> Result<&mut Chat, Refusal> {
        let chat = self.chat(integer(parameters, "chat_id"))?;
        chat.admit()?;
        Ok(chat)
    }

    fn get_chat(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let details = json!({
            "accent_color_id": 0, "max_reaction_count": 11,
            "accepted_gift_types": {
                "unlimited_gifts": false, "limited_gifts": false, "unique_gifts": false,
                "premium_subscription": false, "gifts_from_channels": false,
            },
        });
        Ok(merged(self.joined(parameters)?.json(), details))
    }

    fn get_member(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let chat = self.joined(parameters)?;
        Ok(match integer(parameters, "user_id") {
            BOT => chat.standing.json(),
            OWNER if chat.kind != ChatKind::Private => {
                json!({"status": "creator", "user": user(OWNER), "is_anonymous": false})
            }
            id => json!({"status": "member", "user": user(id)}),
        })
    }

    fn managed_forum(&mut self, parameters: &Value, verb: &str) -> Result<&mut Chat, Refusal> {
        let chat = self.joined(parameters)?;
        if chat.kind != ChatKind::Forum {
            return Err(Refusal::bad("the chat is not a forum"));
        }
        if chat.standing != Standing::TopicManager {
            return Err(Refusal::bad(&format!(
                "not enough rights to {verb} a topic"
            )));
        }
        Ok(chat)
    }

    /// A topic's id is that of its first message, which counts against the rate limit.
    fn create_topic(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let name = string(parameters, "name").trim().to_owned();
        require(
            (1..=128).contains(&name.chars().count()),
            "TOPIC_TITLE_INVALID",
        )?;
        self.managed_forum(parameters, "create")?;
        let chat = self.write_to(parameters)?;
        let first = self.open_topic(chat, BOT, name);
        let topic = self.chats[&chat].topics[&first.id].json();
        Ok(merged(topic, json!({"message_thread_id": first.id})))
    }

    /// Returns the topic's first message.
    pub fn open_topic(&mut self, chat: i64, by: i64, name: String) -> Message {
        let mut first = self.draft(chat, by, None);
        first.thread = Some(first.id);
        let topic = Topic {
            name,
            closed: false,
        };
        let topics = &mut self.chat(chat).expect("a known chat").topics;
        topics.insert(first.id, topic);
        self.messages.push(first.clone());
        first
    }

    fn reopen_topic(&mut self, parameters: &Value) -> Result<Value, Refusal> {
        let topics = &mut self.managed_forum(parameters, "reopen")?.topics;
        let topic = (topics.get_mut(&integer(parameters, "message_thread_id")))
            .ok_or_else(|| Refusal::bad("TOPIC_ID_INVALID"))?;
        if !std::mem::take(&mut topic.closed) {
            return Err(Refusal::bad("TOPIC_NOT_MODIFIED"));
        }
        Ok(json!(true))
    }
}
