//! Files, to the chat and from it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::json;
use zapbox_base::Shown;

use super::types::Message;
use super::{Api, ApiError};
use crate::message::Attachment;
use crate::page::shorten;
use crate::platform::Upload;

const LARGEST_DOWNLOAD: u64 = 20 << 20;

const LONGEST_TRANSFER: Duration = Duration::from_secs(5 * 60);
const LONGEST_NAME: usize = 120;

/// Each is worded for the chat.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(
        "the file is larger than the {} MiB that Telegram lets a bot download; send a smaller one",
        LARGEST_DOWNLOAD >> 20
    )]
    TooBig,
    #[error("the file did not arrive ({0}); send it again")]
    Api(#[from] ApiError),
    #[error("the file cannot be saved: {0}")]
    Save(#[from] io::Error),
}

impl Api {
    /// Saves an attachment as the new file `into`. A failure leaves no part of it.
    pub async fn download(
        &self,
        attachment: &Attachment,
        into: &Path,
    ) -> Result<(), DownloadError> {
        if attachment.size > Some(LARGEST_DOWNLOAD) {
            return Err(DownloadError::TooBig);
        }
        let path = self.file_path(&attachment.file_id).await?;
        let mut file = zapbox_store::create_private_file(into)?;
        let result = self.fetch(&path, &mut file).await;
        if result.is_err() {
            fs::remove_file(into)?;
        }
        result
    }

    pub(super) async fn send_document(
        &self,
        chat: &str,
        topic: Option<&str>,
        upload: Upload,
    ) -> Result<Message, ApiError> {
        let mut fields = vec![("chat_id", chat.to_string())];
        fields.extend(topic.map(|topic| ("message_thread_id", topic.to_string())));
        fields.push(("disable_notification", upload.is_silent.to_string()));
        // Random, so that whoever wrote the file cannot end its part and add a `chat_id`.
        let boundary = crate::buttons::random_hex()
            .map_err(|cause| ApiError::Unreachable(cause.to_string()))?;
        let kind = format!("multipart/form-data; boundary={boundary}");
        let request = (self.post("sendDocument").header(CONTENT_TYPE, kind))
            .body(form(&boundary, &fields, upload))
            .timeout(LONGEST_TRANSFER);
        self.exchange(request).await
    }

    async fn file_path(&self, id: &str) -> Result<String, DownloadError> {
        #[derive(Deserialize)]
        struct Found {
            file_path: String,
        }
        match self.call("getFile", json!({"file_id": id})).await {
            Ok(Found { file_path }) => Ok(file_path),
            Err(ApiError::FileTooBig) => Err(DownloadError::TooBig),
            Err(cause) => Err(cause.into()),
        }
    }

    async fn fetch(&self, path: &str, file: &mut File) -> Result<(), DownloadError> {
        let request = self.get_file(path).timeout(LONGEST_TRANSFER);
        let mut response = request.send().await.map_err(|error| self.failed(error))?;
        if !response.status().is_success() {
            return Err(ApiError::Server(format!("it answers {}", response.status())).into());
        }
        let mut size = 0;
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failed(error))? {
            size += chunk.len() as u64;
            if size > LARGEST_DOWNLOAD {
                return Err(DownloadError::TooBig);
            }
            file.write_all(&chunk)?;
        }
        Ok(())
    }
}

/// Built around the file's own bytes, so that a large one is in memory only once.
fn form(boundary: &str, fields: &[(&str, String)], upload: Upload) -> Vec<u8> {
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let mut head = String::new();
    for (name, value) in fields {
        head += &format!("{part}\"{name}\"\r\n\r\n{value}\r\n");
    }
    head += &format!(
        "{part}\"document\"; filename=\"{}\"\r\nContent-Type: application/octet-stream\r\n\r\n",
        header_name(&upload.name)
    );
    let tail = format!("\r\n--{boundary}--\r\n");
    let mut body = upload.bytes;
    body.reserve_exact(head.len() + tail.len());
    body.splice(..0, head.into_bytes());
    body.extend_from_slice(tail.as_bytes());
    body
}

/// A name with nothing that ends a header, is decoded by the server or hides its extension.
fn header_name(name: &str) -> String {
    let is_plain = |c| Shown::is_visible(c) && !matches!(c, '"' | '\\' | '/' | '%' | ';');
    match shorten(name.trim(), LONGEST_NAME).replace(|c| !is_plain(c), "_") {
        name if name.is_empty() => "file".to_owned(),
        name => name,
    }
}
