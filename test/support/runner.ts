import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { MiB } from '../../src/formats/limits.ts';
import { importPack } from '../../src/git/write.ts';
import { parsePolicy } from '../../src/policy/parse.ts';
import { rulesFor } from '../../src/policy/rules.ts';
import { runAttempt } from '../../src/runner/attempt/attempt.ts';
import { localHost, localPacket } from '../../src/runner/local.ts';
import { createRunQueue } from '../../src/runner/verify/queue.ts';
import { Manifest } from '../../src/unit/manifest.ts';
import { carriedOver, exchangesOf, freezePacket } from '../../src/unit/packet.ts';
import { writeFiles } from './agent-turns.ts';
import { sandboxSettings } from './sandbox.ts';
import { scratch } from './scratch.ts';

/** A profile whose agent is a script. */
export const script = (run, more = {}) => ({
  agent: 'command',
  run,
  verify: ['unit'],
  budget: { repairs: 0 },
  ...more,
});

/** A repository whose default branch holds `files`, and a runner with its data directory in a private home. */
export function project(files = {}, { sandbox, agents, ...given } = {}) {
  const home = scratch();
  chmodSync(home, 0o700);
  const root = writeFiles(join(home, 'project'), { 'a.txt': 'broken\n', '.gitignore': 'deps\n', ...files });
  const gitDir = join(root, '.git');
  const env = { PATH: process.env.PATH, HOME: home };
  const git = (...args) => execaSync('git', args, { cwd: root, env, extendEnv: false }).stdout;
  const commit = (changed = {}) => {
    writeFiles(root, changed);
    git('add', '-A');
    git(
      '-c',
      'user.name=maintainer',
      '-c',
      'user.email=maintainer@example.com',
      'commit',
      '-qm',
      'Edit',
      '--allow-empty',
    );
    return git('rev-parse', 'HEAD');
  };
  git('init', '-qb', 'main');
  commit();
  const dataDir = join(home, 'data');
  const settings = {
    dataDir,
    agents: { dataDir, providers: {}, prices: {}, programs: {}, ...agents },
    sandbox: sandboxSettings({ dataDir, ...sandbox }),
    egress: { privateAddresses: [] },
    certificates: () => '',
    toolchainChannel: null,
    cacheBytes: 1024 * MiB,
    overlays: true,
    runQueue: createRunQueue(sandbox?.isolated === false ? 1 : 2),
    ...given,
  };
  let artifacts;

  /** Runs the policy's first profile. `policy` is YAML, or an object laid over a policy with one check. */
  async function attempt(policy, { task = 'Fix it', packet = {}, ...hostGiven } = {}) {
    const defaults = { version: 1, checks: { unit: 'grep -q fixed a.txt' } };
    const parsed = parsePolicy(typeof policy === 'string' ? policy : JSON.stringify({ ...defaults, ...policy }));
    if (parsed.problems) throw new Error(JSON.stringify(parsed.problems));
    const rules = rulesFor(parsed.policy, Object.keys(parsed.policy.profiles)[0]);
    const local = await localPacket({ gitDir, root }, { rules, task, revision: 'main' });
    const frozen = freezePacket({ ...local.packet, ...packet });
    const progress = [];
    const host = localHost(frozen, {
      source: gitDir,
      progress: (now) => progress.push(now),
      ...artifacts,
      ...hostGiven,
    });
    artifacts = { save: host.save, load: host.load };
    const result = await runAttempt(frozen, settings, host);
    if (result.outcome === 'paused') return result;
    const manifest = Manifest.parse(result);
    const { change } = manifest;
    if (change) await importPack(gitDir, await host.load(change.pack));
    return {
      ...manifest,
      load: host.load,
      ledger: host.actions.ledger(),
      phases: progress.map(({ phase }) => phase).filter((phase, n, all) => phase !== all[n - 1]),
      paths: change?.files.map(({ path }) => path),
      show: (path) => git('show', `${change.commit}:${path}`),
      /** The `previous` of a packet that follows this one. */
      followedBy: (reason, feedback = '') => ({
        packet: frozen.digest,
        reason,
        base: frozen.packet.base,
        commit: change?.commit ?? frozen.packet.base,
        feedback,
        ...(manifest.question && { question: manifest.question }),
        ...(manifest.outcome === 'interrupted' && { interrupted: true }),
        exchanges: exchangesOf(frozen.packet),
        ...carriedOver(frozen.packet, manifest),
        conversation: manifest.agent.conversation,
        session: manifest.session,
        lastMessage: manifest.lastMessage,
      }),
    };
  }

  /** Commits `changed` on a branch from the default one, and returns what makes a packet that pull request's. */
  function pullRequest(number, changed) {
    git('switch', '-qC', `topic-${number}`, 'main');
    const base = commit(changed);
    git('switch', '-q', 'main');
    return { base, mergeBase: git('rev-parse', 'main'), pullRequest: { number, fork: false } };
  }

  return { home, root, dataDir, settings, git, commit, attempt, pullRequest };
}
