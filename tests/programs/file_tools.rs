//! Real programs that lean on the file system leave the same tree with zapbox as without.

use zapbox_test_support::Scratch;

/// A tree with every kind of entry, a read-only folder, and old times.
const TREE: &str = r#"mkdir -p tree/a/b tree/closed
    seq 1000 >tree/a/numbers; echo odd >"tree/$(printf '\377 x')"; echo in >tree/closed/file
    truncate -s 1M tree/sparse; mkfifo tree/fifo
    ln tree/a/numbers tree/a/b/second; ln -s a/numbers tree/link; ln -s /absent tree/dangling
    chmod 4711 tree/sparse; chmod 400 tree/closed/file; chmod 555 tree/closed
    find tree -exec touch -h -d @1000000 {} +"#;

const DESCRIBE_COPY: &str = r"cd copy; find . -mindepth 1 -printf '%p %M %n %T@ %l\n' | sort
    find . -type f -exec cksum {} + | sort; chmod -R u+w ..";

/// Runs the script in two fresh projects, and returns what it printed in both.
#[track_caller]
fn alike(script: &str) -> String {
    let script = format!("set -e\n{script}");
    let expected = Scratch::new()
        .bare_sh(&script)
        .run()
        .succeeds()
        .stdout
        .clone();
    Scratch::new()
        .sh(&script)
        .run()
        .succeeds()
        .prints(&expected)
        .never_says("refused");
    expected
}

#[track_caller]
fn copies_alike(copy: &str) {
    let described = alike(&format!("{TREE}\n{copy}\n{DESCRIBE_COPY}"));
    assert!(
        described.contains("./a/b/second -rw-r--r-- 2 1000000."),
        "{described}"
    );
}

#[test]
fn tar_unpacks_and_unpacks_over_what_is_there() {
    copies_alike(
        "tar -cSf tree.tar -C tree .; mkdir copy; tar -xpf tree.tar -C copy; tar -xpf tree.tar -C copy ./a",
    );
}

#[test]
fn rsync_copies_updates_and_deletes() {
    copies_alike(
        "rsync -aHX tree/ copy; echo extra >copy/extra; echo stale >copy/a/numbers; echo stale >copy/sparse
        rsync -aH --inplace tree/sparse copy; rsync -aHX --delete --temp-dir=$TMPDIR tree/ copy",
    );
}

#[test]
fn cp_and_mv_carry_a_tree_through_temp() {
    copies_alike("chmod u+w tree/closed; cp -a tree $TMPDIR/tree; mv $TMPDIR/tree copy");
}

#[test]
fn sqlite_takes_writers_at_once_in_each_journal_mode() {
    let printed = alike(
        r#"for mode in delete truncate wal; do
            sqlite3 $mode.db "pragma journal_mode=$mode; create table t(n)"
            for writer in 1 2 3; do
                seq -f 'insert into t values (%g);' 20 |
                    sqlite3 -cmd '.timeout 50000' -cmd "pragma journal_mode=$mode" $mode.db >/dev/null &
            done
            wait
            sqlite3 $mode.db 'vacuum; pragma integrity_check; select sum(n) from t'
        done"#,
    );
    assert_eq!(printed.matches("ok\n630\n").count(), 3, "{printed}");
}

#[test]
fn make_builds_in_parallel_and_then_only_what_changed() {
    let printed = alike(
        r#"for n in 1 2 3 4; do echo "int f$n(void) { return $n; }" >f$n.c; done
        echo 'int f4(void); int main(void) { return f4() - 4; }' >main.c
        printf 'main: main.o lib.a\nlib.a: f1.o f2.o f3.o f4.o\n\tar rcs $@ $^\n' >Makefile
        make -s -j4; ./main; make -q; touch -d @1 f2.o; make -j4"#,
    );
    assert!(
        printed.contains("f2.c") && !printed.contains("f1.c"),
        "{printed}"
    );
}
