export const Baton = async ({ client }) => ({
  async config(config) {
    const { description, prompt } = BATON.takeover;
    config.mcp = { baton: { type: "local", command: BATON.mcp }, ...config.mcp };
    config.command = { "baton:takeover": { description, template: `${prompt}\n\n$ARGUMENTS` }, ...config.command };
  },

  async "tool.execute.before"({ tool, sessionID }, { args }) {
    if (BATON.tools.some((name) => tool === `baton_${name}`)) args.caller = sessionID;
  },

  async "chat.message"({ sessionID }, { message, parts }) {
    const prompt = parts.map(({ text }) => text ?? "").join("\n");
    const news = await newsFor({ session_id: sessionID, prompt });
    if (!news) return;
    const id = `${parts.at(-1).id}b`; // parts are ordered by their ids
    parts.push({ id, sessionID, messageID: message.id, type: "text", text: news.text, synthetic: true });
    client.tui.showToast({ body: { message: news.line, variant: "info" } }).catch(() => {});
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
