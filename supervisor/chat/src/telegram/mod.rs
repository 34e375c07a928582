//! All that zapbox knows of Telegram.

mod api;
pub mod connect;
mod error;
mod events;
mod files;
mod html;
mod markdown;
mod platform;
mod token;
mod types;

pub use api::{Api, DEFAULT_API_URL};
pub use error::ApiError;
pub use files::DownloadError;
pub use token::{Token, TokenError};
