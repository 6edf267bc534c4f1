// Shows which agents have Baton installed in them, and installs or removes it.

import type { Plugin } from "./protocol";
import type { Server } from "./server";
import { inform, pick, propose, some } from "./ui";

const STATES = {
  absent: { icon: "circle-large-outline", text: "Baton is not in it", verb: "Install" },
  outdated: { icon: "warning", text: "Baton is in it, but out of date", verb: "Update" },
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
  await toggle(server, plugin);
}

async function toggle(server: Server, { agent, title, state }: Plugin): Promise<void> {
  const removing = state === "installed";
  const method = removing ? "plugins/uninstall" : "plugins/install";
  const { verb } = STATES[state];

  async function change(dryRun: boolean): Promise<string[]> {
    const { changes } = await server.request(method, { agents: [agent], dryRun });
    const failed = changes.find(({ error }) => error);
    if (failed) throw new Error(`${failed.title}: ${failed.error}`);
    return changes.flatMap(({ lines }) => lines);
  }

  const planned = await change(true);
  await propose(`${verb} Baton ${removing ? "from" : "in"} ${title}?`, planned.join("\n"), verb);
  const done = await change(false); // Its lines also say what is left for the user to do.
  await inform(removing ? `Baton is removed from ${title}` : `Baton is installed in ${title}`, done.join("\n"));
}
