// The session on show: which one it is, its state, and the work that runs for it.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { openScreen } from "./actions";
import type { Bookmark } from "./bookmark";
import { closeTabs, save } from "./editor";
import type { Arguments, CommandResult, Prompt, Results, State, Update, Usage, View } from "./protocol";
import { SESSION_BUSY } from "./protocol";
import type { Server } from "./server";
import { confirm, messageOf, Problem, reporting, say, setContext } from "./ui";

const RESUME_RETRIES = 10;
const RETRY_MS = 500;

type Mode = "write" | "read" | "fork";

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
  private readonly running = new Set<vscode.CancellationTokenSource>();
  private resuming?: Promise<void>;
  /** The session to come back to. Unlike `id`, it outlasts the server. */
  private remembered?: string;

  constructor(
    private readonly server: Server,
    private readonly bookmark: Bookmark,
  ) {
    server.onCommand = (command, argument) => this.execute(command, argument);
    server.onUpdate = (id, update) => {
      if (id === this.id) this.receive(update);
    };
    server.onChange((change) => {
      if (change === "stopped") this.forget();
    });
  }

  /** Opens the session that this window last used, or a new one, unless one is open. */
  async open(): Promise<string> {
    if (!this.id) {
      this.resuming ??= this.resume().finally(() => (this.resuming = undefined));
      await this.resuming;
    }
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

  /** Another agent's log is imported first, which can take long enough to cancel. */
  async switchTo(session: string): Promise<void> {
    if (session !== this.id) await this.confirmLeaving();
    await this.cancellable((token) => this.loadOrRead(session, 0, token));
  }

  async fork(): Promise<void> {
    const session = await this.open();
    await this.confirmLeaving();
    await this.load(session, "fork");
  }

  /** Shows the session afresh. */
  async reload(): Promise<void> {
    if (this.id) await this.load(this.id, this.state?.readOnly ? "read" : "write");
    else await this.open();
  }

  async delete(): Promise<void> {
    await this.request("session/delete", { dryRun: true });
    const title = this.state?.title || "this session";
    await confirm(`Delete “${title}”?`, "Its messages and handoff documents are removed for good.", "Delete");
    say(await this.request("session/delete"));
    this.forget();
    await this.create();
  }

  async prompt(prompt: Prompt): Promise<void> {
    const result = await this.request("session/prompt", prompt);
    if (!("status" in result)) return;
    if (result.screen) await openScreen(result.screen, result.query);
    else await this.follow(result);
  }

  /** One of the server's commands, from the palette, a button or a code lens. */
  async execute(command: string, argument: Arguments): Promise<void> {
    const { uri } = argument;
    if (uri) await save(uri); // Otherwise, closing a settled preview would ask about its edits.
    const result = await this.cancellable((token) => this.server.execute(command, argument, token));
    if (uri && isSpent(uri, command, result)) await closeTabs(vscode.Uri.parse(uri));
    await this.follow(result);
  }

  /** Cancels a running command or import, which may be about another session. With none, it stops this one. */
  async cancel(): Promise<void> {
    if (this.running.size) this.running.forEach((source) => source.cancel());
    else await this.stop();
  }

  async stop(): Promise<void> {
    if (this.isBusy) await this.request("session/cancel");
  }

  saveBookmark(): void {
    if (this.remembered !== undefined) this.bookmark.write(this.remembered);
  }

  /** Waiting for a quota counts, since that too ends with a stop, or when the session is left. */
  private get isBusy(): boolean {
    return this.state !== undefined && (this.state.state !== "idle" || this.state.paused !== "");
  }

  private async cancellable<T>(work: (token: vscode.CancellationToken) => Promise<T>): Promise<T> {
    const source = new vscode.CancellationTokenSource();
    this.running.add(source);
    setContext("commandRunning", true);
    try {
      return await work(source.token);
    } finally {
      this.running.delete(source);
      setContext("commandRunning", this.running.size > 0);
    }
  }

  private async follow(result: CommandResult): Promise<void> {
    say(result);
    if (!result.session || result.session === this.id) return;
    await this.switchTo(result.session);
    await vscode.commands.executeCommand("baton.chat.open");
  }

  private async resume(): Promise<void> {
    const last = this.remembered ?? this.bookmark.read();
    if (!last) return this.create();
    try {
      // After a reload, the old window's server takes a moment to let go.
      await this.loadOrRead(last, RESUME_RETRIES);
    } catch (error) {
      await this.create();
      const text = `The last session did not open. ${messageOf(error)}`;
      this.updated.fire({ sessionUpdate: "notice", level: "warning", text });
    }
  }

  /** A session that another window writes opens for reading, and the chat offers to fork it. */
  private async loadOrRead(session: string, retries: number, token?: vscode.CancellationToken): Promise<void> {
    try {
      await this.load(session, "write", token);
    } catch (error) {
      if (!(error instanceof Problem && error.code === SESSION_BUSY)) throw error;
      if (!retries) return this.load(session, "read");
      await sleep(RETRY_MS);
      await this.loadOrRead(session, retries - 1, token);
    }
  }

  private async load(session: string, mode: Mode, token?: vscode.CancellationToken): Promise<void> {
    const params = { session, mode };
    const view = token
      ? this.server.requestCancellably("session/load", params, token)
      : this.server.request("session/load", params);
    this.show(await view);
  }

  private async confirmLeaving(): Promise<void> {
    if (this.isBusy) await confirm("Leave this session?", "The work that it is doing will stop.", "Stop and Leave");
  }

  private show(view: View): void {
    const previous = this.id;
    this.id = view.session;
    this.empty = true;
    view.updates.forEach((update) => this.note(update));
    this.shown.fire(view);
    if (previous && previous !== this.id) {
      this.server.request("session/close", { session: previous }).catch((error: unknown) => {
        this.server.log.warn(messageOf(error));
      });
    }
  }

  private receive(update: Update): void {
    this.note(update);
    if (update.sessionUpdate === "reload") void reporting(() => this.reload());
    else this.updated.fire(update);
  }

  private note(update: Update): void {
    if (update.sessionUpdate === "state_update") {
      this.state = update;
      this.remember(update.stored && this.id ? this.id : ""); // A pin is stored before anything is said.
    }
    if (update.sessionUpdate === "usage_update") this.usage = update;
    if (showsConversation(update)) this.empty = false;
  }

  private remember(session: string): void {
    if (session === this.remembered) return;
    this.remembered = session;
    this.saveBookmark();
  }

  private forget(): void {
    this.id = undefined;
    this.state = undefined;
    this.usage = undefined;
    this.resuming = undefined;
  }
}

function showsConversation(update: Update): boolean {
  if (update.sessionUpdate === "state_update") return update.title !== "";
  return !["usage_update", "notice"].includes(update.sessionUpdate);
}

/** Whether a preview has been discarded, or accepted and saved under another name. */
function isSpent(uri: string, command: string, result: CommandResult): boolean {
  if (command === "baton.accept") return result.status === "done" && result.uri !== uri;
  return result.status === "discarded";
}
