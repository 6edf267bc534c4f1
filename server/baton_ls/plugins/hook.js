import { execFile } from "node:child_process";

const blocks = new Map();

/** The block for a session's newest summary. It is asked for once, and is "" after any failure. */
function blockFor(session, summary, fields) {
  if (blocks.get(session)?.summary !== summary) {
    const text = run(BATON.hook, { hook_event_name: "SessionStart", ...fields }, { timeout: BATON.timeout })
      .then((printed) => JSON.parse(printed).hookSpecificOutput.additionalContext)
      .catch(() => "");
    blocks.set(session, { summary, text });
  }
  return blocks.get(session).text;
}

/** What a session has missed while its work went on elsewhere: `text` for the model and a `line` for the user. */
function newsFor(fields) {
  return run(BATON.hook, { hook_event_name: "UserPromptSubmit", ...fields }, { timeout: BATON.timeout })
    .then(JSON.parse)
    .then((answer) => ({ text: answer.hookSpecificOutput.additionalContext, line: answer.systemMessage }))
    .catch(() => undefined);
}

/** What a program prints when it is given one line of JSON. */
function run([program, ...words], message, options) {
  return new Promise((resolve) => {
    const child = execFile(program, words, { ...options, windowsHide: true }, (_, printed) => resolve(printed));
    child.stdin.on("error", () => {});
    child.stdin.end(`${JSON.stringify(message)}\n`);
  });
}
