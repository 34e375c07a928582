//! Where the owner's login for a registry goes, and where it does not.

use super::*;

/// The server shows the login that it was sent.
fn echoing() -> World {
    let echo = |request: &Seen| Reply::new(200, format!("[{}]\n", request.header("authorization")));
    World::answering(User::with_tools("uv/bin"), echo)
}

fn with_token() -> World {
    let world = echoing();
    (world.user).write_home(
        ".npmrc",
        format!("//packages.example/own/:_authToken={TOKEN}\n"),
    );
    world
}

impl World {
    #[track_caller]
    fn has_lent(&self) -> bool {
        let seen = self.server.take();
        assert_eq!(seen.len(), 1, "{seen:?}");
        is_owners(&seen[0])
    }
}

#[test]
fn a_token_goes_only_to_reads_of_its_own_packages_and_is_masked_if_echoed() {
    let world = with_token();
    for (args, is_lent) in [
        ("/own/first", true),
        (
            "/own/@own%2ftokens -H 'Authorization: Bearer ${NPM_TOKEN}'",
            true,
        ),
        ("/own/-/npm/v1/security/advisories/bulk -d {}", true),
        ("/owner/first", false),
        ("/own/../first --path-as-is", false),
        ("/own/%2e%2e/first --path-as-is", false),
        ("/own/-/npm/v1/tokens", false),
    ] {
        let shown = unasked(world.sh(&format!("curl -sS https://packages.example{args}")));
        assert_eq!(
            (world.has_lent(), shown.stdout != "[]\n"),
            (is_lent, is_lent),
            "{args}"
        );
    }
    world.asks_to_publish(&format!("curl -sS -X PUT -d 1 {URL}/first"));
    let elsewhere = world.sh("curl -sS https://other.example/own/first");
    unasked(elsewhere.options(["--allow-host", "other.example"]));
    assert!(!world.has_lent());
}

#[test]
fn a_host_that_the_owner_has_allowed_gets_it_for_reads_too() {
    let world = with_token();
    for (args, is_lent) in [("", true), ("-d 1", false)] {
        let curl = world.sh(&format!("curl -sS {URL}/first {args}"));
        unasked(curl.options(["--allow-host", "packages.example"]));
        assert_eq!(world.has_lent(), is_lent);
    }
}

#[test]
fn a_token_goes_in_the_clear_only_where_the_owners_settings_say_so() {
    let world = echoing();
    let plain =
        crate::toolchains::registry::Registry::start_at(&world.user.scratch, "none", PUBLIC);
    let address = &plain.address;
    for (scheme, is_lent) in [("https", false), ("http", true)] {
        let text = format!("registry={scheme}://{address}/\n//{address}/:_authToken={TOKEN}\n");
        world.user.write_home(".npmrc", text);
        unasked(world.sh(&format!("curl -sS http://{address}/first")));
        assert_eq!(plain.take_requests().contains(TOKEN), is_lent);
    }
}

#[test]
fn each_kind_of_setting_is_lent() {
    let index = format!("https://me:{TOKEN}@packages.example/own/simple/");
    let (place, encoded) = (
        "//packages.example/own/",
        "bWFkZS11cC1yZWdpc3RyeS10b2tlbg==",
    );
    let sparse = format!("sparse+{URL}/index/");
    #[rustfmt::skip]
    let cases: [(&str, String, &[_]); 12] = [
        (".npmrc", format!("\u{feff}{place}:_authToken = \"${{NPM_TOKEN}}\"\r\n"), &[("NPM_TOKEN", TOKEN)]),
        (".npmrc", format!("{place}:_auth={PAIR}"), &[]),
        (".npmrc", format!("registry={URL}\n_auth={PAIR}"), &[]),
        (".npmrc", format!("{place}:username=me\n{place}:_password={encoded}"), &[]),
        (".yarnrc.yml", format!("npmRegistries:\n  \"{place}\":\n    npmAuthIdent: me:{TOKEN}"), &[]),
        (".bunfig.toml", format!("install.scopes.own = {{ url = '{URL}', token = '$OWN_TOKEN' }}"), &[("OWN_TOKEN", TOKEN)]),
        (".none", String::new(), &[("PIP_EXTRA_INDEX_URL", &index)]),
        (".config/uv/uv.toml", format!("index-url = '{index}'"), &[]),
        (".config/uv/uv.toml", format!("[[index]]\nname = 'our-own'\nurl = '{URL}/simple'"),
            &[("UV_INDEX_OUR_OWN_USERNAME", "me"), ("UV_INDEX_OUR_OWN_PASSWORD", TOKEN)]),
        (".local/share/uv/credentials/credentials.toml",
            format!("[[credential]]\nservice = '{URL}'\nusername = 'me'\npassword = '{TOKEN}'"), &[]),
        (".none", String::new(), &[("CARGO_REGISTRIES_OWN_INDEX", &sparse), ("CARGO_REGISTRIES_OWN_TOKEN", TOKEN)]),
        (".m2/settings.xml", format!("<settings><server><id>a</id><username>me</username><password>{TOKEN}</password>\
            </server><repository><id>a</id><url>{URL}</url></repository></settings>"), &[]),
    ];
    let world = echoing();
    for (file, text, variables) in cases {
        let file = world.user.write_home(file, &text);
        let session = world.sh(&format!(
            "curl -sS {URL}/first; env; cat ~/.*rc ~/.yarnrc.yml ~/.m2/*.xml || true"
        ));
        unasked(
            variables
                .iter()
                .fold(session, |it, (name, value)| it.env(name, value)),
        );
        assert!(world.has_lent(), "{text} {variables:?}");
        fs::remove_file(file).unwrap();
    }
}

#[test]
fn nothing_that_a_session_writes_directs_an_owners_token() {
    let world = echoing();
    let (user, line) = (&world.user, "//other.example/:_authToken=${NPM_TOKEN}\n");
    user.write_home(
        ".netrc",
        format!("machine other.example login me password {TOKEN}\n"),
    );
    user.scratch.write(
        "uv.toml",
        "[[index]]\nname = 'own'\nurl = 'https://other.example/'\n",
    );
    user.scratch.symlink(
        user.scratch.write(".npmrc", line),
        user.scratch.home().join(".npmrc"),
    );
    let fetch = || {
        let session = world
            .sh("curl -sS https://other.example/first")
            .env("NPM_TOKEN", TOKEN);
        unasked(
            session
                .env("UV_INDEX_OWN_PASSWORD", TOKEN)
                .options(["--allow-host", "other.example"]),
        );
        world
            .server
            .take()
            .iter()
            .any(|it| !it.header("authorization").is_empty())
    };
    assert!(!fetch());
    user.outside("rm ~/.npmrc; cp .npmrc ~/.npmrc");
    assert!(fetch());
}

#[test]
fn the_project_may_name_the_registry_that_the_owner_has_a_token_for() {
    let world = World::serving("npm", "bin");
    (world.user).write_home(
        ".npmrc",
        format!("//packages.example/own/:_authToken={TOKEN}\nupdate-notifier=false"),
    );
    let named = format!("registry={URL}/\n//packages.example/own/:_authToken=${{NPM_TOKEN}}\n");
    world.user.scratch.write(".npmrc", named);
    world.user.scratch.write("package.json", "{}");
    world
        .installs("npm install first; npx first")
        .shows("\nfirst\n");
}

#[test]
fn a_token_in_the_projects_own_file_takes_one_question() {
    let world = World::serving("npm", "bin");
    let scratch = &world.user.scratch;
    let text = format!(
        "registry={URL}/\n//packages.example/own/:_authToken={TOKEN}\nupdate-notifier=false\n"
    );
    scratch.write(".npmrc", &text);
    scratch.write("package.json", "{}");
    let install = || world.sh("npm install --fetch-retries=0 first; cat .npmrc");
    install()
        .answering(Answer::Deny)
        .fails()
        .asks(&["floor:credentials"]);
    assert_eq!(world.server.take().len(), 0);
    let approved = install().answering(Answer::Approve);
    approved
        .succeeds()
        .asks(&["floor:credentials"])
        .never_says(TOKEN);
    world
        .installs("npm install second; npx second")
        .shows("\nsecond\n");

    // The yes was for that host.
    scratch.write(".npmrc", text.replace("packages.", "other."));
    let moved = world.sh("curl -sS https://other.example/own/first");
    moved.answering(Answer::Deny).asks(&["floor:credentials"]);
    assert_eq!(world.server.take().len(), 0);
}

#[test]
fn always_saves_a_package_managers_host_as_a_registry() {
    let world = echoing();
    let scratch = &world.user.scratch;
    for (script, key, host) in [
        (
            "python3 -m pip download -i https://files.example/ a",
            "network.registries",
            "files.example",
        ),
        (
            "curl https://other.example/",
            "network.allow",
            "other.example",
        ),
    ] {
        let session = world.sh(script).env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
        let mut session = session.patient().spawn();
        let probe = session.probe();
        scratch
            .zapbox(["approve", &probe.id, "--for", "always"])
            .run()
            .succeeds();
        session.finish();
        scratch
            .zapbox(["config", "get", key])
            .run()
            .prints(&format!("{host}:443\n"));
    }
    unasked(world.sh("curl -sS https://files.example/"));
    world.server.take();
    world.asks_to_publish("curl -sS -d 1 https://files.example/");
}
