//! Tools that keep things in the user's home work with no flag, and leave the real home alone.

use crate::agents::offline::Offline;
use crate::internet::{Internet, PUBLIC};
use crate::toolchains::registry::Registry;
use crate::toolchains::{User, node_user};

use super::MORE;

/// With no network, since several of these would report to their makers.
fn user() -> (User, Offline) {
    let (mut user, offline) = (User::with_tools("bin"), Offline::enter());
    user.path = super::path();
    (user, offline)
}

fn python_user() -> (User, Registry, Offline) {
    let (user, offline) = user();
    let registry = Registry::start(&user.scratch, "pip");
    let index = format!("http://{}/", registry.address);
    user.write_home(
        ".config/pip/pip.conf",
        format!("[global]\nindex-url = {index}\ndisable-pip-version-check = true\n"),
    );
    user.write_home(
        ".config/uv/uv.toml",
        format!("[[index]]\nurl = '{index}'\ndefault = true\n"),
    );
    (user, registry, offline)
}

#[test]
fn what_is_installed_for_the_user_is_on_the_path_then_and_later() {
    for install in [
        "pipx install first",
        "uv tool install first",
        "python3 -m pip install --user --break-system-packages first",
    ] {
        let (user, _registry, _offline) = python_user();
        user.inside(&format!("{install} >&2; first"))
            .prints("first\n");
        user.inside("first").prints("first\n");
        user.outside("! command -v first");
    }
    let _offline = Offline::enter();
    let (user, _registry) = node_user("bin");
    user.inside("npm install --global first >&2; first")
        .prints("first\n");
    user.inside("first").prints("first\n");
    user.outside("! command -v first");
}

#[test]
fn poetry_adds_a_dependency() {
    let (user, registry, _offline) = python_user();
    let project = format!(
        "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'own'\nurl = 'http://{}/'\n",
        registry.address
    );
    user.scratch.write("pyproject.toml", project);
    user.inside("poetry add first >&2; poetry run python -m first")
        .prints("first\n");
    user.outside("poetry install >&2; poetry run python -m first")
        .prints("first\n");
    user.inside("poetry add second >&2; poetry run python -m second")
        .prints("second\n");
}

#[test]
fn ipython_keeps_its_history() {
    let (user, _offline) = user();
    user.inside("echo 'print(6 * 7)' | ipython --simple-prompt")
        .shows("42")
        .never_says("Warning");
    user.inside("sqlite3 ~/.ipython/profile_default/history.sqlite 'select source from history'")
        .shows("print(6 * 7)");
}

/// Starts `server`, prints what `url` gives, and ends it.
fn serving(server: &str, url: &str) -> String {
    format!(
        "{server} >&2 & server=$!
        curl -fsS --retry 90 --retry-delay 1 --retry-connrefused '{url}'; kill $server"
    )
}

#[test]
fn a_jupyter_server_lists_the_project() {
    let (user, _offline) = user();
    user.scratch.write("notes.ipynb", "{}");
    let server = "jupyter-server --port 8901 --IdentityProvider.token=t";
    user.inside(&serving(
        server,
        "http://127.0.0.1:8901/api/contents?token=t",
    ))
    .shows("notes.ipynb");
}

#[test]
fn wrangler_serves_a_worker() {
    let (user, _offline) = user();
    user.write_home(
        ".config/.wrangler/config/default.toml",
        "oauth_token = 'owners'\n",
    );
    user.scratch.write(
        "worker.js",
        "export default { fetch: () => new Response('worker') }",
    );
    let settings = "name = 'app'\nmain = 'worker.js'\ncompatibility_date = '2026-01-01'\n";
    user.scratch.write("wrangler.toml", settings);
    let served = user.inside(&serving(
        "wrangler dev --port 8902",
        "http://127.0.0.1:8902/",
    ));
    served.prints("worker");
}

#[test]
fn astro_builds_a_site() {
    let (user, _offline) = user();
    user.scratch.write("package.json", r#"{"type": "module"}"#);
    user.scratch
        .write("src/pages/index.astro", "<p>{6 * 7}</p>");
    user.outside(&format!(
        "mkdir node_modules; cp -r {MORE}/lib/node_modules/astro node_modules"
    ));
    user.inside("node node_modules/astro/bin/astro.mjs build >&2; cat dist/index.html")
        .shows("<p>42</p>");
}

#[test]
fn tmux_runs_a_command_inside_the_boundary() {
    let (user, _offline) = user();
    user.write_home(".tmux.conf", "set -g @own yes\n");
    let script = "export SHELL=/bin/sh; tmux new -d 'echo $HOME >home; tmux wait -S done; sleep 60'; tmux wait done
        tmux show -gv @own; test \"$(cat home)\" = ~; tmux kill-server";
    user.inside(script).prints("yes\n");
}

#[test]
fn what_a_session_trusts_is_not_trusted_outside() {
    let (user, _offline) = user();
    user.scratch.write(".envrc", "export BY=direnv\n");
    user.scratch.write("mise.toml", "[env]\nBY = 'mise'\n");
    user.inside("direnv allow; mise trust");
    user.inside("direnv exec . printenv BY; mise exec -- printenv BY")
        .prints("direnv\nmise\n");
    user.outside("! direnv exec . printenv BY && ! mise exec -- printenv BY");
}

/// The registry has a name, so that only the proxy leads to it.
fn java_user() -> (User, Registry, Internet) {
    let internet = Internet::enter(&[("maven.example", PUBLIC)]);
    let mut user = User::with_tools("bin");
    user.path = super::path();
    let mut registry = Registry::start_at(&user.scratch, "maven", PUBLIC);
    registry.address = registry
        .address
        .replace(&PUBLIC.to_string(), "maven.example");
    (user, registry, internet)
}

/// Java asks the password database for home, and the tests' user has none there.
const AT_HOME: &str = "export JAVA_TOOL_OPTIONS=-Duser.home=$HOME";

#[test]
fn gradle_builds_from_the_users_downloads_and_fetches_more() {
    let (user, registry, _internet) = java_user();
    let build = |library: &str| {
        let script = format!(
            "plugins {{ id 'application' }}
            repositories {{ maven {{ url = 'http://{}/'; allowInsecureProtocol = true }} }}
            dependencies {{ implementation 'example:first:1.0'; implementation 'example:{library}:1.0' }}
            application {{ mainClass = 'App' }}",
            registry.address
        );
        user.scratch.write("build.gradle", script);
    };
    user.scratch.write("settings.gradle", "");
    let app =
        "class App { public static void main(String[] a) { System.out.println(first.Lib.NAME); } }";
    user.scratch.write("src/main/java/App.java", app);
    build("first");
    user.outside(&format!("{AT_HOME}; gradle --no-daemon -q run"));
    registry.take_requests();

    build("second");
    // Only the project names its repositories, so the owner has been asked about this one.
    user.scratch
        .configure("[network]\nallow = ['maven.example']");
    user.inside("gradle -q clean run; test -d ~/.gradle/daemon")
        .prints("first\n");
    let requests = registry.take_requests();
    assert!(
        requests.contains("second-1.0.jar") && !requests.contains("first-1.0.jar"),
        "{requests}"
    );
}

/// A parent and an extension are fetched as any dependency is, and need none of Maven's plugins.
#[test]
fn maven_uses_the_users_mirror_and_downloads_and_fetches_more() {
    let (user, registry, _internet) = java_user();
    let mirror = format!(
        "<id>own</id><mirrorOf>*</mirrorOf><url>http://{}/</url>",
        registry.address
    );
    let server = "<id>own</id><username>me</username><password>made-up-registry-token</password>";
    user.write_home(
        ".m2/settings.xml",
        format!("<settings>\n<mirrors><mirror>{mirror}</mirror></mirrors>\n<servers><server>{server}</server></servers>\n</settings>\n"),
    );
    let uses = |libraries: &[&str]| {
        let named = |it: &str| {
            format!("<groupId>example</groupId><artifactId>{it}</artifactId><version>1.0</version>")
        };
        let extensions = libraries
            .iter()
            .map(|it| format!("<extension>{}</extension>", named(it)));
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging>\
             <build><extensions>{}</extensions></build></project>",
            named("app"),
            String::from_iter(extensions)
        );
        user.scratch.write("pom.xml", pom);
    };
    uses(&["first"]);
    user.outside(&format!("{AT_HOME}; mvn -q validate"));
    registry.take_requests();

    uses(&["first", "second"]);
    user.inside("mvn -q validate; test -d ~/.m2/repository/example/second");
    let requests = registry.take_requests();
    assert!(
        requests.contains("second-1.0.jar") && !requests.contains("first-1.0.jar"),
        "{requests}"
    );
    user.cannot_find_token();
}
