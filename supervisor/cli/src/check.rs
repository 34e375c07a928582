//! `zapbox check` and `zapbox floor`: what the rules say, without running anything.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::Value;
use zapbox_base::Context;
use zapbox_policy::Verdict;
use zapbox_session::StandalonePolicy;

use crate::out::{say, shown};
use crate::{Error, out};

/// No verdict was reached. A script must not take that for allow or ask.
pub const FAILED: u8 = 125;

/// Room for the longest command with every byte escaped. A longer line is skipped, not stored.
const LONGEST_LINE: u64 = 8 << 20;

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 allow, 1 ask, 2 deny, 125 error. A batch exits 0 once every line has its verdict.\n\n\
    Examples:\n  zapbox check 'cargo test && git push'\n  zapbox check --batch < commands.jsonl"
)]
pub struct Check {
    /// Print {verdict, rule, reason} as JSON
    #[arg(long)]
    json: bool,
    /// Read one JSON {command} a line from standard input, and print one verdict for each
    #[arg(long, conflicts_with = "command")]
    batch: bool,
    /// The folder that the command starts in, which need not exist
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// The whole command line, quoted as one argument
    #[arg(required_unless_present = "batch")]
    command: Option<String>,
}

/// These names are the JSON of `zapbox check`.
#[derive(Serialize)]
struct Answer {
    reason: String,
    /// `None` when no rule speaks.
    rule: Option<String>,
    verdict: Verdict,
}

impl Answer {
    fn to(command: &str, standalone: &StandalonePolicy) -> Answer {
        let judgement = standalone.judge_script(command);
        let ruling = judgement.strictest();
        Answer {
            reason: ruling.map_or("No rule stops this.", |it| &it.reason).into(),
            rule: ruling.map(|it| it.rule.to_string()),
            verdict: ruling.map_or(Verdict::Allow, |it| it.verdict),
        }
    }

    fn bad_line(number: usize, problem: &str) -> Answer {
        Answer {
            verdict: Verdict::Deny,
            rule: Some("check:bad-line".to_owned()),
            reason: format!(r#"Line {number} {problem}. Write each as {{"command": "..."}}."#),
        }
    }
}

impl Check {
    pub fn execute(self, context: &Context) -> Result<u8, Error> {
        out::fail_with(FAILED);
        let standalone = StandalonePolicy::at(context, &self.cwd)?;
        standalone.notices.iter().for_each(say);
        let Some(command) = self.command else {
            batch(&standalone).map_err(crate::step("read the batch"))?;
            return Ok(0);
        };
        let answer = Answer::to(&command, &standalone);
        let (verdict, status) = match answer.verdict {
            Verdict::Allow => ("allow", 0),
            Verdict::Ask => ("ask", 1),
            Verdict::Deny => ("deny", 2),
        };
        out::carry_on();
        match &answer.rule {
            _ if self.json => out::json(&answer),
            Some(rule) => out::line(format!("{verdict} ({}): {}", shown(rule), answer.reason)),
            None => out::line(verdict),
        }
        Ok(status)
    }
}

/// Each answer is flushed before the next line is read, so a program can hold a dialogue.
fn batch(standalone: &StandalonePolicy) -> io::Result<()> {
    let mut input = io::stdin().lock();
    for number in 1.. {
        let mut line = Vec::new();
        let mut capped = input.by_ref().take(LONGEST_LINE);
        if capped.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let answer = if capped.limit() == 0 && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Answer::bad_line(number, "is longer than 8 MiB")
        } else {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if line.trim_ascii().is_empty() {
                continue;
            }
            let case = serde_json::from_slice::<Value>(line);
            match case.as_ref().map(|case| case["command"].as_str()) {
                Ok(Some(command)) => Answer::to(command, standalone),
                Ok(None) => Answer::bad_line(number, "has no text under \"command\""),
                Err(_) => Answer::bad_line(number, "is not valid JSON"),
            }
        };
        out::json(&answer);
    }
    Ok(())
}

/// Lists the rules that deny or ask here, the user's among them.
pub fn floor(context: &Context) -> Result<(), Error> {
    let standalone = StandalonePolicy::at(context, Path::new("."))?;
    standalone.notices.iter().for_each(say);
    let rules = standalone.policy.rules();
    let mut sections = Vec::new();
    for (tier, title) in [
        (Verdict::Deny, "Never, whatever anyone answers:"),
        (Verdict::Ask, "The floor, which always asks:"),
    ] {
        let mut section = format!("{title}\n");
        for rule in rules.iter().filter(|it| it.tier == tier && !it.observe) {
            section += &format!("  {}\n      {}\n", shown(&rule.id), rule.reason);
            if rule.built_in {
                section += &format!("      Example: {}\n", shown(&rule.example));
            }
        }
        sections.push(section);
    }
    out::text(sections.join("\n"));
    Ok(())
}
