//! curl and wget.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use super::Effects;
use crate::arguments::{Arguments, Syntax, split_at, strip_prefix};
use crate::touch::Access::{self, Read, Send, Write};
use crate::touch::Touch;

const CURL: Syntax = Syntax::exact(
    "o|output= output-dir= D|dump-header= c|cookie-jar= trace= trace-ascii= stderr= etag-save=
     T|upload-file= d|data= data-ascii= data-binary= data-raw= data-urlencode= json= url-query=
     F|form= form-string= H|header= K|config= netrc-file= key= url= A|user-agent= b|cookie=
     C|continue-at= e|referer= E|cert= m|max-time= P|ftp-port= Q|quote= r|range= t|telnet-option=
     u|user= U|proxy-user= w|write-out= x|proxy= X|request= y|speed-time= Y|speed-limit=
     z|time-cond=",
);

const WGET: Syntax = Syntax::exact(
    "O|output-document= o|output-file= a|append-output= P|directory-prefix= save-cookies=
     post-file= body-file= i|input-file= private-key= post-data= body-data= header= e|execute=
     A|accept= B|base= D|domains= I|include-directories= l|level= n= Q|quota= R|reject= t|tries=
     T|timeout= U|user-agent= w|wait= X|exclude-directories=",
);

pub(super) fn curl(words: &[OsString]) -> Effects {
    let arguments = CURL.parse(words);
    let given = |names| arguments.values(names);
    let bodies = given("data data-ascii data-binary json header");
    let sent = given("upload-file")
        .chain(bodies.filter_map(|body| strip_prefix(body, "@")))
        .chain(given("data-urlencode url-query").filter_map(encoded_file))
        .chain(given("form").filter_map(form_file));
    let local = urls(&arguments).filter_map(|url| strip_prefix(url, "file://"));
    let logs = given("dump-header cookie-jar trace trace-ascii stderr etag-save");
    let touches = files(Send, sent)
        .chain(files(Read, given("config netrc-file key").chain(local)))
        .chain(files(Write, logs))
        .chain(curl_outputs(&arguments))
        .collect();
    (arguments, touches)
}

pub(super) fn urls(arguments: &Arguments) -> impl Iterator<Item = &OsStr> {
    let operands = arguments.operands.iter().map(OsString::as_os_str);
    operands.chain(arguments.values("url"))
}

/// curl puts `--output-dir` in front of every output, even an absolute one.
fn curl_outputs(arguments: &Arguments) -> impl Iterator<Item = Touch> {
    let folder = arguments.values("output-dir").last();
    let folder = folder.map(|folder| Rc::from(Path::new(folder)));
    let names = arguments.values("output").filter(|name| !is_stream(name));
    names.map(Path::new).map(move |name| match &folder {
        Some(folder) => {
            Touch::new(Write, name.strip_prefix("/").unwrap_or(name)).starting_at(folder)
        }
        None => Touch::new(Write, name),
    })
}

/// The file in `@file` or `name@file`. With an `=`, the rest is text.
fn encoded_file(value: &OsStr) -> Option<&OsStr> {
    split_at(value, b'@')
        .1
        .filter(|_| !value.as_bytes().contains(&b'='))
}

/// The file in `name=@file;type=text/plain` or `name=<"file"`.
fn form_file(field: &OsStr) -> Option<&OsStr> {
    let content = split_at(field, b'=').1?;
    let file = strip_prefix(content, "@").or_else(|| strip_prefix(content, "<"))?;
    Some(match strip_prefix(file, "\"") {
        Some(quoted) => split_at(quoted, b'"').0,
        None => split_at(file, b';').0,
    })
}

pub(super) fn wget(words: &[OsString]) -> Effects {
    let arguments = WGET.parse(words);
    let written = match arguments.has("output-document") {
        true => "output-file append-output save-cookies output-document",
        false => "output-file append-output save-cookies directory-prefix",
    };
    let touches = files(Send, arguments.values("post-file body-file"))
        .chain(files(Read, arguments.values("input-file private-key")))
        .chain(files(Write, arguments.values(written)))
        .collect();
    (arguments, touches)
}

fn files<'a>(
    access: Access,
    names: impl Iterator<Item = &'a OsStr>,
) -> impl Iterator<Item = Touch> {
    names
        .filter(|name| !is_stream(name))
        .map(move |name| Touch::new(access, name))
}

/// `-` is stdin or stdout, and to curl `%` is stderr.
fn is_stream(name: &OsStr) -> bool {
    name == "-" || name == "%"
}
