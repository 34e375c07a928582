//! Each real client installs a private package with no flag, and asks before it publishes.

use super::*;
use crate::toolchains::installed;

pub fn with_npmrc(world: &World, authority: &str) {
    let login = format!("//packages.example/own/:_authToken={TOKEN}");
    let text = format!("registry={URL}/\n{login}\nupdate-notifier=false\n{authority}\n");
    world.user.write_home(".npmrc", text);
    let package = r#"{"name": "app", "version": "1.0.0", "license": "MIT"}"#;
    world.user.scratch.write("package.json", package);
}

/// A client sends nothing without a token of some kind.
const STRANGERS: &str =
    "echo //packages.example/own/:_authToken=strangers >>\"$NPM_CONFIG_USERCONFIG\"";

#[test]
fn npm() {
    World::both_ways("npm", "bin", "cafile=FILE", |world, authority| {
        with_npmrc(world, authority);
        (world.installs("npm install first; npm audit; npm search first; npx first"))
            .shows("\nfirst\n");
        world.asks_to_publish(&format!("{STRANGERS}; npm publish --fetch-retries=0"));
    });
}

#[test]
fn pnpm() {
    for tools in ["pnpm-10/bin", "pnpm-12/bin"] {
        World::both_ways("npm", tools, "cafile=FILE", |world, authority| {
            with_npmrc(world, authority);
            (world.installs("pnpm add first; pnpm audit; pnpm exec first")).shows("\nfirst\n");
        });
    }
}

#[test]
fn pip() {
    World::both_ways("pip", "uv/bin", "cert = FILE", |world, authority| {
        let index = format!("index-url = https://me:{TOKEN}@packages.example/own/");
        let text = format!("[global]\n{index}\ndisable-pip-version-check = true\n{authority}\n");
        world.user.write_home(".config/pip/pip.conf", text);
        let script = "python3 -m pip -q install --target lib first; python3 lib/first.py";
        world.installs(script).prints("first\n");
    });
}

#[test]
fn uv() {
    World::both_ways("pip", "uv/bin", "", |world, _| {
        let index = format!("[[index]]\nurl = '{URL}/'\ndefault = true\nauthenticate = 'always'\n");
        world.user.write_home(".config/uv/uv.toml", index);
        let netrc = format!("machine packages.example login me password {TOKEN}\n");
        world.user.write_home(".netrc", netrc);
        let script = "uv venv -q; uv pip install -q first; .venv/bin/first";
        world.installs(script).prints("first\n");
        world
            .user
            .outside("cp \"$OUTSIDE\"/registry/second-*.whl .");
        world.asks_to_publish(&format!("uv publish -u a -p b --publish-url {URL}/ *.whl"));
    });
}

#[test]
fn cargo() {
    World::both_ways(
        "cargo",
        "bin",
        "http.cainfo = 'FILE'",
        |world, authority| {
            let (user, rust) = (&world.user, installed("rust"));
            user.outside(&format!(
                "rustup toolchain link own {}; rustup default own",
                rust.display()
            ));
            let index =
                format!(r#"{{"dl":"{URL}/{{crate}}.crate","api":"{URL}","auth-required":true}}"#);
            user.scratch
                .write(user.scratch.outside().join("registry/config.json"), index);
            let config = format!(
                "{authority}\nregistry.global-credential-providers = ['cargo:token']\n\
             registries.our-own.index = 'sparse+{URL}/'\n"
            );
            user.write_home(".cargo/config.toml", config);
            user.write_home(
                ".cargo/credentials.toml",
                format!("registries.our-own.token = '{TOKEN}'"),
            );
            user.scratch.write(
                "Cargo.toml",
                "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2024'\n",
            );
            user.scratch
                .write("src/main.rs", "fn main() { println!(\"{}\", first::NAME) }");
            let script =
                "cargo add --registry our-own first; cargo search --registry our-own a; cargo run";
            world.installs(script).prints("first\n");
            world.asks_to_publish("cargo publish --registry our-own --allow-dirty --no-verify");
        },
    );
}

#[test]
fn go() {
    World::both_ways("go", "bin", "", |world, _| {
        let user = &world.user;
        user.write_home(
            ".config/go/env",
            format!("GOPROXY={URL}\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"),
        );
        user.write_home(
            ".netrc",
            format!("machine packages.example login me password {TOKEN}\n"),
        );
        user.scratch.write("go.mod", "module app\ngo 1.21\n");
        world
            .installs("go get first.example; cat go.sum")
            .shows("first.example v1.0.0");
    });
}

#[test]
fn a_variable_that_is_passed_keeps_the_owners_authority() {
    let world = World::serving("none", "bin");
    let (show, owners) = (
        "echo $SSL_CERT_FILE",
        format!("{}\n", world.authority.display()),
    );
    unasked(world.sh(show).options(["--env", "SSL_CERT_FILE"])).prints(&owners);
    assert_ne!(unasked(world.sh(show)).stdout, owners);
}
