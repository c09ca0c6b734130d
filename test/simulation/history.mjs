import { join } from 'node:path';
import { pino } from 'pino';
import { Probot } from 'probot';
import { modelOfAttempt } from './agent.mjs';
import { violationsOfConversation } from './conversation.mjs';
import { headRef, modelOfGitHub } from './github.mjs';
import {
  isSigned,
  violationsAtRest,
  violationsOfDoubt,
  violationsOfFullDisk,
  violationsOfOrphans,
  violationsOfPromptness,
  violationsOfTriggers,
} from './invariants.mjs';
import { doings, people } from './people.mjs';
import { oddReplies, startProcess } from './process.mjs';
import { seeded } from './random.mjs';
import { drawSetting } from './setting.mjs';
import { checkInProcess, forgetSignatures } from './signer.mjs';
import { sufficesAlone, violationsOfOrder } from './stacks.mjs';
import { modelOfWebhooks } from './webhooks.mjs';

const minute = 60_000;

const modules = `effects/doubts effects/run-effect github/errors intake/deliveries intake/handlers
  intake/triggers/schedules formats/cache services/commit-caches
  reconcile/attempt/run reconcile/step reconcile/sweep signing/ssh
  store/deliveries store/jobs/workers store/jobs/scheduler store/leases store/outage store/postgres store/schema store/sqlite
  store/units unit/gate/action unit/names unit/state`;

/** The built services under `dist`, which a test may have broken on purpose. */
export async function loadProduct(dist) {
  const loaded = await Promise.all(modules.split(/\s+/).map((file) => import(join(dist, `${file}.js`))));
  const product = Object.assign({}, ...loaded);
  const probot = await new Probot({ githubToken: 'unused', log: pino({ level: 'silent' }) }).ready();
  product.routeDeliveries(probot);
  return { ...product, probot, caches: product.newCommitCaches() };
}

const counted = `crashes lostReplies oddReplies fenced restores redeliveries landings opened merges triggered
  governedWrites forkLandings ownedLandings pressed thawed staleMerges fullDisks orphans
  questions answers corrections interruptions correctedLandings stackedLandings coveredLandings rebuilds ownCovered`;

/** Plays the history that `seed` gives, and returns what went wrong in it and what it covered. */
export async function playHistory(product, stored, seed, trace = () => {}) {
  await stored.empty();
  forgetSignatures();
  const clock = { now: Date.UTC(2030, 0, 1), order: 0 };
  const store = { ...stored.store, now: () => clock.now };
  const random = seeded(seed);
  const { chance, pick, weighted } = random;
  const setting = { ...drawSetting(random), merging: seed % 4 === 2, talks: seed % 4 === 1 || seed % 20 === 2 };
  setting.stacks = [0, 7].includes(seed % 8);
  setting.talks ||= seed % 32 === 7;
  trace('setting', setting);
  const counts = Object.fromEntries(counted.split(/\s+/).map((name) => [name, 0]));
  /** By unit: the head that it began on. */
  const firstBases = new Map();
  /** By unit: the text of the policy that its latest packet was frozen under. */
  const policies = new Map();
  const briefs = new Map();
  /** By unit: the paths that its change touches. In a stack they differ, and so do their owners. */
  const touched = new Map();
  let { trouble } = setting;
  let jobBegan = 0;

  // Nothing can notice a withdrawal between its last look and its write, so those are judged as of the job's start.
  const needed = () => ({ quorum: setting.quorum, needsOwners: setting.owners, since: jobBegan, now: clock.now });
  const github = modelOfGitHub({
    ...{ seed, setting, people, counts },
    onApprovedPush: (commit) =>
      sufficesAlone(github, commit, needed()) || github.violations.push(`landed unapproved: ${commit}`),
    onLanding(commit) {
      if (!github.fitsBase(commit, jobBegan)) github.violations.push(`merged what the base branch lacks: ${commit}`);
      world.headMoved();
    },
  });
  const webhooks = modelOfWebhooks(product, { random, clock, trouble: () => trouble, trace });
  const world = doings({ github, random, send: webhooks.send, clock, setting });

  function onWrite(unit, action) {
    counts.governedWrites++;
    const intent = product.intentDigest(action);
    if (!isSigned(github, (signs) => signs.unit === unit && signs.intent === intent, needed()))
      github.violations.push(`wrote unapproved: ${unit}`);
    github.once(`governed ${action.key}`);
  }

  async function attempt(frozen, host) {
    const { packet } = frozen;
    const stateNow = async () =>
      (await product.openUnitJournal(store, await product.findUnit(store, packet.unit))).state;
    const state = await stateNow();
    if (state.manifest) github.violations.push(`paid again: ${packet.unit}`);
    let isStopped = host.interrupt.aborted;
    if (setting.talks && chance(0.25)) {
      await correctInMidRun(state);
      // The App polls on the real clock, so its signal would make the history depend on the machine.
      isStopped ||= product.hasPendingFeedback(await stateNow()) && chance(0.6);
    }
    if (chance(0.08 * trouble)) {
      // The runner freezes past its lease while another node carries on, and then thaws.
      counts.fenced++;
      clock.now += 20_000;
      const [stopped, calm] = [app, trouble];
      [app, trouble] = [startProcess(product, history), 0];
      await runDueJobs();
      [app, trouble] = [stopped, calm];
    }
    policies.set(packet.unit, github.policy(packet.policy.commit));
    if (!packet.previous) firstBases.set(packet.unit, packet.base);
    const onBrief = (words) => briefs.set(packet.unit, words);
    if (!touched.has(packet.unit))
      touched.set(packet.unit, setting.stacks ? pick([['a'], ['b'], ['a', 'b']]) : ['a', 'b']);
    const { talks } = setting;
    return modelOfAttempt(product, frozen, host, {
      github,
      random,
      now: store.now,
      onWrite,
      talks,
      isStopped,
      onBrief,
      paths: touched.get(packet.unit),
    });
  }

  async function correctInMidRun({ id, number }) {
    const began = jobBegan;
    world.correct(id, number);
    if (inFlight.length > 0) await deliver(inFlight.length - 1);
    for (const job of await product.dueJobs(store)) if (job.kind !== 'attempt') await runJob(job);
    jobBegan = began;
  }

  const history = {
    ...{ store, github, webhooks, random, counts, trace, attempt },
    odd: oddReplies(product),
    // Some histories begin on a disk that is full for more attempts than a unit may lose.
    disk: { failures: seed % 9 === 5 ? 4 : 0, attempts: [] },
    trouble: () => trouble,
    someoneActs: () => weighted(world.weighted)(),
    // Starting ssh-keygen costs more than all the rest of a history.
    checkSignature: seed % 200 === 1 ? product.newSignatureChecker() : checkInProcess,
  };
  let app = startProcess(product, history);

  /** Runs `work` in the App's process, and starts another if it crashed. Says whether it finished. */
  async function inApp(work) {
    const current = app;
    jobBegan = ++clock.order;
    const finished = await work(current).then(
      () => true,
      (error) => {
        if (!current.life.signal.aborted) throw error;
        return false;
      },
    );
    if (current.life.signal.aborted) {
      trace('crash');
      counts.crashes++;
      await product.expireLeases(store);
      app = startProcess(product, history);
    }
    return finished;
  }

  const runJob = ({ kind, id }) =>
    inApp(({ services, life }) => {
      trace('job', kind, kind === 'attempt' ? '' : id);
      if (kind === 'attempt') return product.runNextAttempt(services, life.signal);
      return (kind === 'step' ? product.stepUnit : product.handleDeliveries)(services, id);
    });

  const sweep = () =>
    inApp(({ services, life, app }) => {
      trace('sweep');
      return product.sweep(services, app, life.signal);
    });

  async function runDueJobs() {
    if (setting.triggered) await inApp(({ services }) => product.queueSchedules(services.store));
    const jobs = await product.dueJobs(store);
    const count = jobs.length;
    while (jobs.length > 0) await runJob(jobs.splice(Math.floor(random.next() * jobs.length), 1)[0]);
    return count;
  }

  const { inFlight } = webhooks;
  async function deliver(index) {
    const [webhook] = inFlight.splice(index, 1);
    if (await inApp(({ accept }) => accept(webhook.delivery))) webhooks.acknowledged(webhook);
    else inFlight.push(webhook);
  }

  const backUpAt = setting.restores ? pick([1, 2, 4, 6]) : Infinity;
  const restoreAt = backUpAt + pick([1, 2, 5]);
  let backup;
  /** By unit: its row as it was before a restore took events from it. */
  const rolledBack = new Map();
  world.start();
  for (let turn = 0; turn < 12; turn++) {
    if (turn === backUpAt) backup = { restore: await stored.backUp(), forget: webhooks.backUp() };
    if (turn === restoreAt) {
      trace('restore');
      counts.restores++;
      const before = await product.unitsOf(store, { repoId: 1 });
      await backup.restore();
      for (const row of before) {
        const kept = await product.findUnit(store, row.id);
        // One that the backup lacks is begun anew if its command was still waiting there.
        if (kept?.seq !== row.seq) rolledBack.set(row.id, { ...row, shown: Boolean(kept) && github.shows(row.id) });
      }
      backup.forget();
      github.forgetWhatWasDone();
      github.misreadSinceRestore.clear();
      app = startProcess(product, history);
    }
    // A stack needs time to grow before people get in its way.
    const growth = setting.stacks && turn === 0 ? pick([0, 8, 12]) : 0;
    for (let rounds = growth + pick([0, 1, 3, 4]); rounds > 0; rounds--) {
      while (inFlight.length > 0 && !chance(0.15 * trouble)) await deliver(chance(0.3) ? inFlight.length - 1 : 0);
      if (chance(0.03)) await sweep();
      await runDueJobs();
      clock.now += weighted([
        [20, 1000],
        [6, 20_000],
        [0.5, 61 * minute],
      ]);
    }
    history.someoneActs();
  }

  // The trouble ends. Within the longest back-off and one unprompted look, everything must come to rest. What a
  // restored store has never heard of is looked for twice a day.
  trouble = 0;
  history.disk.failures = 0;
  github.upgrade();
  const readJournals = async () => {
    const journals = [];
    for (const row of await product.unitsOf(store, { repoId: 1 }))
      journals.push(await product.openUnitJournal(store, row));
    return journals;
  };
  for (const wait of [0, 20_000, (setting.restores ? 721 : 31) * minute, 20_000, 20_000, 20_000, 2 * minute]) {
    // The last wait is for a command that was put off behind a revision.
    if (wait === 2 * minute && (await product.countUnhandled(store)) === 0) break;
    if (wait > 2 * minute && setting.trouble === 0 && !setting.restores) {
      const units = (await readJournals()).map(({ state }) => state);
      github.violations.push(...violationsOfPromptness({ github, units, policies }));
    }
    clock.now += wait;
    if (wait > minute && (setting.restores || webhooks.hasFailures())) await sweep();
    for (let rounds = 0; rounds < 12; rounds++) {
      while (inFlight.length > 0) await deliver(0);
      if ((await runDueJobs()) === 0) break;
    }
  }

  const journals = await readJournals();
  const units = journals.map(({ state }) => state);
  const orphans = [...rolledBack.keys()].filter((id) => !units.some((unit) => unit.id === id));
  const started = github.comments.filter(({ id, starts }) => starts && webhooks.owed.has(id));
  const violations = [
    ...github.violations,
    ...violationsAtRest({ github, units, started, rolledBack, unitOfCheck: product.unitOfCheck }),
    ...violationsOfOrder({ github, units, head: github.refs.get(headRef) }),
    ...violationsOfFullDisk({ journals, attempts: history.disk.attempts, restores: counts.restores }),
    ...violationsOfOrphans({ github, orphans }),
    ...violationsOfDoubt({ github, journals, setting }),
    ...violationsOfConversation({ github, journals, briefs, delivered: webhooks.owed, rolledBack }),
    ...violationsOfTriggers({ github, journals, firstBases }),
  ];
  if ((await product.countUnhandled(store)) > 0) violations.push('a delivery was never handled');
  const outcomes = journals.flatMap(({ entries }) => entries.map(({ event }) => event.manifest?.outcome));
  const feedback = units.flatMap((unit) => unit.feedback);
  const signed = github.comments.filter(({ signs }) => signs);
  Object.assign(counts, {
    stackedLandings: units.filter(({ state, terms }) => state === 'landed' && terms.beneath).length,
    coveredLandings: [...github.landed].filter((one) => !signed.some(({ signs }) => signs.candidate === one)).length,
    rebuilds: journals.filter(({ entries }) => entries.filter(({ event }) => event.terms?.beneath).length > 1).length,
    ownCovered: signed.filter(({ signs, by }) =>
      signs.covers?.some(({ commit }) => github.madeBy.get(commit).asker === by),
    ).length,
    questions: outcomes.filter((outcome) => outcome === 'asked').length,
    answers: feedback.filter(({ question }) => question).length,
    corrections: feedback.filter(({ question }) => !question).length,
    interruptions: outcomes.filter((outcome) => outcome === 'interrupted').length,
    correctedLandings: units.filter((unit) => unit.state === 'landed' && unit.feedback.length > 0).length,
    redeliveries: webhooks.redeliveries(),
    orphans: orphans.length,
    opened: github.opened.length,
    thawed: journals.filter(({ entries }) => entries.some(({ event }) => event.type === 'thawed')).length,
    staleMerges: journals.filter(({ entries }) => entries.some(({ event }) => event.because === 'base')).length,
    merges: units.filter(({ state, terms }) => state === 'landed' && terms.other).length,
    triggered: units.filter(({ when }) => when).length,
    pressed: units.filter(({ handled }) => [...handled].some((cause) => cause.startsWith('button'))).length,
    forkLandings: setting.fork ? counts.landings : 0,
    ownedLandings: setting.owners ? counts.landings : 0,
  });
  return { violations, counts, states: units.map(({ state }) => state) };
}
