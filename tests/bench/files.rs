//! Work on the project's files. Each script leaves the project as it found it, and none works in
//! a folder that counts as build output, so every change is reviewed and journaled.

use zapbox_test_support::Scratch;

use crate::measure::time;

pub const CREATE_AND_DELETE: &str =
    "mkdir -p many; for n in $(seq $1); do echo $n >many/$n; done; rm -r many";
pub const UNTAR_AND_REMOVE: &str = "tar -xf tree.tar; rm -r tree";
pub const BUILD: &str = "cd source; TMPDIR=$PWD make -j$(nproc); rm *.o *.d library.so";

const MAKEFILE: &str = "CFLAGS = -O2 -fPIC -MD
library.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -o $@ $^
";

const MAKE_ARCHIVE: &str = "for folder in $(seq $1); do
        mkdir -p tree/$folder; seq 40000 | split -l 1000 - tree/$folder/
    done
    tar -cf tree.tar tree; rm -r tree";

/// A project of its own, beside the usual one.
pub const LARGE: &str = "../large";

/// Folders of 100 files. They are older than the index, or git would read each of them every time.
const MAKE_LARGE: &str = "git init --quiet; git config gc.auto 0; git config maintenance.auto false
    mkdir seed src; seq 10000 | split -l 100 - seed/; touch -d yesterday seed/*
    for folder in $(seq $1); do cp -a seed src/$folder; done
    rm -r seed; echo needle >src/1/aa; touch -d yesterday src/1/aa
    git add .; git commit --quiet -m files";

pub fn fill_large_repository(scratch: &Scratch, files: u32) {
    if !scratch.exists(LARGE) {
        make(scratch, LARGE, MAKE_LARGE, files.div_ceil(100));
    }
}

pub fn pack_archive(scratch: &Scratch, files: u32) {
    make(scratch, ".", MAKE_ARCHIVE, files.div_ceil(40));
}

fn make(scratch: &Scratch, place: &str, script: &str, folders: u32) {
    let shell = scratch.bare(["sh", "-ec", script, "sh", &folders.to_string()]);
    time(shell.cwd(scratch.mkdir(place)).plain()).expect("make a row's files");
}

pub fn write_sources(scratch: &Scratch, units: u32) {
    scratch.write("source/Makefile", MAKEFILE);
    for unit in 0..units {
        let functions: String = (0..20)
            .map(|n| format!("void f{unit}_{n}(int *v, int n) {{ while (n--) printf(\"%d\", v[n] % ({n} + n)); }}\n"))
            .collect();
        scratch.write(
            format!("source/{unit}.c"),
            format!("#include <stdio.h>\n{functions}"),
        );
    }
}
