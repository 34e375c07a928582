//! Where a bundle comes from: a file or an https address, with its signature beside it.

use zapbox_base::Context;

use crate::file::{decode, read_bounded};

/// Fetches an https address, within bounds of size and time. Its error is safe to show.
pub type Download = fn(&str) -> Result<Vec<u8>, String>;

/// What a source holds. Nothing in it is verified yet.
pub struct Fetched {
    pub bytes: Vec<u8>,
    pub signature: String,
}

/// `source`, as it can be found again from any folder.
pub fn absolute(context: &Context, source: &str) -> Result<String, String> {
    match source.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => {
            Ok(format!("https://{rest}"))
        }
        Some(_) => Err("its source must be a file, or an address that starts with https://".into()),
        None => {
            let path = (context.absolute(source.as_ref())).map_err(|cause| cause.to_string())?;
            (path.into_os_string().into_string()).map_err(|_| "its path is not UTF-8".into())
        }
    }
}

pub fn fetch(source: &str, download: Download) -> Result<Fetched, String> {
    let (get, end) = match source.starts_with("https://") {
        true => (download, source.find(['?', '#'])),
        false => (read_file as Download, None),
    };
    let (path, query) = source.split_at(end.unwrap_or(source.len()));
    let bytes = get(source).map_err(|cause| format!("its source cannot be read: {cause}"))?;
    let signature = (get(&format!("{path}.minisig{query}")).and_then(decode))
        .map_err(|cause| format!("the .minisig signature beside it cannot be read: {cause}"))?;
    Ok(Fetched { bytes, signature })
}

fn read_file(path: &str) -> Result<Vec<u8>, String> {
    read_bounded(path.as_ref(), true).map_err(|cause| cause.to_string())
}
