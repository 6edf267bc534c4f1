// Shows which agents have Baton installed in them, and installs or removes it.

import type { Plugin } from "./protocol";
import type { Server } from "./server";
import { inform, pick, propose, some } from "./ui";

const STATES = {
  absent: { icon: "circle-large-outline", text: "Baton is not in it", verb: "Install" },
  outdated: { icon: "warning", text: "Baton is in it, but incomplete or out of date", verb: undefined },
  installed: { icon: "pass-filled", text: "Baton is in it", verb: "Remove" },
};

export async function managePlugins(server: Server): Promise<void> {
  const { plugins } = await server.request("plugins/list");
  const rows = plugins
    .filter(({ found, state }) => found || state !== "absent")
    .map((plugin) => {
      const { icon, text } = STATES[plugin.state];
      return { label: `$(${icon}) ${plugin.title}`, description: text, plugin };
    });
  const none = `None of these agents is on PATH: ${plugins.map(({ title }) => title).join(", ")}.`;
  const hint = "Choose an agent to install Baton in it, or to remove Baton from it";
  const { plugin } = await pick("Baton in other agents", some(rows, none), hint);
  await change(server, plugin);
}

async function change(server: Server, { agent, title, state }: Plugin): Promise<void> {
  const verbs = ["Update", "Remove"].map((label) => ({ label }));
  const verb = STATES[state].verb ?? (await pick(`Baton in ${title}`, verbs)).label;
  const removing = verb === "Remove";

  async function request(dryRun: boolean): Promise<string> {
    const method = removing ? "plugins/uninstall" : "plugins/install";
    const { changes } = await server.request(method, { agents: [agent], dryRun });
    const failed = changes.find(({ error }) => error);
    if (failed) throw new Error(`${failed.title}: ${failed.error}`);
    return changes.flatMap(({ lines }) => lines).join("\n");
  }

  await propose(`${verb} Baton ${removing ? "from" : "in"} ${title}?`, await request(true), verb);
  const done = await request(false); // Its lines also say what is left for the user to do.
  await inform(removing ? `Baton is removed from ${title}` : `Baton is installed in ${title}`, done);
}
