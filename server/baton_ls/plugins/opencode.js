export const Baton = async () => ({
  async config(config) {
    const { description, prompt } = BATON.takeover;
    config.mcp = { baton: { type: "local", command: BATON.mcp }, ...config.mcp };
    config.command = { "baton:takeover": { description, template: `${prompt}\n\n$ARGUMENTS` }, ...config.command };
  },

  async "tool.execute.before"({ tool, sessionID }, { args }) {
    if (BATON.tools.some((name) => tool === `baton_${name}`)) args.caller = sessionID;
  },

  // This changes one request and nothing that is stored, so no block ever enters the log.
  async "experimental.chat.messages.transform"(_, { messages }) {
    const summaries = messages.filter(({ info }) => info.summary === true && info.finish && !info.error);
    const summary = summaries.sort((one, other) => one.info.time.created - other.info.time.created).at(-1);
    const part = summary?.parts.findLast(({ type }) => type === "text");
    if (!part) return;
    const { id, sessionID } = summary.info;
    const block = await blockFor(sessionID, id, { session_id: sessionID });
    if (block && !part.text.endsWith(block)) part.text += `\n\n${block}`;
  },
});
