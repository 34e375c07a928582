//! The methods and parameters that the fake knows. Telegram ignores a misspelt parameter; we do not.

use serde_json::Value;

use super::refusal::Refusal;

#[derive(Clone, Copy)]
enum Type {
    Integer,
    Text,
    Flag,
    List(&'static Type),
    Object(Fields),
}
use Type::{Flag, Integer, List, Object, Text};

/// A name that ends in `?` is optional.
type Fields = &'static [(&'static str, Type)];

const BUTTON: Type = Object(&[("text", Text), ("callback_data", Text), ("style?", Text)]);
const KEYBOARD: Type = Object(&[("inline_keyboard", List(&List(&BUTTON)))]);
const PREVIEWS: Type = Object(&[("is_disabled?", Flag)]);
const REPLY: Type = Object(&[
    ("message_id", Integer),
    ("allow_sending_without_reply?", Flag),
]);

const COMMAND: Type = Object(&[("command", Text), ("description", Text)]);

/// Not a method of the API: the name under which a download is listed, and can be made to fail.
pub(super) const DOWNLOAD: &str = "download";

fn parameters(method: &str) -> Option<Fields> {
    Some(match method {
        "getMe" | "getWebhookInfo" => &[],
        "getUpdates" => &[
            ("offset?", Integer),
            ("limit?", Integer),
            ("timeout?", Integer),
            ("allowed_updates?", List(&Text)),
        ],
        "deleteWebhook" => &[("drop_pending_updates?", Flag)],
        "sendMessage" => &[
            ("chat_id", Integer),
            ("message_thread_id?", Integer),
            ("text", Text),
            ("parse_mode?", Text),
            ("link_preview_options?", PREVIEWS),
            ("disable_notification?", Flag),
            ("reply_parameters?", REPLY),
            ("reply_markup?", KEYBOARD),
        ],
        "editMessageText" => &[
            ("chat_id", Integer),
            ("message_id", Integer),
            ("text", Text),
            ("parse_mode?", Text),
            ("link_preview_options?", PREVIEWS),
            ("reply_markup?", KEYBOARD),
        ],
        "editMessageReplyMarkup" => &[
            ("chat_id", Integer),
            ("message_id", Integer),
            ("reply_markup?", KEYBOARD),
        ],
        "answerCallbackQuery" => &[
            ("callback_query_id", Text),
            ("text?", Text),
            ("show_alert?", Flag),
        ],
        "sendDocument" => &[
            ("chat_id", Integer),
            ("message_thread_id?", Integer),
            ("document", Text),
            ("disable_notification?", Flag),
        ],
        "getFile" => &[("file_id", Text)],
        DOWNLOAD => &[("file_path", Text)],
        "setMyCommands" => &[("commands", List(&COMMAND))],
        "getChat" => &[("chat_id", Integer)],
        "getChatMember" => &[("chat_id", Integer), ("user_id", Integer)],
        "createForumTopic" => &[("chat_id", Integer), ("name", Text)],
        "reopenForumTopic" => &[("chat_id", Integer), ("message_thread_id", Integer)],
        _ => return None,
    })
}

pub(super) fn check(method: &str, given: &Value) -> Result<(), Refusal> {
    let Some(fields) = parameters(method) else {
        return Err(Refusal::new(404, "Not Found: method not found").violation());
    };
    conform(method, given, Object(fields)).map_err(|cause| Refusal::malformed(&cause))
}

fn conform(name: &str, value: &Value, wanted: Type) -> Result<(), String> {
    match (wanted, value) {
        (Integer, _) if value.is_i64() => Ok(()),
        (Text, Value::String(_)) | (Flag, Value::Bool(_)) => Ok(()),
        (List(item), Value::Array(items)) => {
            (items.iter()).try_for_each(|value| conform(name, value, *item))
        }
        (Object(fields), Value::Object(given)) => {
            let missing = |field: &str| !field.ends_with('?') && !given.contains_key(field);
            if let Some((field, _)) = fields.iter().find(|(field, _)| missing(field)) {
                return Err(format!("{name} lacks {field}"));
            }
            given.iter().try_for_each(|(key, value)| {
                let known = (fields.iter()).find(|(field, _)| field.trim_end_matches('?') == key);
                let (_, wanted) = known.ok_or_else(|| format!("{name} takes no {key}"))?;
                conform(key, value, *wanted)
            })
        }
        _ => Err(format!("{name} cannot be {value}")),
    }
}

/// An integer that [`check`] has found present.
pub(super) fn integer(parameters: &Value, name: &str) -> i64 {
    parameters[name].as_i64().expect("a checked parameter")
}

/// A string parameter, empty if it is absent.
pub(super) fn string<'a>(parameters: &'a Value, name: &str) -> &'a str {
    parameters[name].as_str().unwrap_or_default()
}
