// The palette's commands. Their names differ from the server's, which the language client registers itself.

import * as vscode from "vscode";
import type { Approvals } from "./approvals";
import { chipFor, pickChip } from "./attachments";
import type { Chat } from "./chat";
import type { Arguments } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import type { Settings } from "./settings";
import { setKey, setUpModel } from "./setup";
import { answered, ask, pick, say, some } from "./ui";

type Parts = { settings: Settings; server: Server; session: Session; approvals: Approvals; chat: Chat };

const METHODS = [
  { label: "soft", description: "A summary by the model" },
  { label: "handoff", description: "A handoff document by the model" },
  { label: "extract", description: "The facts alone, with no model" },
  { label: "shake", description: "Replace bulky tool output with pointers" },
  { label: "snapcompact", description: "Draw old history as images" },
  { label: "remote", description: "The compaction endpoint, or the provider's own" },
];

export function commands(parts: Parts): Record<string, (argument?: unknown) => unknown> {
  const { settings, server, session, approvals, chat } = parts;

  async function handOff(title: string, options: Arguments = {}, chosen?: string) {
    const current = await session.open();
    const source = chosen ?? (session.empty ? await pickSession(server, title) : current);
    const focus = options.noModel ? undefined : await askFocus(title);
    await session.execute("baton.handoff", { session: source, focus, ...options });
  }

  async function compact(title: string, options: Arguments = {}) {
    await session.execute("baton.compact", { session: await session.open(), focus: await askFocus(title), ...options });
  }

  function onDocument(command: string, given: unknown) {
    const uri = given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
    if (!uri) throw new Error("Open the handoff document first.");
    return session.execute(command, { uri: uri.toString() });
  }

  return {
    "chat.open": () => chat.reveal(),
    "chat.attach": (uri) => chat.reveal({ type: "attach", chip: chipFor(uri instanceof vscode.Uri ? uri : undefined) }),
    "chat.attachFile": async () => chat.reveal({ type: "attach", chip: await pickChip() }),

    "session.new": () => session.create().then(() => chat.reveal()),
    "session.pick": async () => session.load(await pickSession(server, "Open a session")).then(() => chat.reveal()),
    "session.fork": async () => session.load(await session.open(), "fork").then(() => chat.reveal()),
    "session.delete": () => session.delete(),
    "session.export": () => session.request("session/export"),
    "session.cancel": () => server.request("session/cancel"),

    "session.handoff": () => handOff("Hand off"),
    "session.handoffOther": async () => handOff("Hand off", {}, await pickSession(server, "Hand off")),
    "session.handoffPreview": () => handOff("Preview a handoff", { preview: true }),
    "session.handoffNew": () => handOff("Hand off to a new session", { newSession: true }),
    "session.handoffFacts": () => handOff("Hand off without a model", { noModel: true }),
    "session.compact": () => compact("Compact"),
    "session.compactPreview": () => compact("Preview a compaction", { preview: true }),
    "session.compactWith": async () => compact("Compact", { method: (await pick("Compact with", METHODS)).label }),

    "session.compactions": async () =>
      session.request("session/open", { entry: await pickCompaction(session, "Open a compaction") }),
    "session.diff": async () => {
      const entry = await pickCompaction(session, "Compare a compaction");
      const against = await pickCompaction(session, "Compare it with", entry);
      await session.request("session/diff", { entry, against });
    },
    "session.undo": async () => say(await session.request("session/undo")),
    "session.pin": () => pin(session),
    "session.unpin": () => unpin(session),
    "session.recall": () => recall(session),

    "document.accept": (uri) => onDocument("baton.accept", uri),
    "document.discard": (uri) => onDocument("baton.discard", uri),
    "document.continue": (uri) => onDocument("baton.continue", uri),

    "approval.allow": () => approvals.answer("allow_once"),
    "approval.always": () => approvals.answer("allow_always"),
    "approval.refuse": () => chat.reveal({ type: "focus", on: "reason" }),

    "model.pick": () => pickModel(session),
    "model.setUp": () => setUpModel(settings),
    "model.setKey": () => setKey(settings),

    "server.doctor": () => server.request("doctor"),
    "server.settings": () => settings.open(),
    "server.config": () => server.request("settings/open"),
    "server.restart": () => server.restart(),
    "server.log": () => server.log.show(),
  };
}

function askFocus(title: string): Promise<string> {
  return ask({ title, placeHolder: "Focus (optional)", prompt: "What should the document give most care to?" });
}

async function pickSession(server: Server, title: string): Promise<string> {
  const { sessions } = await server.request("session/list");
  const items = sessions.map(({ title, detail, session }) => ({ label: title || "Untitled", detail, session }));
  const browse = { label: "$(folder-opened) Another agent's log file…", alwaysShow: true, session: "" };
  const heading = items.length ? title : `${title}: this project has no sessions yet`;
  const { session } = await pick(heading, [...items, browse]);
  return session || answered((await vscode.window.showOpenDialog({ title }))?.[0]).fsPath;
}

async function pickCompaction(session: Session, title: string, except?: number): Promise<number> {
  const { compactions } = await session.request("session/compactions");
  const items = compactions.map(({ label, shortSummary, entry }) => ({ label, detail: shortSummary, entry }));
  const others = items.filter(({ entry }) => entry !== except).reverse();
  const none = `This session has no ${except ? "other compaction" : "compactions yet"}.`;
  return (await pick(title, some(others, none))).entry;
}

async function pickModel(session: Session): Promise<unknown> {
  const { models } = await session.request("session/models");
  const items = models.map(({ name, detail, current }) => ({
    label: name + (current ? " $(check)" : ""),
    detail,
    name,
  }));
  const other = { label: "$(edit) Another model on the same server…", alwaysShow: true, name: "" };
  const setUp = { label: "$(gear) Set up a model…", alwaysShow: true, name: "" };
  const chosen = items.length ? await pick("Choose a model", [...items, other, setUp]) : setUp;
  if (chosen === setUp) return vscode.commands.executeCommand("baton.model.setUp");
  const model = chosen.name || (await ask({ title: "Choose a model", prompt: "The model's name" }));
  return model && say(await session.request("session/setModel", { model }));
}

async function pin(session: Session): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const selected = editor?.document.getText(editor.selection).trim() ?? "";
  const value = selected.replace(/\r?\n/g, " "); // the box has one line
  const text = await ask({ title: "Pin", prompt: "This stays in the context, word for word", value });
  if (text) say(await session.request("session/pin", { text: text === value ? selected : text }));
}

async function unpin(session: Session): Promise<void> {
  const { pins } = await session.request("session/pins");
  const items = some(pins, "Nothing is pinned.").map(({ entry, text }) => ({ label: text, entry }));
  say(await session.request("session/unpin", { entry: (await pick("Unpin", items)).entry }));
}

async function recall(session: Session): Promise<void> {
  const query = await ask({ title: "Recall", prompt: "Search what has left the context" });
  if (!query) return;
  const { hits } = await session.request("session/recall", { query });
  const items = hits.map(({ entry, label, snippet }) => ({ label, detail: snippet, entry }));
  const { entry } = await pick(`Recall: ${query}`, some(items, `Nothing matches “${query}”.`));
  await session.request("session/open", { entry });
}
