//! The programs that run another command, as a table.
//!
//! Options are spelt as [`Syntax`](crate::arguments::Syntax) reads them. Only those that take a
//! value need listing, and those that are given one of these last names:
//!
//! | Name | Meaning |
//! |---|---|
//! | `CHDIR` | The command runs in this folder |
//! | `SCRIPT` | A shell runs this text |
//! | `SPLIT` | This text holds the command's first words |
//! | `REPLACE` | This text stands for each item of the input |
//! | `IDLE` | Nothing is run |

use super::value::Value;
use crate::launcher::is_launcher;

/// What becomes of the operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    Command,
    /// A command, which may be a builtin that changes this shell.
    Builtin,
    /// A command. Without one, a shell reads standard input.
    CommandOrShell,
    /// A command, with more arguments from standard input.
    CommandWithInput,
    /// Joined into a script.
    Script,
    /// Joined into a script, with more arguments after `:::` or from standard input.
    ScriptWithInput,
    /// They run nothing.
    Data,
}

pub struct Wrapper {
    /// The program, and any subcommands.
    names: &'static [&'static str],
    pub options: &'static str,
    /// The operands that come before the command, such as a duration.
    skipped: usize,
    /// They are left out when an option comes first, as in `setarch -R make`.
    may_omit: bool,
    pub operands: Operands,
    /// It does more than start the command, such as install packages, so it is a step as well.
    pub acts: bool,
}

const fn plain(names: &'static [&'static str], options: &'static str) -> Wrapper {
    Wrapper {
        names,
        options,
        skipped: 0,
        may_omit: false,
        operands: Operands::Command,
        acts: false,
    }
}

const fn runner(names: &'static [&'static str], options: &'static str) -> Wrapper {
    Wrapper {
        acts: true,
        ..plain(names, options)
    }
}

impl Wrapper {
    const fn skipping(self, skipped: usize) -> Wrapper {
        Wrapper { skipped, ..self }
    }

    const fn perhaps_skipping(self, skipped: usize) -> Wrapper {
        Wrapper {
            may_omit: true,
            ..self.skipping(skipped)
        }
    }

    /// How many operands come before the command in these arguments.
    pub fn skipped(&self, arguments: &[Value]) -> usize {
        match arguments.first() {
            Some(first) if self.may_omit && first.text.starts_with('-') => 0,
            _ => self.skipped,
        }
    }

    const fn taking(self, operands: Operands) -> Wrapper {
        Wrapper { operands, ..self }
    }
}

#[rustfmt::skip]
const WRAPPERS: &[Wrapper] = &[
    plain(&["command"], "v|V|IDLE").taking(Operands::Builtin),
    plain(&["builtin"], "").taking(Operands::Builtin),
    plain(&["exec"], "a="),
    plain(&["env", "genv"], "u|unset= a|argv0= P= C|chdir|CHDIR= S|split-string|SPLIT="),
    plain(&["sudo"], "u|user= g|group= h|host= p|prompt= C|close-from= r|role= t|type= T|command-timeout= \
        U|other-user= R|chroot= D|chdir|CHDIR= l|list|v|validate|K|V|IDLE").taking(Operands::CommandOrShell),
    plain(&["doas", "pkexec", "run0"], "u|user= a= C|IDLE=").taking(Operands::CommandOrShell),
    plain(&["su", "sg"], "s|shell= g|group= G|supp-group= w= c|command|session-command|SCRIPT=")
        .skipping(3).taking(Operands::CommandOrShell),
    plain(&["runuser"], "u|user= s|shell= g|group= G|supp-group= c|command|SCRIPT=").taking(Operands::CommandOrShell),
    plain(&["gosu", "su-exec", "setuidgid", "envdir"], "").skipping(1),
    plain(&["setarch"], "list|show|IDLE").perhaps_skipping(1).taking(Operands::CommandOrShell),
    plain(&["linux32", "linux64", "i386", "x86_64", "uname26"], "").taking(Operands::CommandOrShell),
    plain(&["runcon"], "u|user= r|role= t|type= l|range=").perhaps_skipping(1),
    plain(&["setpriv"], "ruid= euid= reuid= rgid= egid= regid= groups= inh-caps= ambient-caps= bounding-set= \
        securebits= pdeathsig= selinux-label= apparmor-profile= landlock-access= landlock-rule= d|dump|IDLE"),
    plain(&["nsenter"], "t|target= S|setuid= G|setgid= m? u? i? n? p? C? U? T? r? w? W=").taking(Operands::CommandOrShell),
    plain(&["numactl"], "i|interleave= p|preferred= m|membind= N|cpunodebind= C|physcpubind= s|show|H|hardware|IDLE"),
    plain(&["choom", "uclampset"], "n|adjust= m= M= p|pid|IDLE="),
    plain(&["cpulimit"], "l|limit= p|pid|e|exe|IDLE="),
    plain(&["faketime"], "p= date-prog=").skipping(1),
    plain(&["systemd-inhibit", "systemd-cat"], "what= who= why= mode= t|identifier= p|priority="),
    plain(&["rlwrap"], "f|file= H|history-filename= S|substitute-prompt= C|command-name= s|histsize= a? m? p?"),
    plain(&["firejail", "nocache", "catchsegv", "ifne"], ""),
    runner(&["cross-env"], ""),
    runner(&["perf stat", "perf record", "perf trace"], "e|event= o|output= r|repeat= F|freq= p|pid= C|cpu= call-graph="),
    plain(&["timeout", "gtimeout"], "k|kill-after= s|signal=").skipping(1),
    plain(&["nice"], "n|adjustment="),
    plain(&["ionice"], "c|class= n|classdata= p|pid|P|pgid|u|uid|IDLE"),
    plain(&["chrt", "taskset"], "p|pid|IDLE").skipping(1),
    plain(&["stdbuf"], "i|input= o|output= e|error="),
    plain(&["nohup", "setsid", "unbuffer", "chronic", "fakeroot", "eatmydata", "valgrind", "prlimit", "noglob"], ""),
    plain(&["busybox", "toybox", "coreutils"], ""),
    plain(&["time", "gtime"], "f|format= o|output="),
    plain(&["caffeinate"], "t= w="),
    plain(&["proxychains", "proxychains4", "torsocks"], "f="),
    plain(&["ssh-agent", "dbus-run-session"], "a= t= E= P="),
    plain(&["sshpass"], "p= f= d= P="),
    plain(&["strace", "ltrace"], "e= o|output= p= s= u= E= P= a= I= S= X="),
    plain(&["xvfb-run"], "n|server-num= s|server-args= f|auth-file= e|error-file= p= w="),
    plain(&["unshare"], "S|setuid= G|setgid= R|root= w|wd|CHDIR=").taking(Operands::CommandOrShell),
    runner(&["chroot"], "userspec= groups=").skipping(1).taking(Operands::CommandOrShell),
    runner(&["systemd-run"], "u|unit= p|property= E|setenv= working-directory|CHDIR="),
    plain(&["flock"], "w|wait|timeout= E|conflict-exit-code= c|command|SCRIPT=").skipping(1),
    runner(&["script"], "c|command|SCRIPT= O= I= B= T= E=").skipping(1),
    plain(&["watch"], "n|interval= q|equexit= d|differences?").taking(Operands::Script),
    plain(&["xargs", "gxargs"], "a|arg-file= d|delimiter= E= e|eof? L= l|max-lines? n|max-args= P|max-procs= \
        s|max-chars= process-slot-var= I|J|REPLACE= i|replace|REPLACE?").taking(Operands::CommandWithInput),
    plain(&["parallel"], "j|jobs|P= n|N|max-args= L= a|arg-file= d|delimiter= C|colsep= S|sshlogin= timeout= \
        joblog= results= delay= halt= retries= I|REPLACE=").taking(Operands::ScriptWithInput),
    runner(&["uv run", "uv tool run", "uvx"], "w|with= with-editable= with-requirements= from= p|python= project= \
        package= extra= group= env-file= index= i|index-url= default-index= extra-index-url= directory|CHDIR="),
    runner(&["npx", "npm exec", "npm x", "pnpx", "bunx", "bun x", "pnpm dlx", "yarn dlx"],
        "p|package= registry= w|workspace= prefix= cache= c|call|SCRIPT="),
    runner(&["pnpm exec", "yarn exec", "bundle exec", "poetry run", "pipenv run", "pdm run", "hatch run",
        "rye run", "pixi run", "pyenv exec", "rbenv exec", "asdf exec", "git bisect run"], ""),
    runner(&["dotenv", "dotenvx run", "railway run", "doppler run", "op run"], "e= f= v= env-file="),
    runner(&["pipx run"], "spec= python= pip-args= i|index-url="),
    runner(&["conda run", "mamba run", "micromamba run"], "n|name= p|prefix= cwd|CHDIR="),
    runner(&["rustup run", "direnv exec"], "").skipping(1),
    runner(&["mise exec", "mise x"], "c|command|SCRIPT= C|cd|CHDIR= j|jobs=").perhaps_skipping(1),
    runner(&["nix-shell"], "run|command|SCRIPT=").skipping(usize::MAX - 1).taking(Operands::Data),
    runner(&["git rebase"], "x|exec|SCRIPT=").skipping(usize::MAX - 1).taking(Operands::Data),
    runner(&["git submodule foreach"], "").taking(Operands::Script),
];

/// Whether a running program of this name only starts the commands that it was given.
pub fn is_wrapper(name: &str) -> bool {
    // These have a reader of their own, or write a log besides.
    const OTHERS: [&str; 4] = ["find", "fd", "script", "zapbox"];
    let is_listed = (WRAPPERS.iter()).any(|wrapper| !wrapper.acts && wrapper.names.contains(&name));
    // A running busybox has become one of its applets, which may be a shell with a script.
    OTHERS.contains(&name) || (is_listed && !is_launcher(name.as_ref()))
}

/// The wrapper that these words start with, and the words after its name.
pub fn find(words: &[Value]) -> Option<(&'static Wrapper, &[Value])> {
    let (program, arguments) = words.split_first()?;
    let program = program.file_name();
    let after = |name: &&str| {
        let mut parts = name.strip_prefix(program)?.split(' ');
        parts.next().filter(|rest| rest.is_empty())?;
        parts.try_fold(arguments, |words, part| {
            let (word, rest) = words.split_first()?;
            (word.text == part).then_some(rest)
        })
    };
    WRAPPERS
        .iter()
        .find_map(|wrapper| Some((wrapper, wrapper.names.iter().find_map(after)?)))
}
