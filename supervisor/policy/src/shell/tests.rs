use zapbox_test_support::Fuzzer;

use super::limits::LONGEST;
use super::{Redirect, Result, Script, Step, Unreadable, Value, read};

fn steps(text: &str) -> Result<Vec<Step>> {
    read(&Script {
        text: text.to_owned(),
        cwd: "/p".into(),
        env: vec![("HOME".into(), "/h".into())],
    })
}

/// `folder:word,word >written`, with `?` for what is unknown and `!` before an opaque step.
fn spell(step: &Step) -> String {
    let word = |word: &Value| word.text.replace('\0', "") + word.known().map_or("?", |_| "");
    let folder = match &step.cwd {
        Some(cwd) if cwd == "/p" => String::new(),
        Some(cwd) => format!("{}:", cwd.display()),
        None => "?:".to_owned(),
    };
    let words: Vec<String> = step.words.iter().map(word).collect();
    let redirects = step.redirects.iter().map(|redirect| match redirect {
        Redirect::Read(file) => format!("<{}", word(file)),
        Redirect::Write(file) => format!(">{}", word(file)),
    });
    let opaque = if step.opaque.is_some() { "!" } else { "" };
    [
        opaque,
        &folder,
        &words.join(","),
        &redirects.collect::<String>(),
    ]
    .concat()
}

#[track_caller]
fn reads(cases: &[(&str, &str)]) {
    let differs = |(text, expected): &(&str, &str)| {
        let found = steps(text).map(|steps| steps.iter().map(spell).collect::<Vec<_>>().join(" "));
        (found.as_deref() != Ok(expected)).then(|| format!("{text:?} gave {found:?}"))
    };
    let wrong: Vec<String> = cases.iter().filter_map(differs).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn words_are_expanded_as_bash_expands_them() {
    reads(&[
        (
            r#"a 'b c'"d"\e $'\x41\101\u00e9' "" a#b # c"#,
            "a,b cde,AAé,,a#b",
        ),
        (
            "a {b,c{d,e}}f {1..3} {x} {a,b {08..10}",
            "a,bf,cdf,cef,1,2,3,{x},{a,b,08,09,10",
        ),
        ("a {1..100000}", "a,?"),
        (
            "a ~ ~/x '~' x~ of=~/y \"$HOME\" $PWD $NOPE/z",
            "a,/h,/h/x,~,x~,of=/h/y,/h,/p,/z?",
        ),
        ("X='b  c'; E=; a $X \"$X\" $E \"$E\"", "a,b,c,b  c,"),
        (
            "X=b/; a ${X%/} ${X:-c} ${HOME:?} ${#X} ${X/b/c}",
            "a,b,b/,/h,?,?",
        ),
        ("X=1; X=2 a $X; b $X", "a,1 b,1"),
        ("X=1; ((X++)); a $X", "a,?"),
        ("X=1; read X; a $X", "read,X a,?"),
        ("IFS=,; X=b,c; a $X", "a,?"),
        ("a \"$(pwd)/b\"", "pwd a,/p/b"),
        ("a b\\\nc", "a,bc"),
    ]);
}

#[test]
fn substitutions_are_found_wherever_they_run() {
    for text in [
        "x ${A:-$(a)}",
        "x \"${A:-'$(a)'}\"",
        "x $(( $(a) + 1 ))",
        "x $[ `a` ]",
        "x $((a); b)",
        "x $\\\n(a)",
        "x `b \\`a\\``",
        "x <(a)",
        "x > $(a)",
        "x $(case b in b) a;; esac)",
        "x $(b # )\na)",
        "x <<E\n  $(a)\nE",
        "x <<E\nE \n'\nE\na #'",
        "x <<E\nb\\\nE\n'\nE\na #'",
        "x $(b <<E\nc\nE) $(a)",
        "x @(b)#c; a",
        "X=(b $(a))",
        "X[$(a)]=1",
        "(( 1 << 2 ))\na",
        "!(a)",
        "[[ b =~ ^(c|d)$ && -n $(a) ]]",
        "for ((i = $(a); ; )); do x; done",
        "case $(a) in if) ;; esac",
        "if x; then y; elif a; then z; fi",
        "coproc N { a; }",
        "{ x; } |& a",
    ] {
        let steps = steps(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert!(steps.iter().any(|step| spell(step) == "a"), "{text:?}");
    }
}

#[test]
fn folders_and_variables_keep_their_scope() {
    reads(&[
        ("cd a && b; (cd /); c", "cd,a /p/a:b /p/a:cd,/ /p/a:c"),
        ("cd a | b; cd c & d", "cd,a b cd,c d"),
        ("a && cd /b; c", "a cd,/b ?:c /b:c"),
        (
            "pushd /a; popd; cd; cd -; b",
            "pushd,/a /a:popd cd /h:cd,- b",
        ),
        ("cd $X; a; cd /b; c", "cd,? ?:a ?:cd,/b /b:c"),
        ("X=1; if a; then X=2; else b $X; fi; c $X", "a b,1 c,?"),
        ("X=1; while a $X; do X=2; done", "a,1 a,?"),
        ("for X in a b; do c $X; done", "c,a c,b"),
        (
            "X=1; export Y=2; sh -c 'a $X $Y $1' sh 3",
            "export,Y=2 a,?,2,3",
        ),
        ("f() { \"$@\"; }; f a b", " a,b f,a,b"),
        ("f() { a $1; }", "a,?"),
        ("f() { f; }; f", "f f f f"),
        ("alias g=a\ng b", "alias,g=a a,? a,b g,b"),
    ]);
}

#[test]
fn wrappers_and_inner_scripts_are_followed() {
    reads(&[
        (
            "sudo -u x env -i A=1 nice -n 5 timeout -k 1 2 a -b >c",
            "a,-b>c",
        ),
        ("env -C /d -S 'A=1 a \"b c\"' d", "/d:a,b c,d"),
        ("env -u A", "env,-u,A"),
        ("command -v a; command cd /b; c", "command,-v,a cd,/b /b:c"),
        ("su x -c a; flock f -c b; watch -n 1 'c; d'", "a b c d"),
        ("a | xargs -n 1 b; a | xargs -I % b %/c", "a b,? a b,/c?"),
        ("echo b c | xargs a", "echo,b,c a,b,c"),
        (
            "find d -exec a {} + -execdir b \\;",
            "find,d,-exec,a,{},+,-execdir,b,; a,d/? ?:b",
        ),
        ("uv run --with x a", "uv,run,--with,x,a a"),
        ("bash -eo pipefail -lc a; eval b c; trap d EXIT", "a b,c d"),
        (
            "echo a | sh; sh <<< b; cat <<E | sh -s\nc\nE",
            "echo,a a b cat c",
        ),
        ("sh -c a <b >c", "<b a >c"),
        ("sh a; sh <b; sh -n", "sh,a sh<b sh,-n"),
        (
            "a | sh; . <(b); $X; /bin/r? c",
            "a !sh b !.,/dev/fd/63 !? !/bin/r?,c",
        ),
        ("sh -c \"a $X/b\"", "!sh,-c,a /b? a,/b?"),
        (
            "a | python3; a | python3 -m b; a | perl -ne c",
            "a !python3 a python3,-m,b a perl,-ne,c",
        ),
        ("a 2>&1 >&- >&b &>>c <>d", "a>b>c<d>d"),
    ]);
}

#[test]
fn a_step_knows_what_feeds_it() {
    let steps = steps("X=$(a); b | c | K=v d \"$X\"").unwrap();
    assert_eq!(steps[2].fed_by, [1]);
    assert_eq!(steps[3].fed_by, [2]);
    assert_eq!(steps[3].words[1].fed_by, [0]);
    assert_eq!(steps[3].env, [("K".into(), Value::new("v"))]);
}

#[test]
fn what_is_not_bash_is_unreadable() {
    for text in [
        "a 'b",
        "a $(b",
        "if a",
        "a )",
        "a |",
        "a >",
        "a\0b",
        "a[1<<2]=x\nb",
        "a[\nb",
    ] {
        assert_eq!(steps(text), Err(Unreadable::Syntax), "{text:?}");
    }
}

#[test]
fn depth_is_limited_and_quoted_text_has_none() {
    for (open, close) in [
        ("$(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("b <(", ")"),
        ("b \"$(", ")\""),
        ("${b:-", "}"),
        ("$((", "))"),
        ("if b; then ", "; fi"),
        ("for b in c; do ", "; done"),
        ("case b in b) ", ";; esac"),
        ("f() { ", "; }"),
        ("b && c | if d; then ", "\nfi >e &"),
        ("eval ", ""),
        ("env ", ""),
        ("{b,", "}"),
    ] {
        let nested = |depth| [open.repeat(depth), "a".into(), close.repeat(depth)].concat();
        assert_eq!(steps(&nested(32)).err(), None, "{open}");
        assert_eq!(
            steps(&nested(33)).err(),
            Some(Unreadable::TooDeep),
            "{open}"
        );
        assert!(steps(&nested(1000)).is_err(), "{open}");
        let deep = nested(100);
        assert!(steps(&format!("a '{deep}' <<'E' # {deep}\n{deep}\nE")).is_ok());
    }
}

#[test]
fn a_long_script_is_read_to_its_end() {
    for (start, piece, end) in [
        ("", "b;", ""),
        ("", "b && ", ""),
        ("", "b | ", ""),
        ("{ ", "b\n", "}; "),
        ("b", " c", ";"),
        ("b ", "'c'", ";"),
        ("b ", "{[", ";"),
        ("b ", "$(c) ", ";"),
        ("", "b <<E\nc\nE\n", ""),
        ("[[ ", "b && ", "b ]]; "),
    ] {
        let text = [start, &piece.repeat(10_000), end, "a"].concat();
        let last = steps(&text).map(|steps| steps.last().map(spell));
        assert_eq!(last, Ok(Some("a".into())), "{piece:?}");
    }
    let longest = format!("a {}", "b".repeat(LONGEST - 2));
    assert!(steps(&longest).is_ok());
    assert_eq!(steps(&(longest + "b")), Err(Unreadable::TooLong));
}

#[test]
fn a_short_script_that_stands_for_a_huge_one_is_refused() {
    let calls = (0..30).map(|n| format!("f{}() {{ f{n}; f{n}; }}; ", n + 1));
    for text in [
        format!("a {}", "{b,c}".repeat(60)),
        format!("X=a; {}", "X=$X$X; ".repeat(60)),
        calls.collect(),
    ] {
        assert_eq!(steps(&text).err(), Some(Unreadable::TooLong), "{text}");
    }
}

#[test]
fn fuzz_any_soup_of_syntax_is_read_or_refused_and_in_quotes_is_one_word() {
    let samples = [
        "X=a; for y in $X {b,c}{1..3}; do d \"${y:-$(e)}\" $'\\x41' <f >>g 2>&1; done",
        "f() { a \"$@\" | b; }; if [[ c ]]; then f `d`; fi; case e in e) g;; esac",
        "cd a && sh <<E\nb $((1 + 2)) <(c)\nE\nprintf '%s\\n' d | xargs -I {} env -S 'e {}'",
    ];
    let words = include_str!("../../tests/syntax.txt").split('§');
    Fuzzer::new(samples, words).text(4000, |text| {
        if let Ok(quoted) = steps(&format!("a '{}'", text.replace('\'', r"'\''"))) {
            assert_eq!(
                Vec::from_iter(quoted.iter().map(spell)),
                [format!("a,{text}")]
            );
        }
        let read = steps(text).inspect(|steps| {
            for (place, step) in steps.iter().enumerate() {
                let words = step.words.iter().flat_map(|word| &word.fed_by);
                let mut feeders = words
                    .chain(&step.fed_by)
                    .chain(step.opaque.iter().flatten());
                assert!(feeders.all(|feeder| *feeder < place));
            }
        });
        read.is_ok()
    });
}

#[test]
fn no_nest_of_constructs_hides_a_command() {
    let around = [
        "( @\n)",
        "{ @\n}",
        "x $( @\n)",
        "x \"$( @\n)\"",
        "x <( @\n)",
        "x | { @\n}",
        "x && { @\n}",
        "if x; then @\nfi",
        "until @\ndo x; done",
        "case x in x) @\n;; esac",
        "g() { @\n}",
        "x ${Y:-$( @\n)}",
        "x <<'E'\n)'\"\nE\n@",
        "x # '\n@",
    ];
    let quoted = [
        "sh -c @",
        "eval @",
        "sudo bash -lc @",
        "trap @ EXIT",
        "sh <<< @",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let mut text = "a b".to_owned();
        for _ in 0..random.usize(1..6) {
            text = match random.u8(..4) {
                0 => random
                    .choice(quoted)
                    .unwrap()
                    .replace('@', &format!("'{}'", text.replace('\'', r"'\''"))),
                _ => random.choice(around).unwrap().replace('@', &text),
            };
        }
        let steps = steps(&text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert!(steps.iter().any(|step| spell(step) == "a,b"), "{text:?}");
    }
}
