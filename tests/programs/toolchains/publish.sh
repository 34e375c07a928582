#!/bin/sh
# Usage: publish.sh TOOL URL. Makes the current folder a registry that holds the
# packages `first` and `second`. Each one does nothing but say its name.
set -eu
url=$2

publish_npm() {
    mkdir -p package
    echo "{\"name\":\"$1\",\"version\":\"1.0.0\",\"bin\":\"index.js\"}" >package/package.json
    printf '#!/usr/bin/env node\nconsole.log("%s")\n' "$1" >package/index.js
    tar czf "$1-1.0.0.tgz" package
    sum=$(sha1sum <"$1-1.0.0.tgz")
    cat >"$1" <<END
{"name":"$1","dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00.000Z"},
 "versions":{"1.0.0":{"name":"$1","version":"1.0.0","bin":{"$1":"index.js"},
  "dist":{"tarball":"$url/$1-1.0.0.tgz","shasum":"${sum%% *}"}}}}
END
}

publish_cargo() {
    index=$(echo "$1" | sed -E 's|(..)(..).*|\1/\2|')
    mkdir -p "$1-1.0.0/src" "$index"
    printf '[package]\nname = "%s"\nversion = "1.0.0"\n' "$1" >"$1-1.0.0/Cargo.toml"
    echo "pub const NAME: &str = \"$1\";" >"$1-1.0.0/src/lib.rs"
    tar czf "$1.crate" "$1-1.0.0"
    sum=$(sha256sum <"$1.crate")
    echo "{\"name\":\"$1\",\"vers\":\"1.0.0\",\"deps\":[],\"features\":{},\"cksum\":\"${sum%% *}\"}" >"$index/$1"
    echo "{\"dl\":\"$url/{crate}.crate\"}" >config.json
}

publish_pip() {
    info=$1-1.0.dist-info
    wheel=$1-1.0-py3-none-any.whl
    mkdir "$1" "$info"
    printf 'def main(): print("%s")\nif __name__ == "__main__": main()\n' "$1" >"$1.py"
    printf '[console_scripts]\n%s = %s:main\n' "$1" "$1" >"$info/entry_points.txt"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0\n' "$1" >"$info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
    printf '%s,,\n' "$1.py" "$info/METADATA" "$info/WHEEL" "$info/entry_points.txt" "$info/RECORD" >"$info/RECORD"
    python3 -m zipfile -c "$wheel" "$1.py" "$info"
    echo "<!DOCTYPE html><a href=\"../$wheel\">$wheel</a>" >"$1/index.html"
}

publish_go() {
    source=$1.example@v1.0.0
    versions=$1.example/@v
    mkdir -p "$source" "$versions"
    echo "module $1.example" | tee "$source/go.mod" >"$versions/v1.0.0.mod"
    printf 'package %s\nconst Name = "%s"\n' "$1" "$1" >"$source/name.go"
    python3 -m zipfile -c "$versions/v1.0.0.zip" "$source"
    echo '{"Version":"v1.0.0"}' >"$versions/v1.0.0.info"
    echo v1.0.0 >"$versions/list"
}

publish_maven() {
    folder=example/$1/1.0
    mkdir -p "$folder" "source/$1"
    echo "package $1; public class Lib { public static String NAME = \"$1\"; }" >"source/$1/Lib.java"
    javac "source/$1/Lib.java"
    jar cf "$folder/$1-1.0.jar" -C source "$1"
    echo "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>
        <artifactId>$1</artifactId><version>1.0</version></project>" >"$folder/$1-1.0.pom"
}

for name in first second; do
    case $1 in
        npm) publish_npm $name ;;
        cargo) publish_cargo $name ;;
        pip) publish_pip $name ;;
        go) publish_go $name ;;
        maven) publish_maven $name ;;
    esac
done
