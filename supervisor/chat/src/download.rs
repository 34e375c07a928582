//! Fetches a bundle or its signature.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use reqwest::blocking::Client;
use zapbox_base::Shown;
use zapbox_policy::Bundle;

/// From the first connection to the last byte, redirects included.
const LONGEST: Duration = Duration::from_secs(20);

/// No error repeats the address, which may hold a token.
pub fn download(address: &str) -> Result<Vec<u8>, String> {
    zapbox_session::prepare_tls();
    // `https_only` holds for redirects too.
    let client = Client::builder().https_only(true).referer(false).build();
    let answer = client.and_then(|it| it.get(address).timeout(LONGEST).send());
    let answer = answer.map_err(|error| match error.is_redirect() {
        true => "it redirects to plain http, or too often".to_owned(),
        false => first_cause(&error.without_url()),
    })?;
    if !answer.status().is_success() {
        return Err(format!("the server answers {}", answer.status()));
    }
    let mut bytes = Vec::new();
    let mut capped = answer.take(Bundle::LARGEST as u64 + 1);
    (capped.read_to_end(&mut bytes)).map_err(|error| first_cause(&error))?;
    match capped.limit() {
        0 => Err(format!("it is larger than {} KiB", Bundle::LARGEST >> 10)),
        _ => Ok(bytes),
    }
}

fn first_cause(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => first_cause(cause),
        None => Shown::text(error.to_string().as_ref()).to_string(),
    }
}
