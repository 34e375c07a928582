//! A download that a registry redirects needs no question, and opens no way to that host.

use super::*;

fn redirecting() -> World {
    let world = World::answering(User::with_tools("uv/bin"), |request| {
        let to = |url: &str| Reply::new(302, "").header("location", url);
        match (request.host(), request.path()) {
            ("packages.example", "/own/inner") => to("https://inner.example/file"),
            ("packages.example", "/own/page") => to("https://files.example/page"),
            ("packages.example", _) => to("https://files.example/file?signed=1"),
            (_, "/page") => Reply::new(200, "links").header("content-type", "text/html"),
            _ => Reply::new(200, "content\n"),
        }
    });
    (world.user).write_home(
        ".npmrc",
        format!("//packages.example/own/:_authToken={TOKEN}\n"),
    );
    world
}

#[test]
fn the_file_is_fetched_with_nothing_of_the_sessions_and_no_login() {
    let world = redirecting();
    let script = format!("curl -sSL -r 0-7 -H 'X-Note: private' -A private {URL}/first");
    unasked(world.sh(&script)).prints("content\n");
    let fetched = world.server.take().remove(1);
    assert_eq!(
        (fetched.host(), fetched.header("range")),
        ("files.example", "bytes=0-7")
    );
    assert!(fetched.holds("signed=1") && !fetched.holds("private") && !is_owners(&fetched));

    let again = world.sh(&format!(
        "{script}; curl -sS https://files.example/file?signed=1"
    ));
    again.answering(Answer::Deny).asks(&[NETWORK]);
}

#[test]
fn a_redirect_that_the_session_may_have_chosen_asks() {
    let world = redirecting();
    for args in [
        "first?to=any",
        "%46iles.example",
        "first -H 'X-Forwarded-Host: files.example'",
        "inner",
    ] {
        let curl = world.sh(&format!("curl -sSL {URL}/{args}"));
        curl.answering(Answer::Deny).asks(&[NETWORK]);
        assert_eq!(world.server.take().len(), 1, "{args}");
    }
    let page = world.sh(&format!("curl -sSL {URL}/page"));
    page.answering(Answer::Approve)
        .asks(&[NETWORK])
        .prints("links");

    world.server.take();
    world
        .user
        .scratch
        .configure("[network]\ndeny = ['files.example']");
    world.sh(&format!("curl -sSL {URL}/first")).run().fails();
    assert_eq!(world.server.take().len(), 1);
}
