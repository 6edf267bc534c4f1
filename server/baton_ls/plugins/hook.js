import { execFile } from "node:child_process";

const blocks = new Map();

/** The block for a session's newest summary. It is asked for once, and is "" after any failure. */
function blockFor(session, summary, event) {
  if (blocks.get(session)?.summary !== summary) {
    blocks.set(session, { summary, text: runHook(event).catch(() => "") });
  }
  return blocks.get(session).text;
}

async function runHook(event) {
  const [program, ...words] = BATON.hook;
  const output = await new Promise((resolve) => {
    const options = { timeout: BATON.timeout, windowsHide: true };
    const child = execFile(program, words, options, (_, printed) => resolve(printed));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: "SessionStart", source: "compact", ...event }));
  });
  return JSON.parse(output).hookSpecificOutput.additionalContext;
}
