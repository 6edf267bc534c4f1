import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const text = { type: "string" };
const number = { type: "integer" };
const PARAMETERS = {
  list_sessions: { limit: number },
  handoff: { session: text, focus: text, budget: number },
  recall: { session: text, query: text, entry: text, offset: number },
};

export default function (pi) {
  // This changes one request and nothing that is stored, so no block ever enters the log.
  pi.on("context", async ({ messages }, context) => {
    const at = messages.findLastIndex(({ role }) => role === "compactionSummary");
    const log = context.sessionManager.getSessionFile();
    if (at < 0 || !log) return;
    const { timestamp } = messages[at];
    const content = await blockFor(log, timestamp, { transcript_path: log });
    if (!content) return;
    const block = { role: "custom", customType: "baton", content, display: false, timestamp };
    return { messages: messages.toSpliced(at + 1, 0, block) };
  });

  for (const [name, properties] of Object.entries(PARAMETERS)) {
    pi.registerTool({
      name: `baton_${name}`,
      label: `Baton ${name}`,
      description: BATON.tools[name],
      parameters: { type: "object", properties },
      async execute(_id, values, signal, _update, { cwd, sessionManager }) {
        const caller = sessionManager.getSessionFile() ?? sessionManager.getSessionId();
        return { content: await callTool(name, { ...values, caller }, { cwd, signal }), details: {} };
      },
    });
  }

  pi.registerCommand("baton:takeover", {
    description: BATON.takeover.description,
    handler: async (words) => pi.sendUserMessage(`${BATON.takeover.prompt}\n\n${words}`.trim()),
  });
}

/** One call to `baton mcp`, because these agents share no way for an extension to add an MCP server. */
async function callTool(name, values, options) {
  const [program, ...words] = BATON.mcp;
  const server = spawn(program, words, { ...options, stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  server.on("error", () => server.stdout.push(null));
  server.stdin.on("error", () => {});
  try {
    const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "baton", version: "1" } };
    send({ id: "hello", method: "initialize", params: hello });
    for await (const line of createInterface({ input: server.stdout })) {
      const { id, result, error } = JSON.parse(line);
      if (error || result?.isError) throw new Error(error?.message ?? result.content[0].text);
      if (id === "call") return result.content;
      if (id !== "hello") continue;
      send({ method: "notifications/initialized" });
      send({ id: "call", method: "tools/call", params: { name, arguments: values } });
    }
    throw new Error("Baton did not answer: `baton doctor` may tell why");
  } finally {
    server.stdin.end();
  }
}
