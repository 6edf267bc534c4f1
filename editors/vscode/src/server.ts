// Finds, starts and restarts `baton serve`.

import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient } from "vscode-languageclient/node";
import { answerEditorRequests, showDocument } from "./editor";
import type { Arguments, CommandResult, Outcome, Permission, Results, Update } from "./protocol";
import type { Settings } from "./settings";
import { messageOf, Problem, reporting } from "./ui";

const MAX_RESTARTS = 3;
const RESTART_WINDOW_MS = 180_000;
const REMEDIES = { Restart: "baton.server.restart", Settings: "baton.server.settings", "Show Log": "baton.server.log" };

/** The library's own error notifications name no remedy, so they go to the log only. */
class Client extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Baton", { log: true });
  /** Why the server is not running, or empty. */
  problem = "";
  onUpdate?: (session: string, update: Update) => void;
  onPermission?: (question: Permission, token: vscode.CancellationToken) => Promise<Outcome>;
  /** Runs the server's commands when a key binding or another extension calls them. */
  onCommand?: (command: string, argument: Arguments) => Promise<void>;

  private readonly changed = new vscode.EventEmitter<"stopped" | "started" | "configured" | "crashed" | "failed">();
  readonly onChange = this.changed.event;
  private client?: Promise<Client>;
  private configured: Promise<unknown> = Promise.resolve();
  private stopping?: Promise<void>;
  private crashes: number[] = [];

  constructor(private readonly settings: Settings) {
    let program = settings.path;
    settings.onChange(() => {
      const moved = program !== settings.path;
      program = settings.path;
      if (!this.client) return;
      if (moved) void reporting(() => this.restart());
      // One after another, so that an older change never overtakes a newer one.
      else this.configured = this.configured.then(() => this.configure()).catch(() => undefined);
    });
  }

  async request<M extends keyof Results>(method: M, params: object = {}): Promise<Results[M]> {
    const send = async () => (await this.ready()).sendRequest<Results[M]>(`baton/${method}`, params);
    return vscode.window.withProgress({ location: { viewId: "baton.chat" } }, send);
  }

  async execute(command: string, argument: Arguments): Promise<CommandResult> {
    return (await this.ready()).sendRequest("workspace/executeCommand", { command, arguments: [argument] });
  }

  /** Starts the server with no notification if it fails: the chat and the status bar show that. */
  warm(): void {
    this.ready().catch(() => undefined);
  }

  async restart(): Promise<void> {
    this.crashes = [];
    await this.stop();
    await this.ready();
  }

  async stop(): Promise<void> {
    if (this.client) this.stopping = this.client.then((client) => client.dispose()).catch(() => undefined);
    this.client = undefined;
    this.changed.fire("stopped");
    await this.stopping;
  }

  private async ready(): Promise<Client> {
    this.client ??= this.start().catch((error: unknown) => {
      throw this.fail(messageOf(error));
    });
    const client = this.client;
    await Promise.all([client, this.configured]);
    return client;
  }

  private async configure(): Promise<void> {
    const client = await this.client;
    await client?.sendNotification("workspace/didChangeConfiguration", {
      settings: { baton: await this.settings.forServer() },
    });
    this.changed.fire("configured");
  }

  private async start(): Promise<Client> {
    if (!vscode.workspace.workspaceFolders?.length) throw new Error("Baton works in a project. Open a folder first.");
    await this.stopping; // the old client holds the names of the server's commands
    const command = findProgram(this.settings.path);
    let running = false;
    const client = new Client(
      "baton",
      "Baton",
      { command, args: ["serve"] },
      {
        documentSelector: [{ language: "markdown", scheme: "file" }],
        outputChannel: this.log,
        initializationOptions: { editor: true, settings: await this.settings.forServer() },
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            // Later, because the client first has to give up the server's commands.
            if (running) setTimeout(() => this.crashed());
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          window: { showDocument },
          provideCodeLenses: async (document, token, next) => (await next(document, token))?.map(withoutArguments),
          executeCommand: (name, [argument]) => reporting(() => this.onCommand?.(name, (argument ?? {}) as Arguments)),
        },
      },
    );
    answerEditorRequests(client);
    client.onNotification("baton/session/update", (params: { sessionId: string; update: Update }) =>
      this.onUpdate?.(params.sessionId, params.update),
    );
    client.onRequest("baton/session/requestPermission", async (asked: Permission, token: vscode.CancellationToken) => ({
      outcome: await this.onPermission?.(asked, token),
    }));
    try {
      await client.start();
    } catch (error) {
      throw new Error(`${command} did not start (${messageOf(error)}). See the log, and check baton.path.`);
    }
    running = true;
    this.problem = "";
    this.changed.fire("started");
    return client;
  }

  private crashed(): void {
    void this.stop(); // or a late request would start the old client again
    this.crashes = [...this.crashes.filter((time) => time > Date.now() - RESTART_WINDOW_MS), Date.now()];
    this.changed.fire("crashed");
    if (this.crashes.length <= MAX_RESTARTS) return this.warm();
    this.client = Promise.reject(
      this.fail("The server keeps stopping. Your session is saved: see the log, then restart."),
    );
    void reporting(() => this.client);
  }

  private fail(message: string): Problem {
    this.problem = message;
    this.changed.fire("failed");
    return new Problem(message, REMEDIES);
  }
}

/** VS Code loses a click on a lens that has arguments if it refreshes the lenses just then, as it does on focus. */
function withoutArguments({ range, command }: vscode.CodeLens): vscode.CodeLens {
  const plain = command && { title: command.title, command: command.command.replace("baton.", "baton.document.") };
  return new vscode.CodeLens(range, plain);
}

/** Relative paths are never tried: they would run a program from the workspace. */
function findProgram(setting: string): string {
  const name = setting.replace(/^~(?=[/\\])/, homedir) || "baton";
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(homedir(), ".local", "bin")];
  const found = (path.basename(name) === name ? folders.map((folder) => path.join(folder, name)) : [name])
    .flatMap((file) => (process.platform === "win32" ? [`${file}.exe`, file] : [file]))
    .find((file) => path.isAbsolute(file) && existsSync(file) && statSync(file).isFile());
  if (found) return found;
  throw new Error(
    setting
      ? `There is no program at ${setting}. Set baton.path to the full path of baton, or clear it to search PATH.`
      : "The baton program is not on PATH or in ~/.local/bin. Run “pipx install .” in Baton's repository, or set baton.path, then restart.",
  );
}
