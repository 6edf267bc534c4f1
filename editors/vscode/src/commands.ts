// The palette's commands. Their names differ from the server's, which the language client registers itself.

import * as vscode from "vscode";
import { pickAgent, pickMode, pickModel } from "./agents";
import type { Approvals } from "./approvals";
import { chipFor, pickChip } from "./attachments";
import type { Chat } from "./chat";
import { compareCompactions, openCompaction, pin, unpin } from "./context";
import {
  compact,
  compactWithMethod,
  continueElsewhere,
  documentUri,
  handOff,
  handOffAnother,
  handOffTask,
} from "./handoffs";
import { WHOLE_REWIND } from "./messages";
import { managePlugins } from "./plugins";
import { recall, recallFile } from "./recall";
import type { QuotaWatch } from "./quota";
import type { Server } from "./server";
import type { Session } from "./session";
import { exportSession, pickPrompt, pickSession } from "./sessions";
import type { Settings } from "./settings";
import { setKey, setUpModel } from "./setup";
import { say } from "./ui";

type Parts = {
  settings: Settings;
  server: Server;
  session: Session;
  approvals: Approvals;
  chat: Chat;
  quota: QuotaWatch;
};

export function commands(parts: Parts): Record<string, (argument?: unknown) => unknown> {
  const { settings, server, session, approvals, chat, quota } = parts;
  const showChat = () => chat.reveal();

  return {
    "chat.open": showChat,
    "chat.attach": (uri) => chat.reveal({ type: "attach", chip: chipFor(uri instanceof vscode.Uri ? uri : undefined) }),
    "chat.attachFile": async () => chat.reveal({ type: "attach", chip: await pickChip() }),
    "chat.send": (text) => session.prompt({ text: String(text) }),

    "session.new": () => session.create().then(showChat),
    "session.pick": async () => session.switchTo(await pickSession(session, "Open a session")).then(showChat),
    "session.fork": () => session.fork().then(showChat),
    "session.delete": () => session.delete(),
    "session.export": () => exportSession(session),
    "session.cancel": () => session.cancel(),
    "session.rewind": async () => chat.previewRewind({ ...WHOLE_REWIND, entry: await pickPrompt(session) }),
    "session.undoRewind": () => chat.previewRewind({ ...WHOLE_REWIND, undo: true }),

    "session.handoff": () => handOff(session, "Hand off"),
    "session.handoffOther": () => handOffAnother(session, "Hand off"),
    "session.handoffPreview": () => handOff(session, "Preview a handoff", { preview: true }),
    "session.handoffNew": () => handOff(session, "Hand off to a new session", { newSession: true }),
    "session.handoffFacts": () => handOff(session, "Hand off without a model", { noModel: true }),
    "session.handoffTask": () => handOffTask(session),
    "session.compact": () => compact(session, "Compact"),
    "session.compactPreview": () => compact(session, "Preview a compaction", { preview: true }),
    "session.compactWith": () => compactWithMethod(session),

    "session.compactions": () => openCompaction(session),
    "session.diff": () => compareCompactions(session),
    "session.undo": () => session.request("session/undo").then(say),
    "session.pin": () => pin(session),
    "session.unpin": () => unpin(session),
    "session.recall": (words) => recall(server, session, typeof words === "string" ? words : ""),
    "session.recallFile": (uri) => recallFile(server, uri),

    "work.show": () => quota.goOn(true),
    "work.go": () => quota.goOn(),

    "document.accept": (uri) => session.execute("baton.accept", { uri: documentUri(uri) }),
    "document.discard": (uri) => session.execute("baton.discard", { uri: documentUri(uri) }),
    "document.continue": (uri) => session.execute("baton.continue", { uri: documentUri(uri) }),
    "document.continueElsewhere": (uri) => continueElsewhere(server, documentUri(uri)),

    "approval.allow": () => approvals.answerFirst("allow_once"),
    "approval.always": () => approvals.answerFirst("allow_always"),
    "approval.refuse": () => chat.reveal({ type: "focus", on: "reason" }),
    "approval.revoke": () => approvals.revoke(),

    "agent.pick": () => pickAgent(session),
    "agent.mode": () => pickMode(session),
    "agent.plugins": () => managePlugins(server),
    "model.pick": () => pickModel(session),
    "model.setUp": (asked) => setUpModel(settings, server, session, asked),
    "model.setKey": () => setKey(settings),

    "server.doctor": () => server.request("doctor"),
    "server.settings": () => settings.open(),
    "server.config": () => server.request("settings/open"),
    "server.restart": () => server.restart(),
    "server.log": () => server.log.show(),
  };
}
