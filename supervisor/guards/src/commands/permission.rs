//! A permission request that arrives over ACP. It is judged as the agent's hook would be.

use std::cell::RefCell;

use zapbox_policy::{Script, ToolCall};
use zapbox_sandbox::Process;

use super::{CommandGuard, Stage};

/// What an agent asks permission for.
pub enum Permission {
    /// Something that the hook has judged, and whose effects zapbox confines.
    Covered,
    Script {
        script: Script,
        stage: Stage,
    },
    /// `input` is shown to the owner after the tool's name.
    Tool {
        call: ToolCall,
        input: String,
        stage: Stage,
    },
}

impl CommandGuard {
    /// Blocks while a probe waits, which is withdrawn when `is_waiting` turns false. The error is
    /// the reason for the refusal.
    pub fn permits(
        &self,
        request: &Permission,
        is_waiting: &dyn Fn() -> bool,
    ) -> Result<(), String> {
        // No script stands between the agent and what it asks for, so it all counts as typed.
        let monitor = Process::find(self.scratch.monitor)
            .map_err(|_| "zapbox: refused, because the session has ended".to_owned())?;
        let last_told = RefCell::default();
        let asker = (is_waiting, |line: &str| {
            _ = last_told.replace(line.to_owned())
        });
        let admitted = match request {
            Permission::Covered => true,
            Permission::Script { script, stage } => {
                self.admits_script(script, *stage, monitor, &asker)
            }
            Permission::Tool { call, input, stage } => {
                self.admits_tool(call, input, *stage, monitor, &asker)
            }
        };
        admitted.then_some(()).ok_or(last_told.take())
    }
}
