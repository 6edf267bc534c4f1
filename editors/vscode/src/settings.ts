// The settings that go to the server, with keys from SecretStorage.

import * as vscode from "vscode";

type Table = Record<string, unknown>;
type Manifest = { contributes: { configuration: { properties: Record<string, { scope: string }> }[] } };

export class Settings {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(private readonly context: vscode.ExtensionContext) {
    context.subscriptions.push(
      context.secrets.onDidChange(() => this.changed.fire()),
      vscode.workspace.onDidSaveTextDocument(({ fileName }) => {
        if (fileName.endsWith("config.toml")) this.changed.fire();
      }),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration("baton")) this.changed.fire();
      }),
    );
  }

  get path(): string {
    return vscode.workspace.getConfiguration("baton").inspect<string>("path")?.globalValue?.trim() ?? "";
  }

  /** In a remote window, only the remote tab shows machine-scoped settings. */
  async open(): Promise<void> {
    const command = `workbench.action.open${vscode.env.remoteName ? "Remote" : ""}Settings`;
    await vscode.commands.executeCommand(command, { query: `@ext:${this.context.extension.id}` });
  }

  async forServer(): Promise<Table> {
    const settings = this.chosen();
    for (const model of modelsOf(settings)) {
      const key = await this.storedKey(model.baseUrl);
      if (key && !model.apiKeyEnv) model.apiKey = key;
    }
    return settings;
  }

  /** The addresses that can have a stored key. */
  endpoints(): string[] {
    return [...new Set(modelsOf(this.chosen()).map((model) => model.baseUrl))];
  }

  async storedKey(endpoint: string): Promise<string | undefined> {
    return this.context.secrets.get(secretName(endpoint));
  }

  async storeKey(endpoint: string, key: string): Promise<void> {
    const name = secretName(endpoint);
    await (key ? this.context.secrets.store(name, key) : this.context.secrets.delete(name));
  }

  /** Only what the user set: a default sent from here would hide the value in config.toml. */
  private chosen(): Table {
    const { configuration } = (this.context.extension.packageJSON as Manifest).contributes;
    const settings: Table = {};
    for (const [id, { scope }] of configuration.flatMap((group) => Object.entries(group.properties))) {
      const [, table, field] = id.split(".") as [string, string, string?];
      const set = vscode.workspace.getConfiguration().inspect(id);
      const value = (scope === "machine" ? undefined : set?.workspaceValue) ?? set?.globalValue ?? "";
      if (value === "" || table === "path" || table === "watchQuota") continue;
      settings[table] = field ? { ...(settings[table] as Table), [field]: value } : value;
    }
    // It is a copy, so that keys never reach VS Code's own objects.
    return JSON.parse(JSON.stringify(settings)) as Table;
  }
}

/** The models that name their own address. Without one, config.toml would choose where a key goes. */
function modelsOf(settings: Table): (Table & { baseUrl: string })[] {
  const models: unknown[] = [settings.model, settings.summaryModel, ...Object.values((settings.models ?? {}) as Table)];
  return models.filter(
    (model): model is Table & { baseUrl: string } => typeof (model as Table | null)?.baseUrl === "string",
  );
}

function secretName(endpoint: string): string {
  return `key ${endpoint.trim().replace(/\/$/, "")}`;
}
