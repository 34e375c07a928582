//! How to ask each package manager where it downloads from. Even its default comes from itself.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use zapbox_base::{HostRule, paths};
use zapbox_shim::search;

use super::query::ProgramQuery;

pub struct Manager {
    pub program: &'static str,
    /// How the names of the variables that it reads start, in lower case.
    pub variables: &'static [&'static str],
    /// The files that its answer depends on. `$NAME` is as in [`ProgramQuery::place`].
    pub settings: &'static [&'static str],
    /// For one that is slow to start: it is asked only once a program whose name starts with one of
    /// these connects, or if the project has a file of such a name.
    pub only_for: &'static [&'static str],
    /// The URLs that it names, or `None` if it gave no answer and should be asked again.
    pub ask: fn(&ProgramQuery) -> Option<Vec<String>>,
}

#[rustfmt::skip]
pub static MANAGERS: [Manager; 11] = [
    Manager { program: "npm", variables: &["npm_config_"], settings: NPM_FILES, only_for: &[], ask: npm },
    Manager { program: "pnpm", variables: &["npm_config_", "pnpm_"], settings: NPM_FILES, only_for: &[], ask: npm },
    Manager { program: "yarn", variables: &["npm_config_", "yarn_"], settings: NPM_FILES, only_for: &[], ask: yarn },
    Manager { program: "python3", variables: &["pip_"], settings: PIP_FILES, only_for: &[], ask: pip },
    Manager { program: "uv", variables: &["uv_"], settings: UV_FILES, only_for: &[], ask: uv },
    Manager { program: "cargo", variables: &["cargo_", "rustup_"], settings: CARGO_FILES, only_for: &[], ask: cargo },
    Manager { program: "go", variables: &["goproxy", "gosumdb"], settings: &["$GOENV"], only_for: &[], ask: go },
    Manager { program: "mvn", variables: &["maven_"], settings: MAVEN_FILES, only_for: &["java", "pom.xml"], ask: maven },
    Manager { program: "java", variables: &["path", "gradle_"], settings: &[GRADLES], only_for: &["java", "gradlew"], ask: gradle },
    Manager { program: "ruby", variables: &["bundle_", "gem"], settings: RUBY_FILES, only_for: &["ruby", "Gemfile"], ask: ruby },
    Manager { program: "dotnet", variables: &["dotnet_"], settings: &[NUGET_FILE], only_for: &["dotnet"], ask: dotnet },
];

#[rustfmt::skip]
const NPM_FILES: &[&str] = &[
    "~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "/etc/npmrc", "/usr/etc/npmrc",
    "/usr/local/etc/npmrc", "$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pnpm/config.yaml",
    "$XDG_CONFIG_HOME/pnpm/auth.ini", "~/.yarnrc", "~/.yarnrc.yml",
];
#[rustfmt::skip]
pub const PIP_FILES: &[&str] = &[
    "~/.pip/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf", "$PIP_CONFIG_FILE", "/etc/pip.conf",
    "/etc/xdg/pip/pip.conf", "~/Library/Application Support/pip/pip.conf",
];
pub const UV_FILES: &[&str] = &[
    "$XDG_CONFIG_HOME/uv/uv.toml",
    "$UV_CONFIG_FILE",
    "/etc/uv/uv.toml",
];
const CARGO_FILES: &[&str] = &[
    "$CARGO_HOME/config.toml",
    "$CARGO_HOME/config",
    CARGO_INDEXES,
];
const MAVEN_FILES: &[&str] = &["~/.m2/settings.xml", "/etc/maven/settings.xml"];
const RUBY_FILES: &[&str] = &["~/.gemrc", "/etc/gemrc", "~/.bundle/config"];
const NUGET_FILE: &str = "~/.nuget/NuGet/NuGet.Config";
/// The distributions that Gradle's wrapper has unpacked, each in `VERSION/HASH/NAME`.
const GRADLES: &str = "$GRADLE_USER_HOME/wrapper/dists";
const CARGO_INDEXES: &str = "$CARGO_HOME/registry/index";

fn npm(query: &ProgramQuery) -> Option<Vec<String>> {
    let settings = json(&query.output(&["config", "list", "--json"], &[])?);
    let registries = settings.as_object()?.iter();
    let registries = registries.filter(|(key, _)| *key == "registry" || key.ends_with(":registry"));
    Some(texts(registries.map(|(_, url)| url)))
}

/// Yarn 1 has the first name, and later ones the second.
fn yarn(query: &ProgramQuery) -> Option<Vec<String>> {
    let ask = |key| query.output(&["config", "get", key], &[]);
    Some(urls(&(ask("registry")? + &ask("npmRegistryServer")?)))
}

fn pip(query: &ProgramQuery) -> Option<Vec<String>> {
    const BUILT_IN: &str = "from pip._internal.models.index import PyPI as it; \
                            print(it.simple_url, 'https://' + it.file_storage_domain)";
    let settings = query.output(&["-m", "pip", "config", "list"], &[])?;
    let named = |key: &str| -> Vec<String> {
        let lines = settings.lines().filter_map(|line| line.split_once('='));
        let values = lines.filter(|(name, _)| name.ends_with(key));
        values.flat_map(|(_, value)| urls(value)).collect()
    };
    let index = named(".index-url");
    let mut all = [
        &index[..],
        &named(".extra-index-url"),
        &named(".find-links"),
    ]
    .concat();
    // The default index, then the host of its files.
    let built_in = urls(&query.output(&["-c", BUILT_IN], &[])?);
    let default = built_in.first().and_then(|url| HostRule::for_url(url));
    if index.is_empty() || all.iter().any(|url| HostRule::for_url(url) == default) {
        all.extend(built_in);
    }
    Some(all)
}

fn uv(query: &ProgramQuery) -> Option<Vec<String>> {
    let settings = query.output(&["pip", "install", "--show-settings", "any"], &[])?;
    let settings: String = settings.split_whitespace().collect();
    let given = settings.split("given:Some(\"").skip(1);
    let mut all: Vec<_> = given
        .flat_map(|rest| urls(rest.split('"').next().unwrap_or(rest)))
        .collect();
    if !settings.contains("default:true") {
        let help = query.output(&["pip", "install", "--help"], &[])?;
        let (_, option) = help.split_once("--default-index")?;
        all.extend(urls(option).into_iter().take(1));
    }
    // Offline, it logs the request that it would have sent to PyTorch's own index.
    let fail =
        "pip install --torch-backend=cpu --offline --no-config --verbose --dry-run torch --target";
    // Not the scratch folder itself, which uv has locked as its cache.
    let target = query.temp.join("target");
    let fail = Vec::from_iter(fail.split(' ').chain(target.to_str()));
    let log = query.error_output(&fail, &[])?;
    all.extend(
        urls(&log)
            .into_iter()
            .find(|it| it.ends_with("/cpu/torch/")),
    );
    Some(all)
}

fn cargo(query: &ProgramQuery) -> Option<Vec<String>> {
    let get = ["-Zunstable-options", "config", "get", "--format=json"];
    let settings = json(&query.output(&get, &[("RUSTC_BOOTSTRAP", "1".as_ref())])?);
    let each = |table: &str, key: &'static str| {
        let entries = settings[table].as_object().into_iter().flatten();
        texts(entries.map(|(_, entry)| &entry[key]))
    };
    let mut all = [each("registries", "index"), each("source", "registry")].concat();
    // `config get` leaves out what the environment sets.
    all.extend(query.values("CARGO_REGISTRIES_", "_INDEX"));
    if settings["source"]["crates-io"]["replace-with"].is_null() {
        // Cargo names its default index only in an error. With a proxy of no known kind, the
        // download fails before any lookup or connection.
        let fail = [
            "info",
            "any",
            "--config=http.proxy='none://none'",
            "--config=net.retry=0",
            "--config=net.offline=false",
        ];
        let error = query.error_output(&fail, &[("CARGO_HOME", query.temp.as_os_str())])?;
        all.extend(
            urls(&error)
                .into_iter()
                .filter(|url| url.ends_with("/config.json")),
        );
    }
    if let Some(folder) = query.place(CARGO_INDEXES) {
        all.extend(cargo_downloads(&folder, &all));
    }
    Some(all)
}

/// Where each of these indexes says that its crates are, if cargo has used it before. Cargo keeps
/// its copy in a folder named `HOST-HASH`.
fn cargo_downloads(folder: &Path, indexes: &[String]) -> Vec<String> {
    let is_named = |copy: &fs::DirEntry| {
        let name = copy.file_name().into_string().unwrap_or_default();
        name.rsplit_once('-').is_some_and(|(host, _)| {
            indexes
                .iter()
                .any(|url| url.split(['/', '@', ':']).any(|part| part == host))
        })
    };
    let copies = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_named);
    copies
        .filter_map(|copy| paths::read_text(&copy.path().join("config.json")).ok())
        .flat_map(|text| texts([&json(&text)["dl"]]))
        .collect()
}

fn go(query: &ProgramQuery) -> Option<Vec<String>> {
    // Go counts its runs in the configuration folder, and may start a child that reports them.
    fs::create_dir_all(query.temp.join("go/telemetry")).ok()?;
    fs::write(query.temp.join("go/telemetry/mode"), "off").ok()?;
    let file = query.place("$GOENV")?;
    let env = [
        ("XDG_CONFIG_HOME", query.temp.as_os_str()),
        ("GOENV", file.as_os_str()),
    ];
    let settings = json(&query.output(&["env", "-json", "GOPROXY", "GOSUMDB"], &env)?);
    let proxies = settings["GOPROXY"].as_str()?.split([',', '|']);
    // `NAME`, `NAME+KEY` or `NAME+KEY URL`.
    let sums = settings["GOSUMDB"].as_str()?.split_whitespace().last();
    let sums = sums.and_then(|word| word.split('+').next());
    let servers = proxies
        .chain(sums)
        .map(str::trim)
        .filter(|server| !["direct", "off"].contains(server));
    let url = |server: &str| {
        let scheme = if server.contains("://") {
            ""
        } else {
            "https://"
        };
        format!("{scheme}{server}")
    };
    Some(servers.map(url).collect())
}

fn maven(query: &ProgramQuery) -> Option<Vec<String>> {
    let (home, temp) = (query.home.to_str()?, query.temp.to_str()?);
    let settings = [
        format!("-Duser.home={home}"),
        format!("-Dmaven.repo.local={temp}"),
    ];
    // Offline, it names the repository that it would have asked for a plugin.
    let fail = ["--batch-mode", "--offline", "any:any:0:any"];
    let log = query.output(&fail, &[("MAVEN_OPTS", settings.join(" ").as_ref())])?;
    let named = log.split("Cannot access ").skip(1);
    Some(Vec::from_iter(named.filter_map(|it| {
        Some(it.split(['(', ')']).nth(1)?.to_owned())
    })))
}

/// Gradle itself would need a daemon and a project, so Java reads the constants in its libraries.
fn gradle(query: &ProgramQuery) -> Option<Vec<String>> {
    const SOURCE: &str = r#"class Names { public static void main(String[] lib) throws Exception {
        var jars = new java.util.ArrayList<java.net.URL>();
        for (var folder : new String[] {"", "/plugins"})
            for (var it : new java.io.File(lib[0] + folder).listFiles())
                if (it.getName().startsWith("gradle-")) jars.add(it.toURI().toURL());
        var loader = new java.net.URLClassLoader(jars.toArray(new java.net.URL[0]));
        for (var name : "artifacts.ArtifactRepositoryContainer internal.artifacts.BaseRepositoryFactory".split(" "))
            for (var it : loader.loadClass("org.gradle.api." + name).getFields())
                if (it.getName().endsWith("_URL")) System.out.println(it.get(null));
    } }"#;
    let below = |folder: PathBuf| {
        paths::entries(&folder)
            .into_iter()
            .map(move |it| folder.join(it))
    };
    let path = query.env.iter().find(|(name, _)| name == "PATH");
    let installed = search::programs("gradle".as_ref(), path.map(|it| it.1.as_os_str()));
    let installed =
        installed.filter_map(|it| Some(paths::resolve(&it).parent()?.parent()?.to_owned()));
    let unpacked = below(query.place(GRADLES)?).flat_map(below).flat_map(below);
    let libraries = installed.chain(unpacked).map(|it| it.join("lib"));
    let Some(libraries) = libraries.into_iter().find(|it| it.join("plugins").is_dir()) else {
        return Some(Vec::new());
    };
    let source = query.temp.join("Names.java");
    fs::write(&source, SOURCE).ok()?;
    let args = [
        "-XX:TieredStopAtLevel=1",
        source.to_str()?,
        libraries.to_str()?,
    ];
    Some(urls(&query.output(&args, &[])?))
}

/// Each of gem's sources, the mirror that bundler has for it, and where bundler finds its index.
fn ruby(query: &ProgramQuery) -> Option<Vec<String>> {
    const SCRIPT: &str = r#"require "bundler"; Gem.configuration.sources&.then { |it| Gem.sources = it }
        Gem.sources.each { |source| puts source
            remote = Bundler::Source::Rubygems::Remote.new(URI(source.to_s))
            fetcher = Bundler::Fetcher::Base.allocate
            fetcher.instance_variable_set(:@remote, remote)
            puts fetcher.fetch_uri }"#;
    Some(urls(&query.output(&["-e", SCRIPT], &[])?))
}

fn dotnet(query: &ProgramQuery) -> Option<Vec<String>> {
    let mut args = vec!["nuget", "list", "source", "--format", "short"];
    // In an empty home it writes its default settings.
    let file = query.place(NUGET_FILE)?;
    if file.is_file() {
        args.extend(["--configfile", file.to_str()?]);
    }
    // Without this file, it takes a lock in /tmp.
    fs::create_dir_all(query.temp.join("NuGet/Migrations")).ok()?;
    fs::write(query.temp.join("NuGet/Migrations/1"), "").ok()?;
    let env = [
        ("XDG_DATA_HOME", query.temp.as_os_str()),
        ("DOTNET_CLI_HOME", query.temp.as_os_str()),
        ("DOTNET_CLI_TELEMETRY_OPTOUT", "1".as_ref()),
        ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false".as_ref()),
        ("DOTNET_NOLOGO", "1".as_ref()),
    ];
    let sources = query.output(&args, &env)?;
    let enabled = sources.lines().filter(|it| it.starts_with('E'));
    Some(enabled.flat_map(urls).collect())
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    values
        .into_iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

/// The URLs in a tool's prose. pip shows a line break as `\n`.
fn urls(text: &str) -> Vec<String> {
    text.replace("\\n", " ")
        .split(|c: char| c.is_whitespace() || "'\"`<>".contains(c))
        .filter(|word| word.contains("://"))
        .map(str::to_owned)
        .collect()
}
