import { wordsGiven } from './conversation.mjs';

/** A governed agent's one write, through the real gate and effect runner. Pauses until that is signed. */
async function governedWrite(product, { packet, digest }, host, { now, onWrite }) {
  const { actions } = host;
  const path = `both/${digest.slice(0, 8)}`;
  const receipts = actions.checkpoint() ? JSON.parse(await host.load(actions.checkpoint())) : {};
  const workspace = {
    situation: () => ({
      actor: { type: 'agent', profile: packet.policy.rules.profile },
      ledger: actions.ledger(),
      environment: { instance: digest, generation: 0, version: 0, fingerprint: packet.base },
      final: false,
      nowMs: now(),
    }),
    record: actions.record,
    approved: actions.approved,
    observe: async ({ key }) => (receipts[key] ? { found: 'receipt', receipt: receipts[key] } : { found: 'nothing' }),
    async perform(action) {
      receipts[action.key] = { path };
      await actions.recordCheckpoint(await host.save(Buffer.from(JSON.stringify(receipts))));
      onWrite(packet.unit, action);
    },
  };
  const { pending, proposals } = actions.ledger();
  if (!pending && proposals.some(({ subject }) => subject === path)) return;
  const write = { kind: 'write_file', risk: 'write', args: { path, content: '' }, key: `write:${digest}`, version: 0 };
  const { result } = await (pending
    ? product.settleIntent(pending, workspace)
    : product.runEffect({ ...write, id: `step-${proposals.length + 1}` }, workspace));
  if (result === 'unapproved') return { outcome: 'paused', preview: 'A write.' };
}

/** Stands for the runner: a packet in, a manifest out. `isStopped` says that it notices a correction in time. */
export async function modelOfAttempt(
  product,
  frozen,
  host,
  { github, random, talks, isStopped, onBrief, paths, ...world },
) {
  const { packet, digest } = frozen;
  const { name } = packet.policy.rules;
  const hasTurn = packet.previous?.reason !== 'refresh';
  const acts = hasTurn && !isStopped;
  if (acts) onBrief(wordsGiven(packet));
  const paused = name === 'careful' && acts && (await governedWrite(product, frozen, host, world));
  if (paused) return paused;
  const answers = name === 'ask';
  const outcome = answers
    ? 'reported'
    : isStopped
      ? 'interrupted'
      : random.weighted([
          [12, 'verified'],
          [1, 'verify-failed'],
          [0.5, 'agent-failed'],
          [talks && hasTurn && !packet.unattended ? 6 : 0, 'asked'],
        ]);
  const heard = [
    // With no change yet, that commit is the base, which may be another unit's.
    ...(packet.previous?.commit === packet.previous?.base ? [] : github.heardIn(packet.previous.commit)),
    ...(acts ? wordsGiven(packet) : []),
  ];
  const commit = github.commit(
    packet.base,
    `${digest} ${host.attempt}`,
    { from: packet.merge?.from, ...(heard.length > 0 && { heard }) },
    packet.merge?.other,
  );
  github.madeBy.set(commit, { asker: packet.requester.login, paths });
  const files = paths.map((path) => ({ path, status: 'modified', added: 1, removed: 1 }));
  const stops = outcome === 'asked' || outcome === 'interrupted';
  const changes = !answers && !(stops && !packet.previous && random.chance(0.5));
  const artifact = await host.save(Buffer.from(commit));
  const passed = outcome === 'verified';
  const check = { name: 'unit', command: 'test', passed, exitCode: passed ? 0 : 1, durationMs: 1, output: '' };
  return {
    ...{ version: 1, unit: packet.unit, packet: digest, policy: packet.policy.digest, attempt: host.attempt, outcome },
    failure: passed || answers || stops ? null : { cause: 'It failed.', output: '' },
    ...(outcome === 'asked' && { question: { kind: random.pick(['question', 'plan']), text: `Is it ${commit}` } }),
    change: changes ? { commit, tree: commit, patchId: packet.unit, files, patch: artifact, pack: artifact } : null,
    checks: stops ? [] : [{ ...check, failsOnBase: null }],
    agent: { name: 'command', version: null, model: null, conversation: 'conversation' },
    usage: { inputTokens: null, outputTokens: stops && random.chance(0.5) ? 1 : null, costUsd: null },
    ...{ turns: null, durationMs: 1, repairs: 0, lastMessage: '', plan: null, review: null },
    answer: answers ? 'Yes.' : null,
    ...{ critics: [], setup: 'none', refusedHosts: [], notes: [], sandboxed: true, transcript: null, session: null },
  };
}
