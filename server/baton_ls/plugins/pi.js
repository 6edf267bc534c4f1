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

  pi.on("before_agent_start", async ({ prompt }, { sessionManager, ui }) => {
    const session = { session_id: sessionManager.getSessionId(), transcript_path: sessionManager.getSessionFile() ?? "" };
    const news = await newsFor({ ...session, prompt });
    if (!news) return;
    ui.notify(news.line, "info");
    return { message: { customType: "baton", content: news.text, display: false } };
  });

  for (const { name, description, inputSchema } of BATON.tools) {
    pi.registerTool({
      name: `baton_${name}`,
      label: `Baton ${name}`,
      description,
      parameters: inputSchema,
      loadMode: "essential", // or else oh-my-pi does not list it
      approval: "read",
      async execute(_id, values, signal, _update, { cwd, sessionManager }) {
        const caller = sessionManager.getSessionFile() ?? sessionManager.getSessionId();
        return { content: await callTool(name, { ...values, caller }, { cwd, signal }), details: {} };
      },
    });
  }

  let onTurnEnd;
  pi.on("agent_end", () => onTurnEnd?.());
  pi.registerCommand("baton:takeover", {
    description: BATON.takeover.description,
    async handler(words, context) {
      // Without an interface the agent exits when this returns, so it waits for the turn.
      const ended = context.hasUI || new Promise((resolve) => (onTurnEnd = resolve));
      pi.sendUserMessage(`${BATON.takeover.prompt}\n\n${words}`.trim());
      await ended;
    },
  });
}

/** One call to `baton mcp`, because these agents share no way for an extension to add an MCP server. */
async function callTool(name, values, options) {
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: values } };
  const printed = await run(BATON.mcp, request, options);
  if (!printed) throw new Error("Baton did not answer: `baton doctor` may tell why");
  const { result, error } = JSON.parse(printed);
  if (error || result.isError) throw new Error(error?.message ?? result.content[0].text);
  return result.content;
}
