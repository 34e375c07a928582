//! `zapbox run`: one session, at a terminal or in a script.

pub mod serve;

use std::thread;

use zapbox_base::{Context, Shown};
use zapbox_sandbox::{FAILED, Kernel, REFUSED, Terminal};
use zapbox_store::Running;

use crate::end::summary;
use crate::plan::protection;
use crate::start::{Prepared, Started};
use crate::terminal::{Console, supervise};
use crate::worktree::Worktree;
use crate::{Error, Options, Reporter, step};

/// The exit status when `--max-time` or `--max-tokens` ends the session. It is that of `timeout`.
const LIMIT_REACHED: u8 = 124;

const NO_PROXY_TO_COUNT: &str = "--max-tokens needs the session's proxy, which an open network and \
    --no-sandbox do without; use --net ask, or limit the session with --max-time";
const NO_MODEL_TO_COUNT: &str = "zapbox knows no model's host for this command, so --max-tokens counts \
    only calls to a host that a key is lent to; --lend NAME=HOST or --profile NAME names one";

/// Runs the agent to its end and returns its exit status. Call it before starting any thread.
pub fn run(context: &Context, options: &Options, report: Reporter) -> Result<u8, Error> {
    let id = (options.called_as.clone()).unwrap_or_else(zapbox_store::new_id);
    let Some(name) = &options.worktree else {
        return run_session(context, options, id, report);
    };
    let name = if name.is_empty() { &id[..6] } else { name };
    let worktree = Worktree::enter(context, options, name.to_owned())?;
    let options = Options {
        project: Some(worktree.path.clone()),
        worktree: Some(worktree.name.clone()),
        ..options.clone()
    };
    let status = run_session(context, &options, id.clone(), report);
    let is_guarded = |it: Kernel| it.seatbelt || (it.listener && !options.direct_files);
    let were_guarded =
        !options.no_sandbox && protection::kernel(&context.env).is_ok_and(is_guarded);
    let end = worktree.leave(&id, were_guarded);
    if !options.quiet {
        report(&end);
    }
    status
}

fn run_session(
    context: &Context,
    options: &Options,
    id: String,
    report: Reporter,
) -> Result<u8, Error> {
    let prepared = Prepared::new(context, options, id, report)?;
    let plan = &prepared.plan;
    if options.max_tokens.is_some() && plan.network.is_open() {
        return Err(Error::Setting(NO_PROXY_TO_COUNT.into()));
    }
    if options.max_tokens.is_some()
        && plan.agents_hosts(false).is_empty()
        && options.lend.is_empty()
    {
        report(NO_MODEL_TO_COUNT);
    }
    let program = plan.locate(
        &options.program,
        plan.profile
            .agent
            .as_ref()
            .and_then(|agent| agent.install.as_deref()),
    )?;
    let mut environment = prepared.environment()?;
    let (args, hooked) = plan.arguments(options, &mut environment)?;
    let command = plan.command(program, args, environment);
    let (terminal, pty) = Terminal::open()
        .map_err(step("open a pty for the agent"))?
        .unzip();
    if !options.quiet && pty.as_ref().is_some_and(|pty| pty.stdio[2]) {
        let withheld = match plan.profile.withheld.join(", ") {
            names if names.is_empty() => names,
            names => format!(
                "; withheld: {} (--env NAME passes one)",
                Shown::text(names.as_ref())
            ),
        };
        report(&format!(
            "session {} in {}{withheld}",
            plan.id,
            Shown::text(plan.project.as_os_str())
        ));
    }
    if !options.quiet
        && options.called_as.is_none()
        && let Some(other) = Running::latest_in(&context.folders.state, &plan.project)
    {
        report(&format!(
            "session {} works in this folder too; --worktree gives a session a copy of its own",
            other.id
        ));
    }
    let Started {
        monitor,
        signals,
        gate,
        guards,
        plan,
        linked,
    } = prepared.start(command, hooked, pty, None)?;
    if linked {
        serve::keep_running(context.clone(), plan.id.clone(), options.chat)
            .map_err(step("watch over `zapbox serve`"))?;
    }
    let status = supervise(
        monitor,
        terminal.map(|terminal| Console::new(terminal, context, guards.reads.clone())),
        signals,
        &gate,
        linked.then_some(plan.grace),
        report,
    )
    .map_err(step("supervise the agent"));
    let exceeded = gate.limit_reached();
    if let Some(limit) = exceeded {
        let notice = format!("the session was ended because it reached {limit}");
        report(&notice);
        gate.tell_phone(&notice);
    }
    let has_failed = !matches!(status, Ok(0));
    guards
        .network
        .login_advice(has_failed)
        .inspect(|it| report(it));
    let refusals = guards.refusals.summary();
    let status = status.map(|status| {
        if exceeded.is_some() {
            LIMIT_REACHED
        } else if options.fail_on_deny && (gate.refused_any() || !refusals.is_empty()) {
            REFUSED
        } else {
            status
        }
    });
    if !options.quiet {
        summary::report(&gate, &refusals, report);
    }
    let recorded = thread::scope(|scope| {
        // Removing a folder can wait for the disk. If no thread starts, the folder is dropped here.
        let _ = thread::Builder::new().spawn_scoped(scope, || drop(plan.runtime));
        let closed = guards.close(&gate, *status.as_ref().unwrap_or(&FAILED));
        closed.and(plan.retention.prune(&gate, &context.clock))
    });
    // The agent's status matters more to the caller than a failure to record it.
    if let Err(cause) = recorded {
        report(&cause.to_string());
    }

    status
}
