// The session on show: which one it is, its state, and the commands that change it.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { closeTabs, save } from "./editor";
import type { Arguments, Attachment, CommandResult, Results, State, Update, Usage, View } from "./protocol";
import { SESSION_BUSY } from "./protocol";
import type { Server } from "./server";
import { confirm, messageOf, say, setContext } from "./ui";

const REMEMBERED = "session";
const NOT_CONVERSATION = ["state_update", "usage_update", "notice"];

export class Session {
  id?: string;
  state?: State;
  usage?: Usage;
  /** Whether nothing has been said in it yet. */
  empty = true;

  private readonly shown = new vscode.EventEmitter<View>();
  private readonly updated = new vscode.EventEmitter<Update>();
  readonly onView = this.shown.event;
  readonly onUpdate = this.updated.event;
  private resuming?: Promise<void>;
  private running = 0;

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    server.onCommand = (command, argument) => this.execute(command, argument);
    server.onUpdate = (id, update) => {
      if (id !== this.id) return;
      this.note(update);
      this.updated.fire(update);
    };
    server.onChange((change) => {
      if (change === "stopped") this.id = this.state = this.usage = this.resuming = undefined;
    });
  }

  /** Opens the session that this workspace last used, or a new one, unless one is open. */
  async open(): Promise<string> {
    if (!this.id) await (this.resuming ??= this.resume().finally(() => (this.resuming = undefined)));
    if (!this.id) throw new vscode.CancellationError();
    return this.id;
  }

  async request<M extends keyof Results>(method: M, params: object = {}): Promise<Results[M]> {
    return this.server.request(method, { session: await this.open(), ...params });
  }

  async create(): Promise<void> {
    await this.confirmLeaving();
    this.show(await this.server.request("session/new"));
  }

  /** A session that another window writes opens for reading, and the chat offers to fork it. */
  async load(session: string, mode: "write" | "read" | "fork" = "write", retries = 0): Promise<void> {
    if (session !== this.id || mode === "fork") await this.confirmLeaving();
    try {
      this.show(await this.server.request("session/load", { session, mode }));
    } catch (error) {
      if (mode !== "write" || (error as { code?: number }).code !== SESSION_BUSY) throw error;
      if (!retries) return this.load(session, "read");
      await sleep(500);
      await this.load(session, mode, retries - 1);
    }
  }

  async delete(): Promise<void> {
    await this.open();
    await confirm(
      `Delete “${this.state?.title || "this session"}”?`,
      "Its messages and handoff documents are removed for good.",
      "Delete",
    );
    say(await this.request("session/delete"));
    this.id = this.state = undefined;
    await this.create();
  }

  async prompt(text: string, attachments: Attachment[]): Promise<void> {
    const result = await this.request("session/prompt", { text, attachments });
    if ("status" in result) await this.follow(result);
  }

  /** One of the server's commands, from the palette or a code lens. */
  async execute(command: string, argument: Arguments): Promise<void> {
    setContext("commandRunning", ++this.running > 0);
    try {
      const { uri } = argument;
      if (uri) await save(uri); // else closing a settled preview would ask about its edits
      const result = await this.server.execute(command, argument);
      const settled = command !== "baton.continue" && result.status !== "cancelled";
      if (uri && settled && (command === "baton.discard" || result.uri !== uri)) await closeTabs(vscode.Uri.parse(uri));
      await this.follow(result);
    } finally {
      setContext("commandRunning", --this.running > 0);
    }
  }

  private async follow(result: CommandResult): Promise<void> {
    say(result);
    if (!result.session || result.session === this.id) return;
    await this.load(result.session);
    await vscode.commands.executeCommand("baton.chat.open");
  }

  private async resume(): Promise<void> {
    const last = this.memory.get<string>(REMEMBERED);
    if (!last) return this.create();
    try {
      await this.load(last, "write", 10); // after a reload, the old window's server takes a moment to let go
    } catch (error) {
      await this.create();
      this.updated.fire({
        sessionUpdate: "notice",
        level: "warning",
        text: `The last session did not open. ${messageOf(error)}`,
      });
    }
  }

  private async confirmLeaving(): Promise<void> {
    if (this.state && this.state.state !== "idle")
      await confirm("Leave this session?", "The work that it is doing will stop.", "Stop and Leave");
  }

  private show(view: View): void {
    const previous = this.id;
    this.id = view.session;
    this.empty = true;
    view.updates.forEach((update) => this.note(update));
    if (this.empty) void this.memory.update(REMEMBERED, undefined);
    this.shown.fire(view);
    if (previous && previous !== this.id)
      this.server
        .request("session/close", { session: previous })
        .catch((error: Error) => this.server.log.warn(error.message));
  }

  private note(update: Update): void {
    if (update.sessionUpdate === "state_update") this.state = update;
    if (update.sessionUpdate === "usage_update") this.usage = update;
    if (this.empty && (this.state === update ? update.title : !NOT_CONVERSATION.includes(update.sessionUpdate))) {
      this.empty = false;
      void this.memory.update(REMEMBERED, this.id);
    }
  }
}
