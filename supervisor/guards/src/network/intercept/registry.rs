//! What a package registry is sent with no question: fetches, searches and audits.

use hyper::Method;
use hyper::http::request::Parts;

use super::exchange::{Kind, has_small_head, only_fetches, plain_path};

/// The ends of the paths that only read, but take their question in a body.
const QUERIES: [&str; 4] = [
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits",
    "/-/npm/v1/security/audits/quick",
    // Cargo may keep an index in git.
    "/git-upload-pack",
];
/// An audit of 10,000 packages, with their hashes and uncompressed, is about half of this.
const LARGEST_QUERY: usize = 4 << 20;

pub fn kind_of(head: &Parts, size: Option<u64>) -> Kind {
    let is_query = |path: &str| QUERIES.iter().any(|end| path.ends_with(end));
    if only_fetches(head, size) {
        Kind::Ordinary
    } else if head.method == Method::POST
        && has_small_head(head)
        && plain_path(head).is_some_and(is_query)
    {
        Kind::Bounded(LARGEST_QUERY)
    } else {
        Kind::Upload(", a registry that it may only read")
    }
}
