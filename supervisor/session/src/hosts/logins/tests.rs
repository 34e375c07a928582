use std::fs;

use zapbox_base::{Environment, WritableFolders};
use zapbox_test_support::Fuzzer;

use super::*;

/// Each holds one login.
#[rustfmt::skip]
const FILES: [(&str, &str); 9] = [
    (".npmrc", "@a:registry=http://a.example/\n//a.example/:_authToken = \"${KEY}\"\n"),
    (".npmrc", "//a.example/b/:username=me\n//a.example/b/:_password=cHc= ; why\n"),
    (".yarnrc.yml", "npmScopes:\n  a:\n    npmRegistryServer: 'https://a.example'\n    npmAuthToken: ${NO:-1}\n"),
    (".bunfig.toml", "[install.scopes]\na = { url = 'https://a.example', token = '$KEY' }\n"),
    (".pip/pip.conf", "[global]\nproxy = http://me:1@b.example\nextra_index_url =\n  https://me:%40@a.example/simple\n"),
    (".config/uv/uv.toml", "[[index]]\nname = 'a-b'\nurl = 'https://a.example/simple'\n"),
    (".local/share/uv/credentials/credentials.toml", "[[credential]]\nservice = 'https://a.example'\npassword = '1'\n"),
    (".cargo/config.toml", "[registries.a]\nindex = 'sparse+https://a.example/'\ntoken = '1'\n"),
    (".m2/settings.xml", "<settings xmlns='urn:a'><server><id>a</id><username>me</username>\n\
        <password>${env.KEY}</password></server><mirror><id>a</id><url>https://a.example</url></mirror></settings>"),
];

fn logins_in(file: &str, text: &str) -> usize {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
    let variables = ["KEY", "UV_INDEX_A_B_PASSWORD"].map(|name| (name.into(), "1".into()));
    let owner = Owner {
        home: home.path().into(),
        env: Environment(variables.into()),
        writable: WritableFolders::new(Vec::new()),
    };
    of_owner(&owner).len()
}

#[test]
fn a_file_from_another_editor_reads_like_a_clean_one() {
    let machines = logins_in("none", "");
    for (file, text) in FILES {
        for text in [text, &format!("\u{feff}{}", text.replace('\n', " \r\n"))] {
            assert_eq!(logins_in(file, text), machines + 1, "{text}");
        }
    }
}

#[test]
fn fuzz_registry_logins() {
    let words = [
        "${", "}", ":", "//", "=", "\n", "\"", "@", "é", "  ", "<a>", "$",
    ];
    for (file, text) in FILES {
        Fuzzer::new([text], words).text(100, |text| logins_in(file, text) > 0);
    }
}
