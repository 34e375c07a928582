//! All that zapbox knows of Telegram.

mod address;
mod api;
pub mod connect;
mod courier;
mod error;
mod files;
mod html;
pub mod link;
pub(crate) mod markdown;
mod poll;
mod token;
pub mod types;

pub(crate) use address::Address;
pub use address::DEFAULT_API_URL;
pub use api::Api;
pub(crate) use courier::{Courier, limit};
pub use error::ApiError;
pub use files::{DownloadError, LARGEST_UPLOAD, Upload};
pub(crate) use poll::Poller;
pub use token::{Token, TokenError};
