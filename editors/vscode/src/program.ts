// Finds the `baton` program.

import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";

/** `setting` is the value of `baton.path`: a path, a name, or empty. */
export function findProgram(setting: string): string {
  const name = setting.replace(/^~(?=[/\\])/, homedir) || "baton";
  const found = candidates(name).find(isProgram);
  if (found) return found;
  throw new Error(
    setting
      ? `There is no program at ${setting}. Set baton.path to the full path of baton, or clear it to search PATH.`
      : "The baton program is not on PATH or in ~/.local/bin. Run “pipx install .” in Baton's repository, or set baton.path, then restart.",
  );
}

function candidates(name: string): string[] {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(homedir(), ".local", "bin")];
  const files = path.basename(name) === name ? folders.map((folder) => path.join(folder, name)) : [name];
  return process.platform === "win32" ? files.flatMap((file) => [`${file}.exe`, file]) : files;
}

/** A relative path never counts, since it would run a program from the workspace. */
function isProgram(file: string): boolean {
  return path.isAbsolute(file) && existsSync(file) && statSync(file).isFile();
}
