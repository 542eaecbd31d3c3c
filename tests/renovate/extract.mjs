// Prints Renovate's config file names, and the versions that it extracts from one file under each config.
// Arguments: the file's path, its text, and the configs as JSON.
const load = (path) => import(`./node_modules/renovate/dist/${path}.js`);
await (await load("logger/index")).init();
const { getConfigFileNames } = await load("config/app-strings");
const { getConfig } = await load("config/defaults");
const { getManagerConfig, mergeChildConfig } = await load("config/index");
const { migrateAndValidate } = await load("config/migrate-validate");
const { resolveConfigPresets } = await load("config/presets/index");
const { extractPackageFile, getEnabledManagersList } = await load("modules/manager/index");
const { getMatchingFiles } = await load("workers/repository/extract/file-match");

const [file, text, configs] = process.argv.slice(2);
const versions = [];
for (const input of JSON.parse(configs)) {
  const migrated = await migrateAndValidate(getConfig(), input);
  const config = mergeChildConfig(getConfig(), (await resolveConfigPresets(migrated)).config);
  const manager = mergeChildConfig(getManagerConfig(config, "regex"), config.customManagers.at(-1));
  const runs =
    !migrated.errors.length &&
    manager.enabled &&
    getEnabledManagersList(config.enabledManagers).includes("regex") &&
    getMatchingFiles(manager, [file]).length;
  const found = runs ? await extractPackageFile("regex", text, file, manager) : null;
  versions.push(found?.deps.map((dependency) => dependency.currentValue) ?? []);
}
console.log(JSON.stringify({ names: getConfigFileNames(), versions }));
