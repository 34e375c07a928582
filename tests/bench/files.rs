//! Work on the project's files. Each script leaves the project as it found it, and none works in
//! a folder that counts as build output, so every change is reviewed and journaled.

use zapbox_test_support::Scratch;

pub const CREATE_AND_DELETE: &str =
    "mkdir many; for n in $(seq 5000); do echo $n >many/$n; done; rm -r many";
pub const UNTAR_AND_REMOVE: &str = "tar -xf tree.tar; rm -r tree";
pub const BUILD: &str = "cd source; TMPDIR=$PWD make -j$(nproc); rm *.o *.d library.so";

const MAKEFILE: &str = "CFLAGS = -O2 -fPIC -MD
library.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -o $@ $^
";

const MAKE_ARCHIVE: &str = "for folder in $(seq 100); do
        mkdir -p tree/$folder; seq 40000 | split -l 1000 - tree/$folder/
    done
    tar -cf tree.tar tree; rm -r tree";

pub fn prepare(scratch: &Scratch) {
    scratch.bare(["sh", "-ec", MAKE_ARCHIVE]).run().succeeds();
    scratch.write("source/Makefile", MAKEFILE);
    for unit in 0..60 {
        let functions: String = (0..20)
            .map(|n| format!("void f{unit}_{n}(int *v, int n) {{ while (n--) printf(\"%d\", v[n] % ({n} + n)); }}\n"))
            .collect();
        scratch.write(
            format!("source/{unit}.c"),
            format!("#include <stdio.h>\n{functions}"),
        );
    }
}
