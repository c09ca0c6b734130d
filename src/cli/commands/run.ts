import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, extname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { Command } from 'commander';
import { leadOf } from '../../comments/sentence.ts';
import { WorkError } from '../../formats/errors.ts';
import { messageOf } from '../../formats/text.ts';
import { currentBranch, findRepository, hasUncommittedEdits } from '../../git/own-checkout.ts';
import { prepareSecretScan } from '../../git/secrets.ts';
import { createBranch, importPack, unblockedName } from '../../git/write.ts';
import { removeAbandonedAttempts } from '../../runner/attempt/folder.ts';
import type { AttemptHost } from '../../runner/attempt/host.ts';
import { localHost, localPacket, runUnattended } from '../../runner/local.ts';
import { type Manifest, verificationOf } from '../../unit/manifest.ts';
import { inHerdrPane } from '../herdr.ts';
import { intoOption, noteBranch, sharedOption } from '../policy-file.ts';
import { actionsOf, showingRefusals } from '../run/actions.ts';
import { runAsking } from '../run/asking.ts';
import { requireReady } from '../run/ready.ts';
import { describeResult, type Kept } from '../run/result.ts';
import { localRules } from '../run/rules.ts';
import { runnerSettings } from '../settings/runner.ts';
import { interruption } from '../signals.ts';
import { progressPrinter } from '../terminal.ts';

export function define(command: Command): void {
  command
    .argument('<profile>', 'a profile in .github/countersign.yml')
    .argument('[task...]', 'what to do')
    .option('--json', 'print the result as JSON')
    .option(...sharedOption)
    .option(...intoOption)
    .action((profile, words, options) => inHerdrPane(`run ${profile}`, () => run(profile, words, options)));
}

async function run(
  profile: string,
  words: string[],
  { json, shared, into }: { json?: boolean; shared?: string; into?: string },
): Promise<void> {
  const settings = runnerSettings();
  const repository = await findRepository(process.cwd());
  const rules = localRules(repository.root, profile, shared, into ?? (await currentBranch(repository.root)));
  noteBranch(rules, into);
  const task = words.join(' ');
  // Quotes set a task off from the profile's name.
  const lead = words.length > 1 ? leadOf(`${rules.name} ${task}`, task) : undefined;
  const frozen = await localPacket(repository, { rules, task, lead });
  // Loads while the sandbox is probed and the agent works. The scan itself reports a failure.
  prepareSecretScan().catch(() => {});
  await requireReady(settings, [rules]);
  if (await hasUncommittedEdits(repository.root)) console.error('Working on HEAD, without your uncommitted changes.');

  const signal = interruption();
  const { stop, ...watching } = progressPrinter();
  const host = localHost(frozen, { source: repository.gitDir, signal, ...watching });
  // What this cannot remove is tried again by the next run.
  removeAbandonedAttempts(settings.dataDir).catch(() => {});
  const showing = { ...host, actions: showingRefusals(host.actions) };
  const manifest = await (process.stdin.isTTY
    ? runAsking(frozen, settings, showing, !json)
    : runUnattended(frozen, settings, showing)
  ).finally(stop);
  const kept = await keep(manifest, host, join(settings.dataDir, 'runs', manifest.unit));

  const candidate = kept.branch ? manifest.change?.commit : null;
  const actions = actionsOf(host.actions.ledger(), rules.profile);
  const asks = { question: manifest.question?.text ?? null, questionKind: manifest.question?.kind ?? null };
  const result = {
    ...manifest,
    ...verificationOf(manifest),
    ...asks,
    candidate,
    ...kept,
    actions: actions?.json ?? null,
  };
  console.log(json ? JSON.stringify(result, null, 2) : describeResult(manifest, kept, actions?.text));
  if (manifest.outcome !== 'verified' && manifest.outcome !== 'reported') process.exitCode = 1;
}

async function keep(manifest: Manifest, host: AttemptHost, folder: string): Promise<Kept> {
  const { unit, outcome, change, transcript, pictures } = manifest;
  const write = async (name: string, bytes: Uint8Array) => {
    await mkdir(dirname(join(folder, name)), { recursive: true, mode: 0o700 });
    await writeFile(join(folder, name), bytes, { mode: 0o600 });
    return join(folder, name);
  };
  // A check chose the name, so only plain letters of it are used, and the ending follows the content.
  for (const [index, pair] of pictures?.shown.entries() ?? []) {
    const stem = basename(pair.path, extname(pair.path))
      .replace(/[^\w-]+/g, '_')
      .slice(0, 60);
    for (const side of ['before', 'after'] as const) {
      const picture = pair[side];
      const name = `${String(index + 1).padStart(2, '0')}-${stem}.${pair.status === 'same' ? 'same' : side}`;
      if (picture) await write(`pictures/${name}.${basename(picture.type)}`, await host.load(picture.content));
    }
  }
  const files = {
    picturesFolder: pictures?.shown.length ? join(folder, 'pictures') : null,
    transcript: transcript && (await write('transcript.jsonl', gunzipSync(await host.load(transcript)))),
    patch: change && (await write('change.patch', await host.load(change.patch))),
  };
  if (!change || outcome !== 'verified') return { ...files, branch: null };
  const branch = await unblockedName(host.source, `countersign/local/${unit}`);
  try {
    await importPack(host.source, await host.load(change.pack));
    if (!(await createBranch(host.source, branch, change.commit))) throw new Error('It exists already.');
  } catch (error) {
    throw new WorkError(
      `Could not make the branch ${branch}. ${messageOf(error)}\nThe verified patch is in ${files.patch}.`,
    );
  }
  return { ...files, branch };
}
