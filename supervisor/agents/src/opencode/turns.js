// Tells zapbox when a turn begins. `zapbox run opencode` adds it for one session.
import { spawn } from "node:child_process";

const ZAPBOX = "zapbox";

export const ZapboxTurns = async () => {
  // A subagent's prompt is part of the turn that started it.
  const subagents = new Set();
  return {
    /** @param {{event: {properties?: {info?: {id?: string, parentID?: string}}, type: string}}} bus */
    event: async ({ event }) => {
      const session = event.type.startsWith("session.") ? event.properties?.info : undefined;
      if (session?.parentID) subagents.add(session.id);
    },
    /**
     * @param {{sessionID: string}} message
     * @param {{parts: {text?: string, synthetic?: boolean}[]}} content
     */
    "chat.message": async ({ sessionID }, { parts }) => {
      if (subagents.has(sessionID)) return;
      const prompt = parts.find((part) => part.text && !part.synthetic)?.text ?? "";
      // The prompt goes on however this ends.
      await new Promise((resolve) => {
        const hook = spawn(ZAPBOX, ["hook", "turn"], { stdio: ["pipe", "ignore", "ignore"] });
        hook.on("error", resolve).on("close", resolve);
        hook.stdin.on("error", resolve).end(JSON.stringify({ prompt }));
      }).catch(() => {});
    },
  };
};
