// Usage, inside a repository: node branches.mjs REPORT OUT [BRANCH]
//
// Renovate's local platform stops after the lookup. This runs its next two steps on that report: it
// writes the planned branches to OUT, and makes the edits of BRANCH in the working tree.
// These modules are internal, which is one reason for the exact version in package.json.
import { readFileSync, writeFileSync } from "node:fs";
import { getConfig } from "renovate/dist/config/defaults.js";
import { GlobalConfig } from "renovate/dist/config/global.js";
import { resolveConfigPresets } from "renovate/dist/config/presets/index.js";
import { mergeChildConfig } from "renovate/dist/config/utils.js";
import { init } from "renovate/dist/logger/index.js";
import { doAutoReplace } from "renovate/dist/workers/repository/update/branch/auto-replace.js";
import { branchifyUpgrades } from "renovate/dist/workers/repository/updates/branchify.js";

const [report, out, edit] = process.argv.slice(2);
const read = (path) => readFileSync(path, "utf8");

await init();
GlobalConfig.set({ localDir: process.cwd(), platform: "local" });
const { config: own } = await resolveConfigPresets(JSON.parse(read("renovate.json")));
const config = { ...mergeChildConfig(getConfig(), own), semanticCommits: "disabled", errors: [], warnings: [] };
const { branches } = await branchifyUpgrades(config, JSON.parse(read(report)).repositories.local.packageFiles);

for (const upgrade of branches.find(({ branchName }) => branchName === edit)?.upgrades ?? []) {
  await doAutoReplace(upgrade, read(upgrade.packageFile), false);
}

const summary = branches.map(({ branchName, automerge, upgrades }) => ({
  name: branchName,
  automerge,
  bumps: upgrades.map(({ packageFile, depName, newValue }) => [packageFile, depName, newValue]),
}));
writeFileSync(out, JSON.stringify(summary));
