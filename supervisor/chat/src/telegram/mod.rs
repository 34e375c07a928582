//! All that zapbox knows of Telegram.

mod address;
mod api;
pub mod connect;
mod error;
pub mod link;
mod token;
pub mod types;

pub use address::DEFAULT_API_URL;
pub use api::Api;
pub use error::ApiError;
pub use token::{Token, TokenError};
