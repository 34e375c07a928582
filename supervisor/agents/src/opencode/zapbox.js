// Written by `zapbox hook install opencode`. To remove it: zapbox hook uninstall opencode
import { spawn } from "node:child_process";

const ZAPBOX = "zapbox";
const OVERRIDES = {};

/**
 * Hands a tool call to zapbox. Only silence with status 0 lets it run.
 *
 * @param {object} payload
 * @returns {Promise<string | undefined>} Why the call is refused, if it is.
 */
function refusal(payload) {
  return new Promise((resolve) => {
    const env = { ...process.env, ...OVERRIDES };
    const hook = spawn(ZAPBOX, ["hook", "run", "opencode"], { env });
    let reply = "";
    let complaint = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => {
      reply += text;
    });
    hook.stderr.setEncoding("utf8").on("data", (text) => {
      complaint += text;
    });
    /** @param {unknown} cause */
    const fail = (cause) => resolve(`zapbox: refused, because its hook failed: ${cause}`);
    hook.on("error", fail);
    hook.stdin.on("error", fail);
    hook.on("close", (status) => {
      if (status !== 0) return fail(complaint);
      try {
        resolve(reply === "" ? undefined : String(JSON.parse(reply).reason));
      } catch (cause) {
        fail(cause);
      }
    });
    hook.stdin.end(JSON.stringify(payload));
  });
}

/** @param {{directory: string}} context */
export const Zapbox = async ({ directory }) => ({
  /**
   * @param {{tool: string}} call
   * @param {{args: unknown}} pending
   */
  "tool.execute.before": async (call, pending) => {
    const reason = await refusal({
      hook_event_name: "BeforeTool",
      cwd: directory,
      tool_name: call.tool,
      tool_input: pending.args,
    });
    if (reason !== undefined) throw new Error(reason);
  },
});
