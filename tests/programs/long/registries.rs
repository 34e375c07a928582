//! The slower clients of a private registry, and the defaults that their tools name.

use std::path::Path;

use serde_json::Value;
use zapbox_test_support::Answer;

use crate::registries::clients::with_npmrc;
use crate::registries::{NETWORK, TOKEN, URL, World, unasked};

/// `.ci/install-clients` fills it.
const CLIENTS: &str = "/var/tmp/zapbox-ci/clients";

fn with_client(world: &mut World, folder: &str) {
    let folder = Path::new(CLIENTS).join(folder);
    assert!(folder.exists(), "no {folder:?}: run .ci/install-clients");
    world.user.path = format!("{}:{}", folder.display(), super::path());
}

#[test]
fn yarn_1() {
    World::both_ways("npm", "bin", "cafile \"FILE\"", |world, authority| {
        with_client(world, "yarn-1/bin");
        with_npmrc(world, "");
        let settings =
            format!("registry \"{URL}/\"\ndisable-self-update-check true\n{authority}\n");
        world.user.write_home(".yarnrc", settings);
        world
            .installs("yarn add first; yarn -s first")
            .shows("\nfirst\n");
    });
}

#[test]
fn the_authority_in_yarns_settings_counts_with_no_proxy_too() {
    let mut world = World::serving("npm", "bin");
    with_client(&mut world, "yarn-1/bin");
    with_npmrc(&world, "always-auth=true");
    let settings = format!(
        "registry \"{URL}/\"\ndisable-self-update-check true\ncafile {:?}\n",
        world.authority
    );
    world.user.write_home(".yarnrc", settings);
    let add = world.sh("yarn add first").env_remove("SSL_CERT_FILE");
    unasked(add.options(["--net", "open", "--allow-read", "~/.npmrc"]));
}

#[test]
fn yarn_4() {
    World::both_ways("npm", "bin", "httpsCaFilePath: FILE", |world, authority| {
        with_client(world, "yarn-4/bin");
        let settings = format!(
            "enableTelemetry: false\nnpmRegistryServer: \"{URL}\"\n{authority}\n\
             npmRegistries:\n  \"{URL}\":\n    npmAlwaysAuth: true\n    npmAuthToken: {TOKEN}\n"
        );
        world.user.write_home(".yarnrc.yml", settings);
        world.user.scratch.write("package.json", "{}");
        (world.installs("yarn add first; yarn npm audit; yarn run first")).shows("\nfirst\n");
    });
}

#[test]
fn bun() {
    World::both_ways("npm", "bin", "cafile = 'FILE'", |world, authority| {
        with_client(world, "bin");
        let registry = format!("registry = {{ url = '{URL}/', token = '{TOKEN}' }}");
        (world.user).write_home(
            ".bunfig.toml",
            format!("[install]\n{registry}\n{authority}\n"),
        );
        world.user.scratch.write("package.json", "{}");
        world
            .installs("bun add first; bun audit; bun run first")
            .shows("\nfirst\n");
    });
}

#[test]
fn deno_ruby_conda_and_dotnet_trust_the_session() {
    let mut world = World::serving("npm", "bin");
    with_client(&mut world, "bin");
    with_npmrc(&world, "");
    let (scratch, outside) = (&world.user.scratch, world.user.scratch.outside());
    for platform in ["noarch", "linux-64"] {
        scratch.write(
            outside.join(format!("registry/{platform}/repodata.json")),
            "{}",
        );
    }
    scratch.write(
        outside.join("registry/index.json"),
        r#"{"version": "3.0.0", "resources": []}"#,
    );
    world.user.write_home(".local/share/NuGet/Migrations/1", "");
    world.user.path += &format!(":{CLIENTS}/lib/dotnet");
    for script in [
        "DENO_NO_UPDATE_CHECK=1 deno run -A npm:first".to_owned(),
        format!(
            "ruby -r rubygems/remote_fetcher -e 'Gem::RemoteFetcher.fetcher.fetch_path(\"{URL}/first\")'"
        ),
        format!("micromamba search --override-channels -c {URL} first || true"),
        format!(
            "DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet package search --source {URL}/index.json a || true"
        ),
    ] {
        let outcome = unasked(world.sh(&script));
        assert!(
            world.server.take().iter().any(|it| it.holds("/own/")),
            "{outcome}"
        );
    }
}

#[test]
fn maven() {
    World::both_ways("maven", "bin", "", |world, _| {
        with_client(world, "bin");
        let mirror = format!("<id>own</id><mirrorOf>*</mirrorOf><url>{URL}</url>");
        let server = format!("<id>own</id><username>me</username><password>{TOKEN}</password>");
        let settings = format!(
            "<settings>\n<mirrors><mirror>{mirror}</mirror></mirrors>\n<servers><server>{server}</server></servers>\n</settings>\n"
        );
        world.user.write_home(".m2/settings.xml", settings);
        let names = "<groupId>example</groupId><version>1.0</version>";
        let parent = format!(
            "<project><modelVersion>4.0.0</modelVersion>{names}<artifactId>base</artifactId><packaging>pom</packaging></project>"
        );
        let scratch = &world.user.scratch;
        scratch.write(
            scratch
                .outside()
                .join("registry/example/base/1.0/base-1.0.pom"),
            parent,
        );
        scratch.write("pom.xml", format!("<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>{names}<artifactId>base</artifactId></parent></project>"));
        (world.installs("mvn -q validate; test -d ~/.m2/repository/example/base"))
            .never_says("Picked up");
    });
}

/// Debian's copy of the plugin stands in for a download.
#[test]
fn mvn_deploy_asks() {
    let mut world = World::serving("none", "bin");
    with_client(&mut world, "bin");
    let mirror = format!("<id>own</id><mirrorOf>central</mirrorOf><url>{URL}</url>");
    let settings = format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>");
    world.user.write_home(".m2/settings.xml", settings);
    world.user.scratch.write("app.txt", "content");
    world.asks_to_publish(&format!(
        "mvn -q -Dmaven.repo.local.tail=/usr/share/maven-repo org.apache.maven.plugins:maven-deploy-plugin:3.0.0:deploy-file \
         -Durl={URL} -Dfile=app.txt -DgroupId=example -DartifactId=app -Dversion=1"
    ));
}

#[test]
fn gradle_with_an_authority_that_only_javas_store_has() {
    let mut world = World::serving("maven", "bin");
    with_client(&mut world, "bin");
    let (user, store) = (
        &world.user,
        world.user.scratch.outside().join("company.jks"),
    );
    user.outside(&format!(
        "keytool -importcert -noprompt -storetype JKS -storepass changeit -keystore {store:?} -file {:?}",
        world.authority
    ));
    user.write_home(
        ".npmrc",
        format!("//packages.example/own/:_authToken={TOKEN}\n"),
    );
    let build = format!(
        "plugins {{ id 'java'; id 'maven-publish' }}
        group = 'example'; version = '1.0'
        repositories {{ maven {{ url = '{URL}' }} }}
        dependencies {{ implementation 'example:first:1.0' }}
        publishing {{ publications {{ app(MavenPublication) {{ from components.java }} }}
            repositories {{ maven {{ url = '{URL}' }} }} }}"
    );
    user.scratch.write("build.gradle", build);
    user.scratch.write("settings.gradle", "");
    user.scratch.write(
        "src/main/java/App.java",
        "class App { String name = first.Lib.NAME; }",
    );
    let session = world
        .sh("gradle -q compileJava; echo built; gradle -q publish")
        .env_remove("SSL_CERT_FILE");
    let options = format!("-Djavax.net.ssl.trustStore={}", store.display());
    let outcome = session.env("GRADLE_OPTS", options).answering(Answer::Deny);
    outcome.shows("built").asks(&["floor:upload"]);
    assert!(world.server.take().iter().all(|it| it.head.method != "PUT"));
}

#[test]
fn a_slow_tool_names_its_defaults_and_is_asked_only_for_its_own_kind() {
    let mut world = World::serving("none", "bin");
    with_client(&mut world, "lib/dotnet");
    let scratch = &world.user.scratch;
    let file = |program: &str| scratch.state().join(format!("registries/{program}.json"));
    let dial = |program: &str| {
        let script = format!("cp /usr/bin/curl {program}; ./{program} https://other.example");
        world.sh(&script).answering(Answer::Deny).asks(&[NETWORK]);
    };
    dial("other");
    for (program, caller, count) in [
        ("ruby", "ruby", 2),
        ("dotnet", "dotnet", 1),
        ("mvn", "java", 1),
    ] {
        assert!(!file(program).exists());
        dial(caller);
        let answer: Value = serde_json::from_str(&scratch.read(file(program))).unwrap();
        assert_eq!(
            answer["hosts"].as_array().unwrap().len(),
            count,
            "{program}"
        );
    }
    // Gradle's two repositories and its plugin portal.
    let answer: Value = serde_json::from_str(&scratch.read(file("java"))).unwrap();
    assert_eq!(answer["hosts"].as_array().unwrap().len(), 3);
}
