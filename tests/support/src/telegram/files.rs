//! Documents and photos, in both directions.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::chat::Message;
use super::messages::require;
use super::refusal::Refusal;
use super::schema::string;
use super::world::{BOT, World, merged};

const LARGEST_DOWNLOAD: usize = 20 << 20;
const LARGEST_UPLOAD: usize = 50 << 20;
/// Ends the id of a photo's smallest size.
const THUMBNAIL: &str = "-small";

/// What a message carries besides its text.
#[derive(Clone)]
pub struct File {
    /// A photo has none.
    pub name: Option<String>,
    pub bytes: Arc<[u8]>,
}

impl fmt::Debug for File {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}, {} bytes", self.name, self.bytes.len())
    }
}

impl File {
    /// The fields that it adds to its message.
    pub(super) fn json(&self, message: &Message) -> Value {
        let id = file_id(message);
        let Some(name) = &self.name else {
            let size = |id: &str, bytes, side: u32| {
                merged(sized(id, bytes), json!({"width": side, "height": side}))
            };
            let small = size(&format!("{id}{THUMBNAIL}"), THUMBNAIL.len(), 90);
            return json!({"photo": [small, size(&id, self.bytes.len(), 1280)]});
        };
        json!({"document": merged(sized(&id, self.bytes.len()), json!({"file_name": name}))})
    }
}

fn file_id(message: &Message) -> String {
    format!("file{}_{}", message.chat, message.id)
}

fn sized(id: &str, bytes: usize) -> Value {
    json!({"file_id": id, "file_unique_id": format!("unique-{id}"), "file_size": bytes})
}

impl World {
    pub fn send_document(
        &mut self,
        parameters: &Value,
        upload: Option<&File>,
    ) -> Result<Value, Refusal> {
        let file =
            upload.ok_or_else(|| Refusal::malformed("there is no document in the request"))?;
        require(!file.bytes.is_empty(), "file must be non-empty")?;
        if file.bytes.len() > LARGEST_UPLOAD {
            return Err(Refusal::new(413, "Request Entity Too Large").violation());
        }
        let chat = self.write_to(parameters)?;
        let thread = self.thread(chat, parameters["message_thread_id"].as_i64())?;
        let message = Message {
            file: Some(file.clone()),
            silent: parameters["disable_notification"] == true,
            ..self.draft(chat, BOT, thread)
        };
        let described = self.describe(&message);
        self.messages.push(message);
        Ok(described)
    }

    pub fn get_file(&self, parameters: &Value) -> Result<Value, Refusal> {
        let id = string(parameters, "file_id");
        let bytes = (self.bytes(id)).ok_or_else(|| Refusal::bad("invalid file_id"))?;
        if bytes.len() > LARGEST_DOWNLOAD {
            return Err(Refusal::bad("file is too big"));
        }
        let path = json!({"file_path": format!("documents/{id}")});
        Ok(merged(sized(id, bytes.len()), path))
    }

    /// What is served at a path that `getFile` gave.
    pub fn download(&self, parameters: &Value) -> Option<Arc<[u8]>> {
        let bytes = self.bytes(string(parameters, "file_path").strip_prefix("documents/")?)?;
        (bytes.len() <= LARGEST_DOWNLOAD).then_some(bytes)
    }

    fn bytes(&self, id: &str) -> Option<Arc<[u8]>> {
        if id.ends_with(THUMBNAIL) {
            return Some(THUMBNAIL.as_bytes().into());
        }
        let message = self.messages.iter().find(|it| file_id(it) == id)?;
        Some(Arc::clone(&message.file.as_ref()?.bytes))
    }
}

/// Reads `multipart/form-data`. A file stands in the parameters as its name.
pub(super) fn read_form(body: &[u8], boundary: &str) -> Option<(Value, Option<File>)> {
    let (mut parameters, mut upload) = (json!({}), None);
    let delimiter = format!("\r\n--{boundary}");
    let mut rest = body.strip_prefix(&delimiter.as_bytes()[2..])?;
    while rest != b"--\r\n" {
        let (part, after) = split(rest.strip_prefix(b"\r\n")?, &delimiter)?;
        let (head, content) = split(part, "\r\n\r\n")?;
        let disposition = str::from_utf8(head).ok()?.lines().next()?;
        let named = disposition.strip_prefix("Content-Disposition: form-data; name=")?;
        let (name, value) = match named.split('"').collect::<Vec<_>>()[..] {
            ["", name, ""] => {
                let text = str::from_utf8(content).ok()?;
                (name, serde_json::from_str(text).unwrap_or(json!(text)))
            }
            ["", name, "; filename=", file, ""] if upload.is_none() => {
                upload = Some(File {
                    name: Some(file.to_owned()),
                    bytes: content.into(),
                });
                (name, json!(file))
            }
            _ => return None,
        };
        let earlier = parameters.as_object_mut()?.insert(name.to_owned(), value);
        rest = earlier.is_none().then_some(after)?;
    }
    Some((parameters, upload))
}

fn split<'a>(bytes: &'a [u8], at: &str) -> Option<(&'a [u8], &'a [u8])> {
    let start = (bytes.windows(at.len())).position(|window| window == at.as_bytes())?;
    Some((&bytes[..start], &bytes[start + at.len()..]))
}
